"""Each explored step beside its past and its future, and the regression that is run on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array, Mask, regress
from pfa_gym.data.held_out import Split
from pfa_gym.data.transitions import Transitions
from pfa_gym.dynamics.wraps import whole_turns

_RIDGE = 1e-4
"""As a share of each column's mean square. It stops huge weights that cancel only here."""
_LONGEST_FUTURE = 8
_NEGLIGIBLE = 1e-3
"""Errors below this share of a step's variance are not worth a larger model."""


@dataclass(frozen=True, eq=False)
class History:
    """Transitions of features, with windows that stay within their episodes.

    Attributes
    ----------
    steps : Transitions
    jumps : ndarray of shape (n_wraps, n)
        As in `StateSpace`. Changes are taken the short way round.
    order : int
        How many readings a window of the past spans, the present one included.
    """

    steps: Transitions
    jumps: Array
    order: int

    @cached_property
    def changes(self) -> Array:
        """Each step's change of the reading."""
        changes = self.steps.after - self.steps.now
        return changes - whole_turns(changes, self.jumps) if len(self.jumps) else changes

    @cached_property
    def negligible(self) -> Array:
        """For each feature, a squared error that is as good as none."""
        return np.asarray(_NEGLIGIBLE * np.mean(self.changes**2, axis=0) + 1e-12)

    @cached_property
    def remaining(self) -> NDArray[np.intp]:
        """How many steps of its episode follow each step."""
        lengths = self.steps.lengths
        return np.asarray(np.repeat(lengths - 1, lengths) - self.steps.ages)

    def shifted(self, values: Array, by: int) -> Array:
        """Return the rows so many steps later, or earlier, with zeros outside the episode."""
        moved = np.roll(values, -by, axis=0)
        moved[(self.remaining < by) | (self.steps.ages < -by)] = 0
        return moved

    @cached_property
    def past(self) -> Array:
        """The earlier changes, newest first, and then their actions."""
        series = self.changes, self.steps.actions
        return np.hstack([self.shifted(each, -j) for each in series for j in range(1, self.order)])

    @cached_property
    def foresight(self) -> int:
        """How many steps a window of the future spans. Most steps have so many ahead of them."""
        most = min(self.order - 1, _LONGEST_FUTURE)
        return int(np.clip(np.quantile(self.remaining + 1, 0.3), 1, most))

    @cached_property
    def has_future(self) -> Mask:
        """The steps whose window of the future is whole."""
        return np.asarray(self.remaining + 1 >= self.foresight)

    @cached_property
    def future(self) -> Array:
        """The coming readings, side by side."""
        changes = [self.shifted(self.changes, j) for j in range(self.foresight)]
        return np.hstack(list(self.steps.now + np.cumsum(changes, axis=0)))

    @cached_property
    def future_actions(self) -> Array:
        """The actions that lead to them, side by side."""
        return np.hstack([self.shifted(self.steps.actions, j) for j in range(self.foresight)])


def ridge(inputs: Array, targets: Array, penalties: Array | float = 0.0) -> Array:
    """Return the least-squares weights, with a slight penalty and any further ones for each row."""
    return solve(inputs.T @ inputs / len(inputs), inputs.T @ targets / len(inputs), penalties)


def held_out_errors(
    inputs: Array, targets: Array, split: Split, penalties: Array | float = 0.0
) -> Array:
    """Return each row's error under a `ridge` regression on the other folds."""
    folds = [split.folds == fold for fold in np.unique(split.folds)]
    sums = [(part.T @ part, part.T @ targets[rows]) for rows in folds for part in [inputs[rows]]]
    all_gram, all_cross = (sum(each) for each in zip(*sums, strict=True))
    errors = targets.copy()
    for rows, (gram, cross) in zip(folds, sums, strict=True):
        count = max(np.count_nonzero(~rows), 1)
        weights = solve((all_gram - gram) / count, (all_cross - cross) / count, penalties)
        errors[rows] -= inputs[rows] @ weights
    return errors


def log_gains(errors: Array, others: Array, changes: Array) -> Array:
    """Compare each row's errors in predicting some changes, so that no glitch outweighs the rest.

    Each of the errors' main axes counts alike, so that white channels mixed into all features
    hide no gain. A mean of 0.01 stands for about 3% of the squared error.
    """
    axes = np.linalg.eigh(errors.T @ errors + others.T @ others)[1]
    new, old, steps = ((each @ axes) ** 2 for each in (errors, others, changes))
    scale = (
        np.minimum(new.mean(axis=0), old.mean(axis=0)) + _NEGLIGIBLE * steps.mean(axis=0) + 1e-12
    )
    return np.asarray(np.log((old + scale) / (new + scale)).mean(axis=1))


def solve(gram: Array, cross: Array, penalties: Array | float = 0.0) -> Array:
    """Do what `ridge` does, from mean products."""
    return regress(gram + np.diag(_RIDGE * np.diag(gram) + penalties + 1e-12), cross)
