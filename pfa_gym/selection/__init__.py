"""Which predictable directions an agent gets."""

from pfa_gym.selection.features import Features, select_features

__all__ = ["Features", "select_features"]
