"""From frames too wide for one covariance to a few columns: an image's parts and its layout."""

from pfa_gym.images.drawing import draw_followed
from pfa_gym.images.fitting import fit_images
from pfa_gym.images.geometry import Image
from pfa_gym.images.layer import PatchLayer
from pfa_gym.images.part_layer import PartLayer

__all__ = ["Image", "PartLayer", "PatchLayer", "draw_followed", "fit_images"]
