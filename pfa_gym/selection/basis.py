"""Bases of the chosen subspace: white, or suited to a policy and the same from fit to fit."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.stages import Linear
from pfa_gym.selection.thresholds import EXACT, POLISH, is_most

_ROUNDING = 1e-6


def spreads(mean: Array, covariance: Array) -> Array:
    """Return each channel's standard deviation, or 1 where it was constant."""
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    return np.where(scale > np.finfo(float).eps ** 0.75 * np.abs(mean), scale, 1.0)


def standardising(mean: Array, covariance: Array, channels: NDArray[np.intp]) -> Linear:
    """Return the map to some channels themselves, standardised."""
    return Linear(mean, np.diag(1 / spreads(mean, covariance))[:, channels])


def holding_channels(
    features: Linear, weights: Array, covariance: Array
) -> NDArray[np.intp] | None:
    """List a few channels that hold the white features, each as far as it matters, if any do.

    Where an env keeps its sensors apart, whole channels are exact, and a fitted mix is not.
    """
    scale = spreads(features.mean, covariance)
    shared = covariance @ features.matrix * weights / scale[:, None]
    left, missed = np.diag(covariance) / scale**2, np.diag(weights**2)
    chosen: list[int] = []
    taken = np.zeros((len(scale), 0))
    while is_most(len(weights), len(chosen) + 1):
        gains = np.sum(shared**2, axis=1) / np.maximum(left, _ROUNDING) * (left > _ROUNDING)
        # Of channels that are about as good, the first: another fit should choose the same.
        best = int(np.argmax(gains >= (1 - EXACT) * gains.max()))
        if gains[best] < EXACT:
            break
        new = (covariance[best] / scale / scale[best] - taken @ taken[best]) / np.sqrt(left[best])
        held = shared[best] / np.sqrt(left[best])
        shared, left, missed = (
            shared - np.outer(new, held),
            left - new**2,
            missed - np.outer(held, held),
        )
        taken = np.column_stack([taken, new])
        chosen.append(best)
    return np.sort(chosen) if chosen and np.linalg.eigvalsh(missed)[-1] < 2 * EXACT else None


def policy_basis(features: Linear, covariance: Array) -> Linear:
    """Give each of the white features' directions the size that it has in the standardised input.

    Whitening magnifies what hardly moved under exploration, and a trained agent then moves it a
    lot. The axes are those closest to fixed ones, so fits that find one subspace agree on them.
    """
    scale = spreads(features.mean, covariance)
    patterns = covariance @ features.matrix / scale[:, None]
    sizes = polar(patterns)[1]
    # Filters repeat better than patterns do, but for what they read of nearly equal channels.
    correlation = covariance / np.outer(scale, scale)
    filters = regress(correlation + POLISH * np.eye(len(scale)), patterns @ sizes)
    turn = polar(filters.T @ _fixed_axes(np.linalg.qr(filters)[0]))[0]
    return features.then(sizes @ turn / np.sqrt(np.sum(sizes**2) / len(sizes)))


def _fixed_axes(span: Array) -> Array:
    """Return the channels that lie within the span, and always the same mixes for the rest."""
    width, n = span.shape
    own = np.flatnonzero(np.sum(span**2, axis=1) > 1 - POLISH)[:n]
    # RandomState's stream is the same in every release of NumPy.
    mixes = np.random.RandomState(0).normal(size=(n - len(own), width)).T
    mixes[own] = 0.0
    return np.hstack([np.eye(width)[:, own], mixes])
