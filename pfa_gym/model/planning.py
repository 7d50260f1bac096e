"""Find an observation's images, and budget its exploration and its fit with them in mind."""

import numpy as np

from pfa_gym.analysis.objective import nominal_order
from pfa_gym.data.layout import Layout
from pfa_gym.images.geometry import Image, is_image
from pfa_gym.images.reduction import MOST_COLUMNS
from pfa_gym.model.budget import MEMORY_LIMIT, check_size, default_exploration_steps, fewest_steps
from pfa_gym.model.settings import FitSettings

_LEAST_STEPS = 500
_FRAMES_LIMIT = MEMORY_LIMIT // 2


def images_in(layout: Layout) -> list[Image]:
    """List the wholly sensed parts that are images, placed among the sensed columns."""
    images = []
    for part in layout.flatten.parts:
        start, stop = np.searchsorted(layout.sensed, [part.columns.start, part.columns.stop])
        image = Image(int(start), part.space.shape or ())
        if part.firsts is None and is_image(image.shape) and stop - start == image.size:
            images.append(image)
    return images


def flat_channels(layout: Layout) -> list[int]:
    """List the places, among the sensed columns, of those that are part of no image."""
    flat = np.ones(len(layout.sensed), bool)
    for image in images_in(layout):
        flat[image.columns] = False
    return np.flatnonzero(flat).tolist()


def default_steps(layout: Layout) -> int:
    """Return the steps that a wrapper explores unless it is told otherwise."""
    return default_exploration_steps(_width(layout))


def least_steps(layout: Layout, settings: FitSettings) -> int:
    """Return the fewest steps that `check_fit_size` accepts."""
    least = fewest_steps(_width(layout), nominal_order(settings.order))
    return max(least, _LEAST_STEPS * bool(images_in(layout)))


def check_fit_size(layout: Layout, steps: int, settings: FitSettings) -> None:
    """Refuse a fit that has too little data or needs too much memory."""
    if images_in(layout):
        if steps < _LEAST_STEPS:
            raise ValueError(
                f"{steps:,} steps are too few to fit an image: it takes at least {_LEAST_STEPS:,}. "
                f"Raise exploration_steps, or record more episodes; {default_steps(layout):,} is "
                "the default."
            )
        row = layout.flatten.row_bytes
        if steps * row > _FRAMES_LIMIT:
            raise ValueError(
                f"{steps:,} observations of {layout.flatten.width:,} values "
                f"take {steps * row / 2**30:,.1f} GB, and the limit is {_FRAMES_LIMIT // 2**30} "
                "GB. Shrink the frames with gymnasium.wrappers.ResizeObservation, or lower "
                f"exploration_steps to {_FRAMES_LIMIT // row:,}."
            )
    check_size(_width(layout), steps, settings)


def _width(layout: Layout) -> int:
    """Return the most columns that are left once the images are reduced."""
    return len(layout.sensed) - sum(image.size - MOST_COLUMNS for image in images_in(layout))
