"""Take the traces of dropped sources out of the kept ones.

Unmixing treats every source as a process of its own, which the parts of one body are not. Their
joint dynamics show far more precisely what does not belong to them.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pfa_gym.analysis.linalg import Array, Mask, regress
from pfa_gym.data.transitions import Transitions

_USUAL_LEAK = 0.05
"""The standard deviation of a prior on each leak."""
_LEAST_ERROR = 1e-6
_ITERATIONS = 100


def find_leaks(steps: Transitions, kept: Mask, dropped: Mask) -> Array:
    """Return how much of each dropped source (row) each kept source (column) holds.

    Taking those amounts off minimises the kept sources' whitened prediction errors.
    """
    m = len(kept)
    window = steps.windows(steps.ones, steps.actions, steps.earlier(steps.actions))
    moments = (window.T @ window).reshape(3, m, 3, m)
    k = int(kept.sum())
    shape = int(dropped.sum()), k

    own = moments[:, kept][..., kept].reshape(3 * k, 3 * k)
    to_errors = np.vstack([np.eye(k), -regress(own[k:, k:], own[k:, :k])])
    errors = to_errors.T @ own @ to_errors / len(window) + _LEAST_ERROR * np.eye(k)
    cost = (to_errors @ np.linalg.solve(errors, to_errors.T)).reshape(3, k, 3, k)
    among, across = (moments[:, dropped][..., part] for part in (dropped, kept))

    def pull(cross: Array) -> Array:
        return np.tensordot(cross, cost, ([0, 2, 3], [0, 2, 3])).ravel()

    def curvature(leaks: Array) -> Array:
        return pull(among @ leaks.reshape(shape)) + leaks / _USUAL_LEAK**2

    operator = LinearOperator((shape[0] * k,) * 2, curvature, dtype=float)
    return np.reshape(cg(operator, pull(across), maxiter=_ITERATIONS)[0], shape)
