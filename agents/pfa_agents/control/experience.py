"""Explored episodes as one table of features and actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array, Mask

_STRETCHES = 48


@dataclass(frozen=True, eq=False)
class Experience:
    """One row for each observation, episode after episode.

    Attributes
    ----------
    features : ndarray of shape (rows, n_features)
    arrivals : ndarray of shape (rows, n_actions)
        The action that led to each row, in standard units; 0 in an episode's first row.
    firsts : ndarray of shape (rows,)
        The first row of each row's episode.
    """

    features: Array
    arrivals: Array
    firsts: NDArray[np.intp]

    @classmethod
    def of(cls, features: Sequence[Array], actions: Sequence[Array]) -> Self:
        """Join episodes of T + 1 rows of features and T actions."""
        lengths = np.array([len(rows) for rows in features])
        return cls(
            np.concatenate(features, dtype=float),
            np.concatenate([np.pad(taken, ((1, 0), (0, 0))) for taken in actions]),
            np.repeat(np.cumsum(lengths) - lengths, lengths),
        )

    @property
    def steps(self) -> NDArray[np.intp]:
        """The row at which each step ends. It began one row earlier."""
        return np.flatnonzero(np.arange(len(self.firsts)) != self.firsts)

    def back(self, lags: int | NDArray[np.intp]) -> NDArray[np.intp]:
        """Return for each step the rows so many before its end, or its episode's first row."""
        steps = self.steps.reshape(-1, *[1] * np.ndim(lags))
        return np.asarray(np.maximum(steps - lags, self.firsts[steps]))

    def windows(self, memory: int, lag: int) -> Array:
        """Return ``memory`` rows of features and arrivals, newest first, ending ``lag`` back."""
        rows = np.hstack([self.features, self.arrivals])[self.back(lag + np.arange(memory))]
        return rows.reshape(len(rows), -1)


def held_out(n_steps: int) -> Mask:
    """Mark every fourth stretch of consecutive steps."""
    return np.asarray(np.arange(n_steps) * _STRETCHES // n_steps % 4 == 3)


def with_ones(*blocks: Array) -> Array:
    """Join columns, and end them with a column of ones."""
    return np.hstack([*blocks, np.ones((len(blocks[0]), 1))])
