"""Learn how to sort an image's pixels into bins, and which of the bins are common."""

from dataclasses import replace
from math import ceil, isqrt, sqrt

import numpy as np
from scipy.ndimage import distance_transform_edt

from pfa_gym.analysis.linalg import Array
from pfa_gym.images.geometry import Columns, Floats, blocks
from pfa_gym.images.part_layer import THICKNESS_LEVELS, PartLayer, evened

_MOST_PIXELS = 96 * 96
_MOST_CELLS = 768
_MOST_CELLS_A_SIDE = 20
_BINS = 32
"""Along each axis of colour. In a noisy image fewer are used, each as wide as the noise."""
_MOST_CODES = 4000
"""Against a video, a three-pixel object's colours were not among the 1,500 commonest bins."""
_NEAR = 2.5
"""A bin that was never seen counts as the nearest common one within this many bins."""
_FLICKER = 0.9
"""Exposure is evened out if that shrinks the change from frame to frame to this share."""


def blank_layer(grid: Columns, now: Array, after: Array) -> PartLayer:
    """Return a layer without parts or outputs, from a sample of successive flat frames.

    ``grid`` holds the columns to read, as (height, width, planes).
    """
    columns = blocks(grid, ceil(sqrt(grid[..., 0].size / _MOST_PIXELS)))
    pairs = np.stack([each.take(columns, axis=1).sum(axis=1, dtype="f") for each in (now, after)])
    if not np.ptp(pairs, axis=(0, 1)).any():
        raise ValueError(
            "The image hardly ever changed during exploration. Try an exploration_policy that "
            "moves the env more, or leave the image out with gymnasium.wrappers.FilterObservation."
        )
    exposure = float(np.abs(pairs).mean())
    even = evened(pairs, exposure)
    if np.abs(even[1] - even[0]).mean() < _FLICKER * np.abs(pairs[1] - pairs[0]).mean():
        pairs = even
    else:
        exposure = 0.0

    low, high = (extreme(pairs[0], axis=(0, 2, 3))[:, None, None] for extreme in (np.min, np.max))
    # The median change of a pixel is about the standard deviation of its noise.
    noise = np.median(np.abs(pairs[1, ::4] - pairs[0, ::4]), axis=(0, 2, 3))[:, None, None]
    step = np.maximum((high - low) / _BINS, noise)
    step[step == 0] = step.max() or 1
    planes = (pairs[0] - low) / step

    n_planes, height, width = planes.shape[1:]
    cells = min(isqrt(_MOST_CELLS // n_planes), _MOST_CELLS_A_SIDE)
    return PartLayer(
        start=0,
        size=now.shape[1],
        columns=columns,
        exposure=exposure,
        low=low,
        scale=1 / step,
        background=np.median(planes, axis=0),
        threshold=max(3.5 * float(np.max(noise / step)), 1.5),
        codes=np.zeros((THICKNESS_LEVELS, *[_BINS] * min(n_planes, 3)), np.int16),
        weights=np.zeros((1, 0), np.float32),
        prior=np.zeros((3, 0)),
        anchors=np.zeros((0, 0)),
        down=_tents(height, cells),
        across=_tents(width, cells).T,
        mean=np.zeros(0),
        matrix=np.zeros((0, 0)),
    )


def with_codes(layer: PartLayer, bins: Columns) -> PartLayer:
    """Give codes to the bins that occur in most frames, of shape (N, pixels). Others get code 0."""
    presence = np.zeros(layer.codes.size, int)
    for frame in bins:
        presence[frame] += 1
    common = np.argsort(-presence, kind="stable")[: min(_MOST_CODES, np.count_nonzero(presence))]
    codes = np.zeros_like(layer.codes)
    codes.flat[common] = 1 + np.arange(len(common))
    distances, nearest = distance_transform_edt(codes == 0, return_indices=True)
    unseen = (presence.reshape(codes.shape) == 0) & (distances <= _NEAR)
    return replace(layer, codes=np.where(unseen, codes[tuple(nearest)], codes))


def _tents(n_pixels: int, n_cells: int) -> Floats:
    """Return overlapping averages, so that a cell changes smoothly as a thing crosses it."""
    n_cells = min(n_cells, n_pixels)
    places = (np.arange(n_pixels) + 0.5) * n_cells / n_pixels - 0.5
    tents = np.maximum(1 - np.abs(places - np.arange(n_cells)[:, None]), 0)
    return np.asarray(tents / tents.sum(axis=1, keepdims=True), np.float32)
