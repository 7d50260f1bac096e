"""A layer of the patch hierarchy that models of version 0.1 hold. Nothing fits one any more."""

from dataclasses import dataclass

import numpy as np

from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.linalg import Array
from pfa_gym.images.geometry import Columns, ImageStage

_QUADRATIC = Monomials(2)
_SATURATION = 2.0


@dataclass(frozen=True, eq=False)
class PatchLayer(ImageStage):
    """Reduce, expand, reduce and clip each patch of an image, with the same weights for all.

    Attributes
    ----------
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
    columns: Columns
    reduction: Array
    reduced_means: Array
    extraction: Array
    extracted_means: Array
    limit: float

    @property
    def n_outputs(self) -> int:
        return self.extracted_means.size

    def features(self, frames: Array) -> Array:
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
