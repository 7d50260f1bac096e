"""The paper's default prediction model (eq. 9), fitted and judged from moments alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.moments.lagged import LaggedMoments, Term


@dataclass(frozen=True, eq=False)
class Autoregression:
    """``signal(t) ≈ Σⱼ [signal, actions](t - 1 - j) @ weights[j] + intercept``, in lags.

    Attributes
    ----------
    weights : ndarray of shape (order, n_signals + n_actions, n_signals)
    intercept : ndarray of shape (n_signals,)
    """

    weights: Array
    intercept: Array

    @classmethod
    def fit(cls, moments: LaggedMoments, order: int) -> Self:
        """Fit by least squares (eq. 17) to the moments of a mean-free signal.

        As in the paper there is no intercept, unless actions, which have a mean, take part.
        """
        n, width = moments.n_signals, len(moments.origin)
        terms = [(0, moments.signal), *((lag, slice(0, width)) for lag in range(1, order + 1))]
        if moments.has_actions:
            terms.append(moments.constant)
        window = moments.window(terms, reach=order)
        solution = regress(window[n:, n:], window[n:, :n])
        weights = solution[: order * width].reshape(order, width, n)
        intercept = moments.origin[:n] - moments.origin @ weights.sum(axis=0)
        return cls(weights, intercept + solution[order * width :].sum(axis=0))

    @property
    def order(self) -> int:
        """The number of past rows read (p)."""
        return len(self.weights)

    def __call__(self, history: Array) -> Array:
        """Predict from history of shape (N, order, n_signals + n_actions), newest first."""
        return np.tensordot(history, self.weights, 2) + self.intercept

    def iterated(self) -> Iterator[tuple[Array, Array]]:
        """Yield the weights and intercept that predict 1, 2, 3 … lags ahead (eq. 23).

        Entry j of the weights reads the row j + 1 lags before the target. Predictions stand in
        for the signal of the rows in between, so only their actions have weight.
        """
        n = len(self.intercept)
        weights, intercept = self.weights, self.intercept
        for unknown in count():
            yield weights, intercept
            stand_in = weights[unknown, :n]
            weights = np.concatenate([weights, np.zeros_like(weights[:1])])
            weights[unknown + 1 :] += self.weights @ stand_in
            weights[unknown, :n] = 0.0
            intercept = intercept + self.intercept @ stand_in

    def residual_covariances(self, moments: LaggedMoments, horizon: int = 0) -> list[Array]:
        """Return the terms i = 0 … horizon of eq. 25, each over all the rows that it can use.

        The list stops short where no episode is long enough. The moments may be held-out ones.
        """
        n, width = moments.n_signals, len(moments.origin)
        covariances = []
        for unknown, (weights, intercept) in zip(range(horizon + 1), self.iterated(), strict=False):
            reach = len(weights)
            if moments.count(reach) == 0:
                break
            read: list[Term] = [
                (j + 1, slice(n if j < unknown else 0, width)) for j in range(reach)
            ]
            bias = moments.origin[:n] - intercept - moments.origin @ weights.sum(axis=0)
            others = np.vstack([*(-weights[j - 1, cols] for j, cols in read), bias])
            window = moments.window([(0, moments.signal), *read, moments.constant], reach)
            half = others.T @ (window[n:, :n] + 0.5 * (window[n:, n:] @ others))
            covariances.append(window[:n, :n] + half + half.T)
        return covariances
