"""Rollouts as one table of transitions, and least squares on its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array, Mask, inverse_root, regress
from pfa_gym.data.held_out import Split
from pfa_gym.data.rollouts import Rollout


@dataclass(frozen=True, eq=False)
class Transitions:
    """One row for each step, in time order.

    Attributes
    ----------
    now, after : ndarray of shape (N, m)
        The signal before and after the step.
    actions : ndarray of shape (N, a)
        White and mean-free.
    outcomes : ndarray of shape (N, 2)
        The reward, and 1 where the step was terminal.
    ages : ndarray of shape (N,)
        The step's position in its episode.
    """

    now: Array
    after: Array
    actions: Array
    outcomes: Array
    ages: NDArray[np.intp]

    @classmethod
    def of(cls, rollouts: Sequence[Rollout]) -> Self:
        """Join the rollouts."""
        actions = np.concatenate([rollout.actions for rollout in rollouts], dtype=np.float64)
        lengths = np.array([len(rollout) for rollout in rollouts])
        outcomes = np.zeros((len(actions), 2))
        outcomes[:, 0] = np.concatenate([rollout.rewards for rollout in rollouts])
        outcomes[lengths.cumsum() - 1, 1] = [rollout.terminated for rollout in rollouts]
        return cls(
            np.concatenate([rollout.observations[:-1] for rollout in rollouts]),
            np.concatenate([rollout.observations[1:] for rollout in rollouts]),
            whitened(actions),
            outcomes,
            np.arange(len(actions)) - np.repeat(lengths.cumsum() - lengths, lengths),
        )

    def __len__(self) -> int:
        return len(self.now)

    def project(self, matrix: Array) -> Self:
        """Return the transitions of ``signal @ matrix``."""
        return replace(self, now=self.now @ matrix, after=self.after @ matrix)

    def earlier(self, values: Array) -> Array:
        """Return each row's predecessor in its episode; a first row stands for its own."""
        return values[np.arange(len(self)) - (self.ages > 0)]

    def ordinary_rewards(self) -> Array:
        """Return the rewards without their extremes, lest a rare bonus drown out the rest."""
        return np.clip(self.outcomes[:, 0], *np.quantile(self.outcomes[:, 0], [0.01, 0.99]))

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """Each episode's number of steps."""
        return np.diff(np.flatnonzero(self.ages == 0), append=len(self))

    @cached_property
    def with_history(self) -> Mask:
        """The rows that have a predecessor, or all rows if episodes are too short to be choosy."""
        later = self.ages > 0
        return later if later.mean() > 1 / 3 else np.ones_like(later)

    @cached_property
    def split(self) -> Split:
        """Which rows are held out."""
        return Split.of(self.lengths)

    @cached_property
    def is_last(self) -> Mask:
        """The rows that end their episode."""
        return np.append(self.ages[1:] == 0, True)

    @cached_property
    def ones(self) -> Array:
        """A column of ones."""
        return np.ones((len(self), 1))


def whitened(columns: Array) -> Array:
    """Return white, mean-free columns with the same span."""
    centred = columns - columns[0]  # exactly zero where a column is constant
    centred -= centred.mean(axis=0)
    return np.asarray(centred @ inverse_root(centred.T @ centred / len(centred)))


def explained(targets: Array, *predictors: Array) -> Array:
    """Return the least-squares fit of the targets from the predictors."""
    design = predictors[0] if len(predictors) == 1 else np.hstack(predictors)
    return design @ regress(design.T @ design, design.T @ targets)


def unexplained(targets: Array, *predictors: Array) -> Array:
    """Return what least squares on the predictors leaves of the targets."""
    return targets - explained(targets, *predictors)


def products(left: Array, right: Array) -> Array:
    """Multiply each column of ``left`` with each of ``right``."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])
