"""The sensors' noise: what a reading holds that has no cause and no consequence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.history import History, ridge, solve

_LEAST_NOISE = 0.002
"""A smaller variance, in standardised inputs, is left in the features."""
_LEAST_FLEETING = 0.15
"""The share of the bound that must fail to last. Clean robots give about 0."""
_LEAST_STEADY = 0.8
"""The variance that the median implies, over the true one. Contacts give 0.7 or less."""
_NORMAL_MEDIAN_SQUARE = 0.455
_LEAST_SIGNAL = 0.02
"""Beside a fainter predictable part, as a share of the noise, the noise may be a white cue."""
_SHORTFALL = 1.4
"""Hidden rates make innovations seem to last. Of 1, 1.4 and 2, this factor filters best."""
_LEAST_GAIN = 0.05
"""The filter follows a reading by at least this much, however good its model seems."""


@dataclass(frozen=True, eq=False)
class Innovations:
    """What a linear regression on a window of the past fails to predict of each next reading.

    Attributes
    ----------
    errors : ndarray of shape (N, n)
    covariance : ndarray of shape (n, n)
    by_lag : ndarray of shape (order, n, n)
        The regression's weights on the present reading and on each earlier one.
    """

    errors: Array
    covariance: Array
    by_lag: Array

    @classmethod
    def of(cls, history: History) -> Self:
        """Run the regression."""
        steps, n = history.steps, history.changes.shape[1]
        inputs = np.hstack([steps.now, history.past, steps.actions, steps.ones])
        rows = steps.with_history
        weights = ridge(inputs[rows], history.changes[rows])
        errors = history.changes - inputs @ weights
        of_changes = weights[n : history.order * n].reshape(-1, n, n)
        by_lag = np.diff(of_changes, axis=0, prepend=0, append=0)
        by_lag[0] += weights[:n] + np.eye(n)
        return cls(errors, covariance_of(errors[rows], history), by_lag)


def covariance_of(errors: Array, history: History) -> Array:
    """Return the errors' mean products, kept clear of zero."""
    return np.asarray(errors.T @ errors / len(errors) + np.diag(history.negligible))


def sensor_noise(history: History, innovations: Innovations) -> Array:
    """Return the covariance of the noise, which is zero for clean features.

    Noise is at most what neither a reading's past nor its future bears out. A clean state that is
    jolted at random shows some of that too, so a direction counts as noisy only if its innovations
    fail to last, are there at every step, and hide something that can be predicted.
    """
    steps, n = history.steps, len(innovations.covariance)
    precision = np.linalg.inv(innovations.covariance)
    weighted = innovations.errors @ precision
    bound = np.linalg.inv(precision + sum(lag @ precision @ lag.T for lag in innovations.by_lag))
    shares, directions = eigh(_fleeting(history, innovations), bound)
    directions, shares = directions[:, shares > _LEAST_FLEETING], shares[shares > _LEAST_FLEETING]
    loadings = bound @ directions

    unsupported = weighted @ loadings
    for lag, weights in enumerate(innovations.by_lag, 1):
        unsupported -= history.shifted(weighted @ (weights.T @ loadings), lag)
    squares = unsupported[steps.with_history] ** 2
    without_glitches = np.minimum(squares, np.quantile(squares, 0.99, axis=0)).mean(axis=0)
    steady = np.median(squares, axis=0) / _NORMAL_MEDIAN_SQUARE > _LEAST_STEADY * without_glitches
    signal = ((steps.now + history.changes - innovations.errors) @ directions).var(axis=0)
    signal -= 2 * history.past.shape[1] / len(squares)  # what chance alone explains, and more
    large = np.sum(loadings**2, axis=0) > _LEAST_NOISE
    sizes = np.minimum(_SHORTFALL * shares, 1) * (steady & large & (signal > _LEAST_SIGNAL))
    noise = (loadings * sizes) @ loadings.T
    noisy = np.diag(noise) > np.maximum(_LEAST_NOISE / n, 0.05 * np.diag(innovations.covariance))
    return np.asarray(noise * np.outer(noisy, noisy))


def noise_share(noise: Array, covariance: Array) -> Array:
    """Return the map from an innovation of that covariance to the noise that it likely holds."""
    if not noise.any():
        return noise
    shares, directions = eigh(noise, covariance)
    share = (directions * np.clip(shares, 0, 1 - _LEAST_GAIN)) @ directions.T @ covariance
    return np.asarray(share * noise.any(axis=0))


def _fleeting(history: History, innovations: Innovations) -> Array:
    """Return the covariance of the part of an innovation that the next reading does not follow.

    The next reading follows a predicted change of the state by a matrix A, and an innovation by
    A less what is noise. Where A is small this shows nothing, and the reading is taken as clean.
    """
    steps, n = history.steps, len(innovations.covariance)
    values, vectors = np.linalg.eigh(innovations.covariance)
    root, white = vectors * np.sqrt(values), vectors / np.sqrt(values)
    rows = steps.ages > 1
    predicted = steps.now - history.shifted(innovations.errors, -1)
    # The prediction before stands in for hidden rates, as far as the data can afford it.
    before = [steps.now + history.shifted(predicted - steps.now - history.changes, -1)]
    last_actions = history.shifted(steps.actions, -1)
    given = [steps.actions, last_actions, steps.ones]
    before = before if 5 * n**2 < len(steps) else []
    inputs = np.hstack([steps.now, predicted, *before, *given])[rows]
    gram = inputs.T @ inputs / len(inputs)
    # Where a prediction hardly varies, as a white cue's does, its weight would be chance.
    penalties = np.diag([0.03, 5 * n**2 / len(inputs)][: 1 + len(before)])
    block = slice(n, n + n * len(penalties))
    gram[block, block] += np.kron(penalties, innovations.covariance)
    weights = solve(gram, inputs.T @ (steps.now + history.changes)[rows] / len(inputs))
    missed = root.T @ weights[n : 2 * n] @ white
    lasting = root.T @ weights[:n] @ white + missed
    # The symmetric least-squares solution of `share @ lasting = missed`.
    sizes, axes = np.linalg.eigh(lasting @ lasting.T)
    cross = axes.T @ missed @ lasting.T @ axes
    share = (cross + cross.T) / (sizes[:, None] + sizes + 0.1)
    return np.asarray(root @ axes @ share @ (root @ axes).T)
