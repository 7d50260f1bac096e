"""What counts as an image, and which of a flat row's columns make up each of its patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array

Columns = NDArray[np.intp]

WIDEST_FLAT = 2048
"""An image of up to this many values is fitted like any other vector."""
_LEAST_SIDE = 16
_MOST_PLANES = 64
_COMPARED_STEPS = 200


@dataclass(frozen=True)
class Image:
    """An array of ``shape`` that lies in C order in flat rows, from the column ``start`` on."""

    start: int
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """The number of its values."""
        return prod(self.shape)

    @property
    def columns(self) -> slice:
        """Its place in a flat row."""
        return slice(self.start, self.start + self.size)


def is_image(shape: tuple[int, ...]) -> bool:
    """Return whether arrays of this shape are pictures, and too wide to be fitted flat.

    Examples
    --------
    >>> [is_image(shape) for shape in [(64, 64, 3), (4, 84, 84), (16, 32, 1), (8, 500)]]
    [True, True, False, False]
    """
    if len(shape) < 2 or prod(shape) <= WIDEST_FLAT:
        return False
    axis = _first_spatial_axis(shape)
    sides = shape[axis : axis + 2]
    return min(sides) >= _LEAST_SIDE and prod(shape) <= _MOST_PLANES * prod(sides)


def pixel_grid(shape: tuple[int, ...]) -> Columns:
    """Return an image's columns as (height, width, planes). Colours and frames are planes."""
    axis = _first_spatial_axis(shape)
    grid = np.moveaxis(np.arange(prod(shape)).reshape(shape), (axis, axis + 1), (0, 1))
    return grid.reshape(*grid.shape[:2], -1)


def newest_planes(grid: Columns, episodes: Sequence[Array]) -> Columns:
    """Leave out the planes that only repeat what another one showed a step earlier.

    The older frames of a stack are perfectly predictable, noise and all, and would crowd out
    everything else.
    """
    some = episodes[:: max(1, len(episodes) // _COMPARED_STEPS)]
    per_episode = max(1, _COMPARED_STEPS // len(some))
    pairs = [
        episode[step : step + 2]
        for episode in some
        for step in np.linspace(len(episode) - 2, 0, per_episode).astype(int)
    ]
    frames = np.stack(pairs, axis=1)
    planes = [frames.take(plane.ravel(), axis=2) for plane in np.moveaxis(grid, 2, 0)]
    earlier = {before.tobytes() for before, _ in planes}
    new = [after.tobytes() not in earlier or (before == after).all() for before, after in planes]
    return grid[:, :, new] if any(new) else grid


def patches(grid: Columns, side: int) -> Columns:
    """Cover a grid with patches, and return their columns as (down, across, values).

    Where ``side`` does not divide the grid, the patches overlap evenly, so no pixel is lost.
    """
    down, across = (_spans(size, side) for size in grid.shape[:2])
    return grid[down[:, None, :, None], across[None, :, None, :]].reshape(
        len(down), len(across), -1
    )


def _spans(size: int, side: int) -> Columns:
    side = min(side, size)
    starts = np.linspace(0, size - side, -(-size // side)).round().astype(np.intp)
    return starts[:, None] + np.arange(side)


def _first_spatial_axis(shape: tuple[int, ...]) -> int:
    """Height and width are the two neighbouring axes whose shorter one is the longest."""
    return int(np.argmax([min(pair) for pair in pairwise(shape)]))
