"""Take the traces of unrelated directions out of a subspace, by how they move."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.data.transitions import Transitions
from pfa_gym.selection.links import complement
from pfa_gym.selection.thresholds import HOLD

ROUNDING = 1e-6
"""The least error of a prediction, as a share of the variance."""


class Purifier:
    """Turns a subspace of a white signal to where the rest says least about its next value.

    A direction that was found by a faint link holds traces of unrelated ones. Those would seem
    to drive it, and be kept one after another.
    """

    def __init__(self, steps: Transitions) -> None:
        n = steps.now.shape[1]
        window = np.hstack([steps.after, steps.now, steps.earlier(steps.now)])
        given = np.hstack([steps.ones, steps.actions])
        cross = given.T @ window
        self._actual = (window.T @ window - cross.T @ regress(given.T @ given, cross)) / len(steps)
        # The same moments, with the next value's prediction from the whole past in its place.
        past, with_next = self._actual[n:, n:], self._actual[n:, :n]
        self._expected = self._actual.copy()
        self._expected[:n, :n] = with_next.T @ regress(past, with_next)

    def __call__(self, basis: Array, needed: Array) -> Array:
        """Turn the basis. Needed columns, in standard errors, are held in it by their length."""
        held = np.sqrt(HOLD) * np.hstack([needed / np.sqrt(len(basis)), basis])
        return self._turned(self._turned(basis, held), held)

    def _turned(self, basis: Array, held: Array) -> Array:
        """Take a Gauss–Newton step to ``basis + rest @ change``.

        The loss is how much better the whole past predicts the subspace than its own last one
        or two rows do, plus the squared length of what it misses of ``held``.
        """
        rest, (n, k) = complement(basis), basis.shape
        inside = basis.T @ held
        left, right = [np.eye(n - k)], [inside @ inside.T]
        slope = rest.T @ held @ inside.T
        ours = np.kron(np.eye(3), basis)
        both = np.hstack([ours, np.kron(np.eye(3), rest)])
        moments, actual = both.T @ self._expected @ both, ours.T @ self._actual @ ours
        of_rest = [slice(3 * k + i * (n - k), 3 * k + (i + 1) * (n - k)) for i in range(3)]
        for order in (1, 2):
            past = slice(k, (order + 1) * k)
            weights = regress(moments[past, past], moments[past])
            unforeseen = moments - moments[:, past] @ weights
            taps = np.vstack([np.eye(k), -weights[:, :k]]).reshape(order + 1, k, k)
            errors = actual[:k, :k] - actual[:k, past] @ weights[:, :k]
            precision = np.linalg.inv(errors + ROUNDING * np.eye(k)) / 2
            for tap, rows in zip(taps, of_rest, strict=False):
                slope -= unforeseen[rows, :k] @ precision @ tap.T
                left += [unforeseen[rows, columns] for columns in of_rest[: order + 1]]
                right += [other @ precision @ tap.T for other in taps]
        return np.linalg.qr(basis + rest @ _solved(np.array(left), np.array(right), slope))[0]


def _solved(left: Array, right: Array, target: Array) -> Array:
    """Solve ``Σ left[i] @ x @ right[i] = target`` by preconditioned conjugate gradients."""
    rough = np.linalg.inv(np.tensordot(np.trace(left, axis1=1, axis2=2) / len(target), right, 1))

    def product(flat: Array) -> Array:
        return np.asarray(np.sum(left @ flat.reshape(target.shape) @ right, axis=0).ravel())

    def guess(flat: Array) -> Array:
        return np.asarray((flat.reshape(target.shape) @ rough).ravel())

    operator, helper = (
        LinearOperator((target.size, target.size), each, dtype=np.float64)
        for each in (product, guess)
    )
    solution, _ = cg(operator, target.ravel(), M=helper, rtol=1e-3, maxiter=50)
    return np.asarray(solution).reshape(target.shape)
