"""Check a finished selection for what it lost, by other means than those that made it."""

import numpy as np

from pfa_gym.analysis.linalg import Array, pairwise_products
from pfa_gym.data.transitions import Transitions, products, whitened
from pfa_gym.selection.closure import Subspace, innovations
from pfa_gym.selection.limits import MOST_FACTORS, MOST_KEPT
from pfa_gym.selection.links import complement, find_links, single

_AT_ONCE = 4


def audit(steps: Transitions, kept: Subspace, searched: Array, residuals: Array) -> Array:
    """Return dropped directions that bear on an outcome or on the next features.

    A direction may do so alone, times an action or a feature, or times another dropped one. It
    also comes back if it is a nonlinear view of the features, as a range sensor is of a place.
    Each is returned times the size of its link. These four searches often find the same
    direction, so only the strongest answers.

    Parameters
    ----------
    steps : Transitions
        Of the whole white signal.
    kept : Subspace
    searched : ndarray
        Orthonormal columns that hold ``kept``. Pairs of dropped directions come from them.
    residuals : ndarray of shape (N, n)
        What the outcomes' models left.
    """
    basis, weights = kept.ranked()
    own = single(steps.actions, steps.now @ basis[:, :MOST_FACTORS])
    squares = pairwise_products(own[:, -MOST_FACTORS:].astype(float))
    news = innovations(steps, basis, squares) * weights
    probes = single(residuals, news)
    leading, signal = probes[:, :MOST_FACTORS], single(steps.now)
    others = searched @ complement(searched.T @ basis)
    dropped = np.asarray(signal @ single(others))
    factors = np.hstack([own, dropped[:, :MOST_KEPT]])
    found = (
        find_links(probes, signal, steps.split, _AT_ONCE, basis).weighted(),
        find_links(products(leading, own), signal, steps.split, _AT_ONCE, basis).weighted(),
        others @ find_links(products(leading, factors), dropped, steps.split, _AT_ONCE).weighted(),
        others @ find_links(whitened(squares), dropped, steps.split, MOST_FACTORS).weighted(),
    )
    return max(found, key=lambda each: float(np.linalg.norm(each)))
