"""Improve on the relaxation: descend on eq. 19 itself, then refit against a long forecast."""

import numpy as np
from scipy.linalg import block_diag, polar, toeplitz
from scipy.optimize import minimize

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import least_errors

LONG_ORDER = 48
"""The lags that the forecast of the second step reads."""

_OVERFIT = 3.0
_RIDGE = 1.0
_REFITS = 10


def refined(white: LaggedMoments, order: int, relaxed: Array) -> Array:
    """Return orthonormal directions that serve eq. 19 at least as well as the ``relaxed`` ones.

    Eq. 19's minimum on the training data overfits: for n columns and T rows, noise alone puts
    its error up to 3 n / T too low. Whatever comes within that margin may be as good, so it is
    preferred if it overfits less: first the refitted directions, which suit features with a long
    memory, and then the relaxed ones.
    """
    error = FeatureResiduals(white, order)
    least = error.descend(relaxed)
    tolerated = (1 + _OVERFIT * white.n_signals / white.count(order)) * error(least)
    lagged = white.products[1 : LONG_ORDER + 1, white.signal, white.signal] / white.count()
    both_ways = lagged + lagged.transpose(0, 2, 1)
    for start in (relaxed, least @ least_errors(error.covariance(least))[1]):
        if error(refitted := _refitted(both_ways, start)) < min(tolerated, error(relaxed)):
            return refitted
    return relaxed if error(relaxed) < tolerated else least


def _refitted(both_ways: Array, directions: Array) -> Array:
    """Regress each feature's long ridge forecast, from its past and from its future, on the signal.

    The forecast averages the feature's noise away, and so is a cleaner target than the feature.
    """
    for _ in range(_REFITS):
        columns = []
        for direction in directions.T:
            covariances = both_ways @ direction
            memory = covariances @ direction / 2
            weights = regress(toeplitz(np.r_[1 + _RIDGE, memory[:-1]]), memory)
            column = weights @ covariances
            columns.append(column / (np.linalg.norm(column) or 1.0))
        directions = polar(np.column_stack(columns))[0]
    return directions


class FeatureResiduals:
    """Eq. 19: the error of predicting features from nothing but their own past and the actions."""

    def __init__(self, white: LaggedMoments, order: int) -> None:
        n, past = white.n_signals, range(1, order + 1)
        terms = [(lag, white.signal) for lag in range(order + 1)]
        if white.has_actions:
            terms += [*((lag, slice(n, n + white.n_actions)) for lag in past), white.constant]
        self._window = white.window(terms, order)
        self._rows = order + 1

    def __call__(self, directions: Array) -> float:
        """Return the error of orthonormal directions."""
        return float(np.trace(self.covariance(directions)))

    def descend(self, start: Array) -> Array:
        """Return the orthonormal directions of the local minimum that L-BFGS reaches."""

        def objective(flat: Array) -> tuple[float, Array]:
            value, gradient = self.with_gradient(flat.reshape(start.shape))
            return value, gradient.ravel()

        found = minimize(
            objective,
            start.ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 300, "ftol": 1e-14, "gtol": 1e-8},
        )
        return polar(found.x.reshape(start.shape))[0]

    def covariance(self, directions: Array) -> Array:
        """Return the covariance of the residuals of the features along the directions."""
        return self._fit(directions)[0]

    def with_gradient(self, directions: Array) -> tuple[float, Array]:
        """Return the error of any basis of a subspace, as if it were orthonormal, and its gradient.

        The predictor is at its optimum, so it counts as fixed in the gradient.
        """
        n, r = directions.shape
        residuals, weights, pull = self._fit(directions)
        metric = np.linalg.inv(directions.T @ directions)
        by_lag = (pull[: self._rows * n] @ metric).reshape(self._rows, n, r)
        gradient = np.tensordot(
            by_lag, weights[: self._rows * r].reshape(-1, r, r), ([0, 2], [0, 2])
        )
        gradient -= directions @ metric @ residuals @ metric
        return float(np.sum(metric * residuals)), 2 * gradient

    def _fit(self, directions: Array) -> tuple[Array, Array, Array]:
        n, r = directions.shape
        others = np.eye(len(self._window) - self._rows * n)
        lift = block_diag(*[directions] * self._rows, others)
        lifted = self._window @ lift
        small = lift.T @ lifted
        weights = np.vstack([np.eye(r), -regress(small[r:, r:], small[r:, :r])])
        return weights.T @ small @ weights, weights, lifted @ weights
