"""One frozen layer of the hierarchy."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Stage
from pfa_gym.images.geometry import Columns

_QUADRATIC = Monomials(2)
_SATURATION = 2.0
_CHUNK_VALUES = 2**17
"""Frames go through a layer in chunks that stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class PatchLayer(Stage):
    """Reduce, expand, reduce and clip each patch of an image, with the same weights for all.

    The patches' features take the place of the image in the row. Other columns are handed on.

    Attributes
    ----------
    start, size : int
        The image's first column and its number of values.
    columns : ndarray of int, of shape (patches, values)
        What each patch reads, counted from ``start``.
    reduction : ndarray of shape (values, reduced)
    reduced_means : ndarray of shape (patches, reduced)
    extraction : ndarray of shape (expanded, features)
    extracted_means : ndarray of shape (patches, features)
        Each patch has its own means, since a still background would count as predictable.
    limit : float
        Features are clipped to ± this.
    """

    kind = "patch_layer"
    start: int
    size: int
    columns: Columns
    reduction: Array
    reduced_means: Array
    extraction: Array
    extracted_means: Array
    limit: float

    def __call__(self, rows: Array) -> Array:
        stop = self.start + self.size
        step = max(1, _CHUNK_VALUES // self.columns.size)
        features = np.empty((len(rows), self.extracted_means.size))
        for first in range(0, len(rows), step):
            chunk = slice(first, first + step)
            features[chunk] = self._features(rows[chunk, self.start : stop])
        if self.size == rows.shape[1]:
            return features
        return np.hstack([rows[:, : self.start], features, rows[:, stop:]])

    def keeping(self, features: list[int]) -> Self:
        """Return the layer with only these of each patch's features."""
        return replace(
            self,
            extraction=self.extraction[:, features],
            extracted_means=self.extracted_means[:, features],
        )

    def _features(self, frames: Array) -> Array:
        reduced = shared(frames.take(self.columns, axis=1), self.reduction)
        reduced -= self.reduced_means
        features = shared(expanded(reduced), self.extraction)
        features -= self.extracted_means
        return features.clip(-self.limit, self.limit).reshape(len(frames), -1)


def shared(patches: Array, weights: Array) -> Array:
    """Multiply every patch, the last axis, with the weights, in one matrix product."""
    rows = patches.reshape(-1, len(weights)).astype(np.float64, copy=False)
    return (rows @ weights).reshape(*patches.shape[:-1], weights.shape[1])


def expanded(patches: Array) -> Array:
    """Follow every patch's values, the last axis, by their products in pairs.

    The factors saturate. Most patches are empty most of the time, and plain products of such
    heavy-tailed values give features that only mark a few rare frames.
    """
    rows = patches.reshape(-1, patches.shape[-1])
    terms = _QUADRATIC(_SATURATION * np.tanh(rows / _SATURATION))
    terms[:, : rows.shape[1]] = rows
    return terms.reshape(*patches.shape[:-1], terms.shape[1])
