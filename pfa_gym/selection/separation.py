"""Unmix a signal into sources that each belong to one independent process.

Independent processes stay uncorrelated under any filter in time, early and late in an episode, and
in calm moments as in rough ones. So a basis in which all those covariances are as diagonal as they
can be keeps the processes apart, and "which subspace matters?" becomes "which columns matter?".
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.transitions import Transitions, unexplained, whitened
from pfa_gym.selection.traces import Traces

_FILTERS = [
    (0, 1, 0),
    (1, -1, 0),
    (1, 1, 0),
    (1, -0.9, 0),
    *((1, -2 * np.cos(frequency), 1) for frequency in (0.0, 0.3, 0.6, 1.0, 1.8)),
]
_SENSOR_NOISE = 0.007
_ITERATIONS = 100


def separate(steps: Transitions, traces: Traces, noise: Array) -> Array:
    """Return the matrix that maps a white signal to its sources, each of unit variance.

    Processes that the same actions drive are independent only given those actions, so the traces
    are taken out first.

    ``noise`` is the covariance that unit noise on each standardised input would give the signal.
    A trace of it settles what the data leaves open, in favour of sources that read other inputs.
    """
    rows = steps.with_history
    window = steps.windows(traces.both)
    after, now, before = np.hsplit(window, 3)
    m = now.shape[1]
    moments = (window.T @ window / len(window)).reshape(3, m, 3, m)
    taps = np.array(_FILTERS)
    filtered = np.tensordot(taps[:, :, None] * taps[:, None, :], moments, ([1, 2], [0, 2]))

    forward, backward = unexplained(after, now, before), unexplained(before, now, after)
    shocks = np.sum(np.square(np.square(whitened(forward))), axis=1)
    parts = [
        *_split(forward, shocks, 0.7),
        *_split(now, steps.ages[rows], 0.25),
        *_split(backward, steps.ages[rows], 0.5),
    ]
    covariances = np.array([*filtered, *(part.T @ part / len(part) for part in parts)])
    unmixing = _diagonalise(covariances + _SENSOR_NOISE**2 * noise)
    return np.asarray(unmixing / np.linalg.norm(unmixing, axis=0))


def _split(rows: Array, key: NDArray[Any], share: float) -> list[Array]:
    """Return the rows with the lowest ``share`` of the key, and the others."""
    return np.split(rows[np.argsort(key, kind="stable")], [int(share * len(rows))])


def _diagonalise(matrices: Array) -> Array:
    """Minimise Pham's log-determinant measure of how far the matrices are from diagonal.

    Each step is Newton's for the pairs of columns taken one at a time, halved until it helps.
    """
    identity = np.eye(matrices.shape[1])
    basis: Array = eigh(matrices[1], matrices[0])[1]
    current = basis.T @ matrices @ basis
    for _ in range(_ITERATIONS):
        variances = np.diagonal(current, axis1=1, axis2=2)
        gradient = np.mean(current / variances[:, None, :], axis=0) - identity
        curvature = variances.T @ (1 / variances) / len(matrices)
        determinant = np.maximum(curvature * curvature.T - 1, 1e-3)
        step = (gradient.T - curvature.T * gradient) / determinant
        for _ in range(10):
            change = identity + step
            trial = change.T @ current @ change
            ratios = np.diagonal(trial, axis1=1, axis2=2) / variances
            gain = 2 * np.linalg.slogdet(change)[1] - np.log(ratios).mean(axis=0).sum()
            if gain > 0:
                basis, current = basis @ change, trial
                break
            step /= 2
        if gain < 1e-6:
            break
    return basis
