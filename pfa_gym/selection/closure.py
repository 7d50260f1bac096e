"""Grow a subspace until its next value can do without the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.transitions import Transitions, unexplained
from pfa_gym.selection.limits import MOST_KEPT
from pfa_gym.selection.links import complement, extended, find_links
from pfa_gym.selection.purifying import ROUNDING, Purifier
from pfa_gym.selection.thresholds import AHEAD, FORGETTING, MATTERS, POLISH


@dataclass(frozen=True, eq=False)
class Subspace:
    """Kept directions of a white signal, and the reasons for them.

    Attributes
    ----------
    basis : ndarray of shape (d, k)
        Orthonormal.
    needed : ndarray of shape (d, n)
        Each direction that something was found to depend on, times the size of that link.
    errors : ndarray of shape (n,)
        The variance of the error in each entry of those columns.
    """

    basis: Array
    needed: Array
    errors: Array

    def __len__(self) -> int:
        return len(self.basis.T)

    def plus(self, needed: Array) -> Self:
        """Return the subspace with more needed directions, as sure as its steps allow."""
        errors = np.pad(self.errors, (0, needed.shape[1]))
        return type(self)(extended(self.basis, needed), np.hstack([self.needed, needed]), errors)

    def mapped(self, matrix: Array) -> Self:
        """Return the subspace in other orthonormal coordinates."""
        return replace(self, basis=matrix @ self.basis, needed=matrix @ self.needed)

    def ranked(self) -> tuple[Array, Array]:
        """Return a basis in the order of what matters most, and a weight from 0 to 1 for each."""
        axes, lengths, _ = np.linalg.svd(self.basis.T @ self.needed, full_matrices=False)
        return self.basis @ axes, lengths / np.sqrt(lengths**2 + MATTERS)


def closed(steps: Transitions, kept: Subspace) -> Subspace:
    """Add what drives the subspace, and what drives that, for as long as it matters."""
    purified = Purifier(steps)
    while len(kept) < min(steps.now.shape[1], MOST_KEPT):
        sure = kept.needed / np.sqrt(np.maximum(kept.errors, 1 / len(steps)))
        kept = replace(kept, basis=purified(kept.basis, sure))
        basis, weights = kept.ranked()
        news = np.hstack([innovations(steps, basis, ahead=n) * weights for n in (1, AHEAD)])
        links = find_links(news, steps.now, steps.split, len(kept), basis)
        if not (drivers := links.weighted(in_doubt=True)).size:
            break
        kept = kept.plus(drivers)
    return kept


def innovations(steps: Transitions, basis: Array, *more: Array, ahead: int = 1) -> Array:
    """Return what their own value, the actions and ``more`` leave of directions some steps on.

    Each column is cleared of those before it, and scaled to about unit variance or less.
    """
    errors, mixing = _errors(steps, basis, *more, ahead=ahead, floor=ROUNDING)
    return errors @ mixing


def followers(steps: Transitions, kept: Subspace, known: Array) -> Array:
    """Return directions beyond the known ones that the subspace drives.

    By chance a slow direction holds a trace of the subspace, and so seems faintly driven by it.
    """
    rest, (basis, weights) = complement(known), kept.ranked()
    errors, mixing = _errors(steps, rest, ahead=1, floor=FORGETTING)
    links = find_links(steps.now @ basis * weights, errors @ mixing, steps.split, len(kept))
    driven = links.weighted()
    return rest @ mixing @ driven[:, np.sum(driven**2, axis=0) > POLISH]


def _errors(
    steps: Transitions, basis: Array, *more: Array, ahead: int, floor: float
) -> tuple[Array, Array]:
    then = np.minimum(np.arange(len(steps))[:, None] + np.arange(ahead), len(steps) - 1)
    within = (steps.ages[then[:, -1]] == steps.ages + ahead - 1)[:, None]
    now, after = steps.now @ basis * within, (steps.after @ basis)[then[:, -1]] * within
    actions = steps.actions[then].reshape(len(steps), -1) * within
    errors = unexplained(after, within, actions, now, *more)
    scale = (errors.T @ errors + POLISH * (after - now).T @ (after - now)) / max(within.sum(), 1)
    lower = np.linalg.cholesky(scale + floor * np.eye(len(scale)))
    return errors, np.linalg.inv(lower).T
