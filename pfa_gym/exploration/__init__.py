"""Collect episodes from an env of any kind, and leave it as it was found."""

from pfa_gym.exploration.policies import ExplorationPolicy
from pfa_gym.exploration.recording import explore

__all__ = ["ExplorationPolicy", "explore"]
