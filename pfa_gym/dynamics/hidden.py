"""The hidden state: what the past says of the future beyond the present features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array, inverse_root
from pfa_gym.dynamics.history import History, ridge, solve

_MOST_BEYOND_RATES = 8


@dataclass(frozen=True, eq=False)
class Hidden:
    """Each hidden value is the expectation of ``ahead - features @ slopes``, actions at rest.

    Attributes
    ----------
    ahead : ndarray of shape (N, h)
        Weighted sums of the coming readings.
    slopes : ndarray of shape (n, h)
    estimates : ndarray of shape (N, h)
        A first estimate from the window of the past, mean-free and of unit variance.
    """

    ahead: Array
    slopes: Array
    estimates: Array

    @classmethod
    def none(cls, features: Array) -> Self:
        """Return a hidden state of no values."""
        return cls(features[:, :0], np.zeros((features.shape[1], 0)), features[:, :0])

    @classmethod
    def of(cls, history: History, features: Array) -> Self:
        """Find them by canonical correlation, best first, as far as held-out steps agree."""
        steps, n = history.steps, features.shape[1]
        given = np.hstack([steps.ones, features, history.future_actions])
        noise = steps.now - features
        inputs = np.hstack([given, history.past, noise[:, noise.any(axis=0)]])
        future = history.future - np.tile(features, history.foresight)
        rows = history.has_future & steps.with_history
        train, test = rows & ~steps.split.held_out, rows & steps.split.held_out
        if not (train.any() and test.any()):
            return cls.none(features)

        known, targets, g = inputs[train], future[train], given.shape[1]
        gram, cross = known.T @ known / len(known), known.T @ targets / len(known)
        short, long = solve(gram[:g, :g], cross[:g]), solve(gram, cross)
        floor = np.diag(np.tile(history.negligible, history.foresight))
        white = inverse_root(targets.T @ targets / len(known) - cross[:g].T @ short + floor)
        gained = white.T @ (cross.T @ long - cross[:g].T @ short) @ white
        directions = white @ np.linalg.eigh(gained)[1][:, ::-1][:, : n + _MOST_BEYOND_RATES]
        short, long, outcome = short @ directions, long @ directions, future[test] @ directions
        gains = (outcome - given[test] @ short) ** 2 - (outcome - inputs[test] @ long) ** 2
        kept = np.logical_and.accumulate(gains.mean(axis=0) > 0)
        directions, long = directions[:, kept], long[:, kept]

        long[1 + n : g] = 0
        estimates = inputs @ long
        seen = ridge(given[:, : 1 + n], estimates)
        estimates -= given[:, : 1 + n] @ seen
        scale = 1 / np.maximum(estimates.std(axis=0), 1e-12)
        slopes = seen[1:] + sum(np.split(directions, history.foresight))
        ahead = history.future @ directions - seen[0]
        return cls(ahead * scale, slopes * scale, estimates * scale)

    def __len__(self) -> int:
        return int(self.slopes.shape[1])

    def first(self, count: int) -> Self:
        """Return the leading values alone."""
        return type(self)(self.ahead[:, :count], self.slopes[:, :count], self.estimates[:, :count])
