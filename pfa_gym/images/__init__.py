"""Hierarchical PFA and SFA: from frames too wide for one covariance to a few columns."""

from pfa_gym.images.hierarchy import fit_hierarchy
from pfa_gym.images.layer import PatchLayer

__all__ = ["PatchLayer", "fit_hierarchy"]
