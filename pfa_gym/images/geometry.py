"""What counts as an image, and where its pixels lie in a flat row."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Stage
from pfa_gym.data.spaces import WIDEST_FLAT

Columns = NDArray[np.intp]
Floats = NDArray[np.float32]

_LEAST_SIDE = 16
_MOST_PLANES = 64
_COMPARED_STEPS = 200
_CHUNK_VALUES = 2**17
_UNITS = 64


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


@dataclass(frozen=True, eq=False)
class ImageStage(Stage):
    """A stage whose outputs take the place of an image in the row. Other columns are handed on.

    Attributes
    ----------
    start, size : int
        The image's first column and its number of values.
    """

    start: int
    size: int

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of columns that replace the image."""

    @abstractmethod
    def features(self, frames: Array) -> Array:
        """Map at least one flat frame to its outputs."""

    def __call__(self, rows: Array) -> Array:
        stop = self.start + self.size
        features = np.empty((0, self.n_outputs))
        if len(rows):
            features = in_chunks(self.features, rows[:, self.start : stop])
        return np.hstack([rows[:, : self.start], features, rows[:, stop:]])


def in_chunks(function: Callable[[Array], NDArray[Any]], frames: Array) -> NDArray[Any]:
    """Apply a function to flat frames, so few at a time that they stay in the processor's cache."""
    step = max(1, _CHUNK_VALUES // frames.shape[1])
    return np.concatenate([function(frames[at : at + step]) for at in range(0, len(frames), step)])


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


def blocks(grid: Columns, side: int) -> Columns:
    """Cut a grid into square blocks, as (side², planes, down, across). The last may overlap."""
    down, across = (
        np.minimum(np.arange(0, size, side), size - side) + np.arange(side)[:, None]
        for size in grid.shape[:2]
    )
    cut = grid[down[:, None, :, None], across[None, :, None, :]]
    return np.ascontiguousarray(np.moveaxis(cut.reshape(side**2, *cut.shape[2:]), 3, 1))


def monomials(height: int, width: int) -> Floats:
    """Return 1, x, y, x², xy, y², xr² and yr² of each pixel. The longer side spans -32 to 32."""
    y, x = np.indices((height, width)).reshape(2, -1) - np.array([[height - 1], [width - 1]]) / 2
    x, y = (each * _UNITS / max(height, width) for each in (x, y))
    rr = x * x + y * y
    return np.array([x**0, x, y, x * x, x * y, y * y, x * rr, y * rr], np.float32)


def _first_spatial_axis(shape: tuple[int, ...]) -> int:
    """Height and width are the two neighbouring axes whose shorter one is the longest."""
    return int(np.argmax([min(pair) for pair in pairwise(shape)]))
