"""The method's directions, and which of them hold up on held-out episodes."""

from dataclasses import dataclass

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.stages import Linear
from pfa_gym.model.settings import FitSettings

_LEAST_CORRELATION = 0.1
_STANDARD_ERRORS = 4.0
_LEAST_VARIANCE = 0.05
"""A direction with less than this share of its variance in the held-out part is not judged."""
_MOSTLY = 0.7
_LEAST_WINDOWS = 10


@dataclass(frozen=True, eq=False)
class Candidates:
    """All of the method's white directions, best first.

    Attributes
    ----------
    directions : Linear
    covariance : ndarray
        The input's.
    scores : ndarray
        For PFA the squared held-out correlation of each direction with its prediction; for SFA,
        with its own previous value.
    predictable : ndarray of bool
        False where held-out episodes show a direction to be noise.
    """

    directions: Linear
    covariance: Array
    scores: Array
    predictable: Mask


def find_candidates(train: LaggedMoments, test: LaggedMoments, settings: FitSettings) -> Candidates:
    """Fit on all the data, and mark what a fit on ``train`` alone showed to be noise on ``test``.

    A direction counts as noise only if it lies mostly among the trial directions that failed. So
    one that moved in just one of the two parts, such as a rarely raised flag, is kept.
    """
    reach = 1 if settings.method == "sfa" else settings.objective.order_for(train)
    if min(train.count(reach), test.count(reach)) < _LEAST_WINDOWS:
        raise ValueError(
            f"Too few episodes are longer than order × lag = {reach * settings.lag} steps. Lower "
            "order or lag, or explore with a policy that makes episodes last."
        )
    whole = train + test
    _, directions = settings.objective.solve(whole)
    errors, trial = settings.objective.solve(train)
    known, unseen = (part.project(trial.matrix, trial.mean) for part in (train, test))
    correlations, variances = _held_out(known, unseen, settings)
    chance = _STANDARD_ERRORS / np.sqrt(test.count(1))
    passed = correlations > max(_LEAST_CORRELATION, chance)
    failed = ~passed & ((variances > _LEAST_VARIANCE) | (errors > 0.5))

    overlap = directions.matrix.T @ whole.covariance @ trial.matrix
    in_noise = np.sum(np.linalg.qr(overlap[:, failed])[0] ** 2, axis=1)
    shares = overlap**2 / np.maximum(np.sum(overlap**2, axis=1, keepdims=True), 1e-12)
    scores = shares @ np.clip(correlations, 0, 1) ** 2
    return Candidates(directions, whole.covariance, scores, in_noise < _MOSTLY)


def _held_out(
    train: LaggedMoments, test: LaggedMoments, settings: FitSettings
) -> tuple[Array, Array]:
    """Return each direction's correlation with its prediction on ``test``, and its variance."""
    n, width = train.n_signals, len(train.origin)
    if settings.method == "sfa":
        weights = np.eye(width, n)[None]
    else:
        weights = Autoregression.fit(train, settings.objective.order_for(train)).weights
    past = [(lag + 1, slice(0, width)) for lag in range(len(weights))]
    window = test.window([(0, test.signal), *past, test.constant], len(weights))
    covariance = window[:-1, :-1] - np.outer(window[-1, :-1], window[-1, :-1])
    flat = weights.reshape(-1, n)
    actual = np.diag(covariance)[:n]
    predicted = np.sum(flat * (covariance[n:, n:] @ flat), axis=0)
    shared = np.sum(flat * covariance[n:, :n], axis=0)
    return shared / np.sqrt(np.maximum(actual * predicted, 1e-12)), actual
