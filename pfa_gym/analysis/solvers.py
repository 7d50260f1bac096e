"""PFA and SFA as eigenproblems on sphered moments."""

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.linalg import Array, fix_signs, inverse_root
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.stages import Linear


def sphering(moments: LaggedMoments) -> Linear:
    """Return the map to a mean-free, white signal (eqs. 1 and 2) as wide as the data's rank."""
    return Linear(moments.mean, inverse_root(moments.covariance))


def rounding_of(mean: Array, covariance: Array, dtype: np.dtype[np.float64]) -> Array:
    """Return the most variance that having been stored as ``dtype`` can give each column."""
    precision = float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)
    return precision**2 * (mean**2 + np.abs(np.diag(covariance)))


def above_rounding(sphere: Linear, rounding: Array) -> Linear:
    """Drop the sphered directions that are no more than the columns' rounding errors."""
    noise = sphere.matrix * np.sqrt(rounding)[:, None]
    if np.sum(noise**2) < 1:
        return sphere
    shares, directions = np.linalg.eigh(noise.T @ noise)
    return sphere.then(directions[:, shares < 1])


def check_moves(rank: int) -> None:
    """Refuse data of rank zero."""
    if rank == 0:
        raise ValueError(
            "The data are constant: no column varies by more than rounding. Record a signal that "
            "changes over time. If they come from exploring an env, its actions moved nothing: "
            "explore for longer, or with an exploration_policy that gets it going."
        )


def prediction_errors(white: LaggedMoments, order: int, horizon: int) -> Array:
    """Return PFA's matrix: the sum in eq. 25, divided by its number of terms."""
    model = Autoregression.fit(white, order)
    return np.asarray(np.mean(model.residual_covariances(white, horizon), axis=0))


def differences(white: LaggedMoments) -> Array:
    """Return SFA's matrix: the second moments of the step from one row to the next (eq. 3)."""
    step = np.vstack([np.eye(white.n_signals), -np.eye(white.n_signals)])
    return step.T @ white.window([(0, white.signal), (1, white.signal)], reach=1) @ step


def least_errors(objective: Array, n: int | None = None) -> tuple[Array, Array]:
    """Return a matrix's n least eigenvalues in ascending order, and their orthonormal directions.

    On the sphered signal this is the solve of either method.
    """
    values, vectors = np.linalg.eigh(objective)
    return np.maximum(values[:n], 0.0), vectors[:, :n]


def smallest_first(objective: Array, sphere: Linear, covariance: Array) -> tuple[Array, Linear]:
    """Diagonalise a matrix over the sphered signal.

    Returns its eigenvalues in ascending order, and the map from the unsphered signal, whose
    ``covariance`` settles the signs, to the matching features.
    """
    values, vectors = least_errors(objective)
    directions = fix_signs(sphere.matrix @ vectors, covariance)
    return values, Linear(sphere.mean, directions)
