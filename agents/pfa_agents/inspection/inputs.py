"""Which inputs the features read, measured on ``transform`` alone, so that any model will do."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from pfa_gym import FeatureModel
from pfa_gym.analysis import Array, inverse_root

SHOWN_FEATURES = 12
WIDEST_PROBED = 4096
"""Up to this many inputs are nudged one by one, and more of them a cell at a time."""
TOLERATED_CHANGE = 0.05
"""The share of its variance by which unplugging may change any combination of the features."""
_MOST_SIDE = 32
_NUDGE = 0.05
_PROBES = 4
_BATCH = 64


def input_weights(model: FeatureModel, sample: Array, scale: Array) -> Array:
    """Return how strongly each of the first features reads each cell, the strongest being ±1.

    That is its slope for a rise of the inputs by ``scale``: the root mean square over a few of the
    flat observations in ``sample`` and over the cell's inputs, with the sign of the mean.

    Returns
    -------
    ndarray of shape (n_shown, n_cells), or (n_shown, height, width) for an image
    """
    labels, grid = cells(model.layout.sensed_shape)
    groups = np.arange(len(labels)) if len(labels) <= WIDEST_PROBED else labels
    slopes = _slopes(model, sample, scale, groups)[:, :, :SHOWN_FEATURES]
    sums = np.zeros((2, labels.max() + 1, slopes.shape[2]))
    cell_of_group = labels[np.unique(groups, return_index=True)[1]]
    for total, power in zip(sums, (1, 2), strict=True):
        np.add.at(total, cell_of_group, np.sum(slopes**power, axis=0))
    strengths = np.copysign(np.sqrt(sums[1]), sums[0])
    relative: Array = strengths / np.maximum(np.abs(strengths).max(axis=0), 1e-300)
    return relative.T.reshape(-1, *grid)


def spare_channels(model: FeatureModel, sample: Array, scale: Array) -> list[int]:
    """List the channels that can all be held at their mean while the features hardly change.

    A channel that never moved is not listed, since nothing shows what it is good for.
    """
    sensed = model.layout.sensed
    if len(model.layout.sensed_shape) > 1 or len(sensed) > WIDEST_PROBED:
        return []
    features = model.transform(sample).astype(float)
    whiten = inverse_root(np.atleast_2d(np.cov(features.T)), 1e-6)
    slopes = _slopes(model, sample, scale, np.arange(len(sensed))) @ whiten
    weakest = sensed[np.argsort(np.sum(slopes**2, axis=(0, 2)))]
    weakest = weakest[scale[weakest] > 0]

    def matter(count: int) -> bool:
        held = sample.copy()
        held[:, weakest[:count]] = sample[:, weakest[:count]].mean(axis=0)
        change = (model.transform(held) - features) @ whiten
        return bool(np.linalg.norm(change, 2) ** 2 > TOLERATED_CHANGE * len(sample))

    count = bisect_left(range(1, len(weakest) + 1), True, key=matter) if whiten.size else 0
    return sorted(weakest[:count].tolist())


def cells(shape: tuple[int, ...]) -> tuple[NDArray[np.int_], tuple[int, ...]]:
    """Group inputs into at most 32 × 32 cells. Return each input's cell and the grid's shape.

    An image's cells are squares through all its colours or frames, which are its shortest axis.

    Examples
    --------
    >>> cells((2, 3, 2))[1], cells((96, 48, 3))[1], cells((5,))[1], cells((2000,))[1]
    ((2, 3), (32, 16), (5,), (1000,))
    """
    if len(shape) in (2, 3):
        places = np.indices(shape).reshape(len(shape), -1)
        if len(shape) == 3:  # Of equal axes, the last is taken for the colours.
            places = np.delete(places, 2 - np.argmin(shape[::-1]), axis=0)
        places //= places.max() // _MOST_SIDE + 1
    else:
        places = np.arange(np.prod(shape))[None]
        places //= places.max() // _MOST_SIDE**2 + 1
    grid = tuple((places.max(axis=1) + 1).tolist())
    return np.asarray(np.ravel_multi_index(tuple(places), grid)), grid


def typical_observation(model: FeatureModel) -> Array:
    """Return one flat row to measure slopes at, for want of a sample."""
    bounds = np.array(model.layout.flatten.bounds())
    row: Array = np.where(np.abs(bounds) < 1e30, bounds, 0.0).mean(axis=0, keepdims=True)
    for stage in model.stages:  # The first that centres its input knows exploration's mean.
        if np.shape(mean := getattr(stage, "mean", 0.0)) == model.layout.sensed.shape:
            row[0, model.layout.sensed] = mean
            break
    return row


def _slopes(model: FeatureModel, sample: Array, scale: Array, groups: NDArray[np.int_]) -> Array:
    """Return the features' changes, (probes, groups, features), as each group of inputs rises."""
    sensed = model.layout.sensed
    probes = sample[np.unique(np.linspace(0, len(sample) - 1, _PROBES, dtype=int))]
    parts = []
    for first in range(0, groups.max() + 1, _BATCH):
        batch = np.arange(first, min(first + _BATCH, groups.max() + 1))
        nudges = np.zeros((len(batch), len(scale)))
        nudges[:, sensed] = _NUDGE * scale[sensed] * (groups == batch[:, None])
        parts.append([model.transform(probe + nudges) for probe in probes])
    return np.asarray(np.concatenate(parts, axis=1) - model.transform(probes)[:, None], float)
