"""Hierarchical PFA and SFA: from frames too wide for one covariance to a few columns."""

from pfa_gym.images.hierarchy import fit_hierarchy
from pfa_gym.images.layer import PatchLayer
from pfa_gym.images.planning import check_fit_size, default_steps, flat_channels, images_in

__all__ = [
    "PatchLayer",
    "check_fit_size",
    "default_steps",
    "fit_hierarchy",
    "flat_channels",
    "images_in",
]
