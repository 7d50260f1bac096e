"""Show what features follow, on real frames."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_gym.images.geometry import Image, pixel_grid

_CELLS = 12
_MOST_FRAMES = 400
_EXTREMES = 0.03, 0.97
_DIMMED = 0.3


def draw_followed(
    transform: Callable[[Any], NDArray[Any]], rows: NDArray[Any], image: Image, n_features: int
) -> NDArray[np.uint8]:
    """Return, for each feature, a frame where it is low and one where it is high.

    A frame is lit where putting the background in its place changes the feature, and dim elsewhere.

    Parameters
    ----------
    transform : callable
        From flat observations to features, such as `FeatureModel.transform`.
    rows : ndarray of shape (N, d)
        Flat observations to choose from.
    image : Image
        The frame's place in a row.
    n_features : int
        How many of the first features to draw, at most.

    Returns
    -------
    ndarray of uint8, of shape (features, 2, height, width, 3)
    """
    rows = rows[:: -(-len(rows) // _MOST_FRAMES)]
    background = np.median(rows, axis=0).astype(rows.dtype)
    grid = image.start + pixel_grid(image.shape)
    down, across = (np.arange(side) * _CELLS // side for side in grid.shape[:2])
    cells = down[:, None] * _CELLS + across
    shown = grid[..., -3:] if grid.shape[2] % 3 == 0 else grid[..., [-1] * 3]
    low, high = float(rows[:, shown].min()), float(rows[:, shown].max())

    ranked = np.argsort(transform(rows)[:, :n_features], axis=0)
    chosen = ranked[(np.array(_EXTREMES) * len(rows)).astype(int)].T
    pictures = np.empty((*chosen.shape, *shown.shape))
    for (feature, side), index in np.ndenumerate(chosen):
        covered = np.tile(rows[index], (_CELLS**2 + 1, 1))
        covered[cells[..., None], grid] = background[grid]
        values = transform(covered)[:, feature]
        changes = np.abs(values - values[-1])
        light = _DIMMED + (1 - _DIMMED) * np.sqrt(changes / (changes.max() or 1))
        frame = (rows[index, shown] - low) / (high - low or 1)
        pictures[feature, side] = frame * light[cells, None]
    return (255 * pictures).round().astype(np.uint8)
