"""Wrappers for a single env. Those for vector envs are in ``.vector`` and ``.sb3``."""

from pfa_gym.wrappers.single import PFAObservationWrapper, SFAObservationWrapper

__all__ = ["PFAObservationWrapper", "SFAObservationWrapper"]
