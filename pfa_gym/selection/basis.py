"""A basis of the chosen subspace that suits a policy."""

import numpy as np
from scipy.linalg import polar, qr

from pfa_gym.analysis.linalg import Array, inverse_root
from pfa_gym.analysis.stages import Linear

_ROUNDING = 1e-6


def input_basis(features: Linear, covariance: Array) -> Linear:
    """Standardise every input, for features that span all that varied.

    An input that was constant, or a function of others, stays as well. Nothing is known against
    it, and it may tell a trained agent of a place that exploration never reached.
    """
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    moved = scale > _ROUNDING * np.abs(features.mean)
    return Linear(features.mean, np.diag(1 / np.where(moved, scale, 1.0)))


def white_basis(features: Linear, covariance: Array) -> Linear:
    """Make each feature uncorrelated with those before it, and of unit variance."""
    lower = np.linalg.cholesky(features.matrix.T @ covariance @ features.matrix)
    return features.then(np.linalg.inv(lower).T)


def policy_basis(features: Linear, covariance: Array) -> Linear:
    """Give each direction the size that it has in the standardised input.

    Whitening magnifies what hardly moved under exploration, and a trained agent then moves it a
    lot. Instead the features here are coordinates of the input's best reconstruction, along the
    orthonormal axes that are closest to single inputs. So if nothing is dropped, they are the
    standardised inputs themselves.
    """
    white = features.then(inverse_root(features.matrix.T @ covariance @ features.matrix))
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    patterns = covariance @ white.matrix / np.where(scale > 0, scale, np.inf)[:, None]
    axes, sizes = np.linalg.qr(patterns)
    nearest = np.sort(qr(axes.T, mode="r", pivoting=True)[1][: axes.shape[1]])
    matrix = sizes.T @ polar(axes[nearest].T)[0]
    return white.then(matrix / np.sqrt(np.sum(matrix**2) / len(matrix)))
