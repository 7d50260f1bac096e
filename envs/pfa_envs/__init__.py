"""Simulators with wide, noisy sensors, and a wrapper that adds distractors to any env."""

from pfa_envs.distractors import AddDistractors

__all__ = ["AddDistractors"]
