"""Rollouts as one table of transitions, and the test of dependence that is run on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array, Mask, inverse_root, regress
from pfa_gym.data.held_out import Split
from pfa_gym.data.rollouts import Rollout

_BLOCKS = 40
_STANDARD_ERRORS = 5.0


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

    def windows(self, *given: Array) -> Array:
        """Return what ``given`` leaves of ``[after, now, before]``, on the rows with history."""
        rows = self.with_history
        window = np.hstack([self.after, self.now, self.earlier(self.now)])
        return unexplained(window[rows], *(columns[rows] for columns in given))

    @cached_property
    def with_history(self) -> Mask:
        """The rows that have a predecessor, or all rows if episodes are too short to be choosy."""
        later = self.ages > 0
        return later if later.mean() > 1 / 3 else np.ones_like(later)

    @cached_property
    def split(self) -> Split:
        """Which rows are held out."""
        return Split.of(np.diff(np.flatnonzero(self.ages == 0), append=len(self)))

    @cached_property
    def ones(self) -> Array:
        """A column of ones."""
        return np.ones((len(self), 1))


def whitened(columns: Array) -> Array:
    """Return white, mean-free columns with the same span."""
    centred = columns - columns[0]  # exactly zero where a column is constant
    centred -= centred.mean(axis=0)
    return np.asarray(centred @ inverse_root(centred.T @ centred / len(centred)))


def standardised(columns: Array) -> Array:
    """Scale each column to a mean square of one; one that is only rounding error, to zero."""
    size = np.sqrt(np.mean(columns**2, axis=0))
    return np.asarray(columns * np.where(size > 1e-6, 1 / np.maximum(size, 1e-6), 0.0))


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


def block_means(left: Array, right: Array, factors: Array | None = None) -> Array:
    """Average products of columns within each of a few long stretches of time.

    Returns shape (blocks, left, right), or (blocks, left, factors, right) for triple products.
    Neighbouring steps are far from independent. Long stretches nearly are, so their scatter
    gives honest standard errors. Single precision is ample beside those, and faster.
    """
    means, left, right = [], left.astype(np.float32), right.astype(np.float32)
    for start, stop in pairwise(np.linspace(0, len(left), _BLOCKS + 1).astype(int)):
        part = left[start:stop]
        if factors is not None:
            part = products(part, factors[start:stop].astype(np.float32))
        means.append(part.T @ right[start:stop] / (stop - start))
    shape = [left.shape[1], *(() if factors is None else factors.shape[1:]), right.shape[1]]
    return np.array(means, float).reshape(_BLOCKS, *shape)


def beyond_chance(means: Array) -> Array:
    """Average `block_means` over the blocks; give zero where chance could explain the result."""
    mean = means.mean(axis=0)
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    return np.where(np.abs(mean) > _STANDARD_ERRORS * error, mean, 0.0)


def product_shares(targets: Array, factors: Array, sources: Array) -> Array:
    """Return the variance of each mean-free target that each factor times each source explains.

    The shape is (targets, factors, sources). What chance could explain is zero.
    """
    if targets.shape[1] <= sources.shape[1]:
        means = block_means(targets, sources, factors)
    else:  # The same sums, by fewer products.
        means = block_means(sources, targets, factors).swapaxes(1, 3)
    mean_squares = (factors**2).T @ sources**2 / len(targets)
    variances = mean_squares - (factors.T @ sources / len(targets)) ** 2
    return np.asarray(beyond_chance(means) ** 2 / np.maximum(variances, 1e-12))
