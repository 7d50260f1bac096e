"""Which inputs each feature reads, measured by nudging them, so that any model will do."""

import numpy as np
from numpy.typing import NDArray

from pfa_gym import FeatureModel
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Linear, apply_stages

SHOWN_FEATURES = 12
_MOST_SIDE = 32
_BATCH = 64


def readings(model: FeatureModel, sample: Array | None = None) -> Array:
    """Return how strongly each of the first features reads each cell, the strongest being ±1.

    That is the feature's slope when the cell's inputs rise by a standard deviation of the `sample`
    of sensed channels: the root mean square over a few of its rows, with the sign of the mean.
    Without a sample it is the slope per unit at a typical input.

    Returns
    -------
    ndarray of shape (n_shown, n_cells), or (n_shown, height, width) for an image
    """
    labels, grid = cells(model.layout.sensed_shape)
    if sample is None:
        probes, scale = _typical_input(model)[None], np.ones(len(labels))
    else:
        probes, scale = sample[np.linspace(0, len(sample) - 1, 4, dtype=int)], sample.std(axis=0)
    at_rest = apply_stages(model.stages, probes)
    parts = []
    for first in range(0, labels.max() + 1, _BATCH):
        batch = np.arange(first, min(first + _BATCH, labels.max() + 1))
        nudges = 1e-2 * scale * (labels == batch[:, None])
        parts.append([apply_stages(model.stages, probe + nudges) for probe in probes])
    slopes = (np.concatenate(parts, axis=1) - at_rest[:, None])[:, :, :SHOWN_FEATURES]
    strengths = np.copysign(np.sqrt(np.mean(slopes**2, axis=0)), slopes.mean(axis=0))
    relative: Array = strengths / np.maximum(np.abs(strengths).max(axis=0), 1e-300)
    return relative.T.reshape(-1, *grid)


def cells(shape: tuple[int, ...]) -> tuple[NDArray[np.int_], tuple[int, ...]]:
    """Group inputs into at most 32 × 32 cells. Return each input's cell and the grid's shape.

    An image's cells are squares through all its colours or frames, which are its shortest axis.

    Examples
    --------
    >>> cells((2, 3, 2))[1], cells((96, 48, 3))[1], cells((5,))[1], cells((2000,))[1]
    ((3, 2), (32, 16), (5,), (1000,))
    """
    if len(shape) in (2, 3):
        places = np.indices(shape).reshape(len(shape), -1)
        places = np.delete(places, np.argmin(shape), axis=0) if len(shape) == 3 else places
        places //= places.max() // _MOST_SIDE + 1
    else:
        places = np.arange(np.prod(shape))[None]
        places //= places.max() // _MOST_SIDE**2 + 1
    grid = tuple((places.max(axis=1) + 1).tolist())
    return np.asarray(np.ravel_multi_index(tuple(places), grid)), grid


def _typical_input(model: FeatureModel) -> Array:
    if isinstance(first := model.stages[0], Linear):
        return first.mean
    bounds = np.array(model.layout.flatten.bounds(), dtype=np.float64)[:, model.layout.sensed]
    middle: Array = np.nan_to_num(bounds, posinf=0, neginf=0).mean(axis=0)
    return middle
