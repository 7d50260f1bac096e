"""The one split into rows to fit on and rows to judge on, and the one test of chance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from pfa_gym.analysis.linalg import Array, Mask

N_STRETCHES = 40
N_FOLDS = 4
ERROR_RATE = 0.01
"""How often `Split.interval` may miss the true mean on a given side."""


@dataclass(frozen=True, eq=False)
class Split:
    """Steps in time order, grouped into long stretches that are dealt out to four folds.

    Neighbouring steps are far from independent. Long stretches nearly are, so a model fitted on
    some can be judged on others, and their scatter gives an honest standard error. A stretch ends
    within an episode only if that is longer than a stretch, and a row keeps its history either way.

    Attributes
    ----------
    stretches : ndarray of int
        The stretch of each step, rising from 0.
    """

    stretches: NDArray[np.intp]

    @classmethod
    def of(cls, lengths: ArrayLike) -> Self:
        """Split the steps of episodes of the given lengths."""
        lengths = np.asarray(lengths)
        total = int(lengths.sum())
        starts = np.repeat(lengths.cumsum() - lengths, lengths)
        longest = max(total // N_STRETCHES, 1)
        pieces = starts + (np.arange(total) - starts) // longest * longest
        return cls(np.unique(pieces * N_STRETCHES // total, return_inverse=True)[1])

    def __getitem__(self, rows: Mask | NDArray[np.intp]) -> Self:
        return type(self)(self.stretches[rows])

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        """Each step's fold. The deal shifts each round, so it never keeps time with episodes."""
        return (self.stretches + self.stretches // N_FOLDS) % N_FOLDS

    @cached_property
    def held_out(self) -> Mask:
        """The last fold, for a model that is fitted only once."""
        return np.asarray(self.folds == N_FOLDS - 1)

    def interval(self, values: Array, n_tests: int = 1) -> tuple[Array, Array]:
        """Return the bounds that chance allows for the mean of each column of per-step values.

        This is a t-test over the stretches. Each bound is wrong in `ERROR_RATE` of cases, and
        with ``n_tests`` any of so many is. A gain is real if its lower bound is above zero.
        """
        mean, variance, n = self._mean(values)
        margin = -stdtrit(n - 1, ERROR_RATE / n_tests) * np.sqrt(variance) if n > 1 else np.inf
        return mean - margin, mean + margin

    def n_independent(self, values: Array) -> float:
        """Return how many independent samples would fix the mean as well as these values do."""
        return float(values.var() / max(self._mean(values)[1], 1e-300))

    def _mean(self, values: Array) -> tuple[Array, Array, int]:
        """Return the mean, its variance by the scatter of the stretches, and their number."""
        starts = np.flatnonzero(np.diff(self.stretches, prepend=-1))
        counts = np.diff(starts, append=len(values))
        sums = np.add.reduceat(values, starts, dtype=np.float64)
        mean, n = sums.sum(axis=0) / len(values), len(starts)
        scatter = np.sum((sums - np.multiply.outer(counts, mean)) ** 2, axis=0)
        return mean, scatter * n / max(n - 1, 1) / len(values) ** 2, n
