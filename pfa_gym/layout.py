"""The name under which agents and ``VecNormalize`` files of format version 1 hold their space."""

from pfa_gym.data.layout import FeatureSpace

__all__ = ["FeatureSpace"]
