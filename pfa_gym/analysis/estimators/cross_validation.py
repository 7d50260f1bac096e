"""Choose ``n_components``, ``order`` and ``horizon`` by cross-validation on moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import pairwise
from operator import add

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.estimators.criteria import Criterion, Predictability
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.estimators.solution import checked_sphering
from pfa_gym.analysis.estimators.statistics import Statistics, check_memory
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import least_errors, sphering
from pfa_gym.analysis.stages import Stage, apply_stages

ORDERS = (1, 2, 3, 4, 6, 8)
HORIZONS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 14)
_FOLDS = 5
_PATIENCE = 3
"""The search ends after this many orders in a row bring nothing."""
_LEAST_GAIN = 0.01
"""A feature, or a longer history, must lower the held-out error by about this share."""
_PERFECT = 1e-9


@dataclass(frozen=True)
class CrossValidated(Predictability):
    """PFA's criterion, in which the settings named in ``automatic`` are only a starting point."""

    automatic: tuple[str, ...]

    @property
    def needs_all_rows(self) -> str:
        return f"choosing {' and '.join(self.automatic)} on held-out data"

    def resolved(self, series: Series, stages: tuple[Stage, ...]) -> Criterion:
        orders = ORDERS if "order" in self.automatic else (self.order,)
        horizons = HORIZONS if "horizon" in self.automatic else (self.horizon,)
        check_memory(series, stages, replace(self, order=orders[0], horizon=horizons[-1]), _FOLDS)
        folds = self._folds(series, stages, orders[-1] + horizons[-1])
        rank = min(train.n_signals for train, _ in folds)
        results = []
        for order in self._feasible(orders, folds, rank):
            solutions = _FoldSolutions(folds, order, horizons[-1])
            n = self.n_components
            if "n_components" in self.automatic:
                n = solutions.count_predictable(self.horizon, rank)
            errors = [solutions.errors(horizon, min(n, rank)) for horizon in horizons]
            best = int(np.argmin(np.sum(errors, axis=1)))
            chosen = Predictability(n, order, self.lag, horizons[best], self.refine)
            results.append((_gains(errors[best]).sum(), chosen))
            if np.argmax([gain for gain, _ in results]) < len(results) - _PATIENCE:
                break
        most = max(gain for gain, _ in results)
        return next(
            each for gain, each in results if gain >= most - _LEAST_GAIN * each.n_components
        )

    def _folds(self, series: Series, stages: tuple[Stage, ...], depth: int) -> list["_Fold"]:
        """Deal out the episodes, the long ones in pieces, and accumulate each fold once."""
        through = partial(apply_stages, stages)
        plain = Predictability(1, 1, self.lag, horizon=0, refine=False)
        sphere = checked_sphering(plain, Statistics.of(series, stages, plain))
        pieces = _fold_pieces(series, lambda rows: sphere(through(rows)))
        parts = [
            LaggedMoments.of(
                part.episodes, part.actions, depth=depth, lag=self.lag, through=through
            ).project(sphere.matrix, sphere.mean)
            for part in (series.pieces(pieces[i::_FOLDS]) for i in range(min(_FOLDS, len(pieces))))
        ]
        folds = []
        for held_out in parts:
            train = reduce(add, [part for part in parts if part is not held_out])
            own = sphering(train)
            train, test = (part.project(own.matrix, own.mean) for part in (train, held_out))
            folds.append((train, test))
        return folds

    def _feasible(self, orders: tuple[int, ...], folds: list["_Fold"], rank: int) -> list[int]:
        def bears(order: int, train: LaggedMoments, test: LaggedMoments) -> bool:
            needed = replace(self, order=order).rows_needed(rank, train.n_actions)
            return (
                train.count(order) >= needed and 2 * test.count(order) >= test.count(orders[0]) > 0
            )

        feasible = [order for order in orders if all(bears(order, *fold) for fold in folds)]
        if not (feasible and rank):
            raise ValueError(
                f"Too few samples for {self.needs_all_rows}: each fifth of the data must hold a "
                "prediction, and the rest must suffice for a fit. Record more, or give numbers "
                "instead of 'auto'."
            )
        return feasible


_Fold = tuple[LaggedMoments, LaggedMoments]


class _FoldSolutions:
    """The folds' solutions at one order, for every horizon."""

    def __init__(self, folds: list[_Fold], order: int, horizon: int) -> None:
        self._folds = [(train.up_to(order), test.up_to(order)) for train, test in folds]
        self._order = order
        self._directions = cache(self._solve)
        self._terms = [
            Autoregression.fit(train, order).residual_covariances(train, horizon)
            for train, _ in folds
        ]

    def errors(self, horizon: int, n: int) -> Array:
        """Return the held-out share of each of the first n features that they fail to predict."""
        missed, total = np.zeros((2, n))
        for (train, test), ranked in zip(self._folds, self._directions(horizon), strict=True):
            directions = ranked[:, :n]
            model = Autoregression.fit(train.project(directions), self._order)
            features = test.project(directions)
            weight = test.count(self._order)
            missed += weight * np.diag(model.residual_covariances(features)[0])
            total += weight * np.diag(features.window([(0, features.signal)], self._order))
        return np.asarray(np.maximum(missed / total, _PERFECT))

    def count_predictable(self, horizon: int, n: int) -> int:
        """Drop trailing features until all gain, by halves at most: noise can hide weak ones."""
        while (best := 1 + int(np.argmax(np.cumsum(_gains(self.errors(horizon, n)))))) < n:
            n = max(best, n // 2)
        return n

    def _solve(self, horizon: int) -> list[Array]:
        return [least_errors(np.sum(terms[: horizon + 1], axis=0))[1] for terms in self._terms]


def _gains(errors: Array) -> Array:
    return -np.log(errors) - _LEAST_GAIN


def _fold_pieces(series: Series, whiten: Callable[[Array], Array]) -> list[tuple[int, slice]]:
    """List pieces of at most a fold's size, in an order that is not the one they came in."""
    lengths = [len(episode) for episode in series.episodes]
    ends = np.concatenate([episode[[0, -1]] for episode in series.episodes])
    distances = np.sum(whiten(ends).reshape(len(lengths), -1) ** 2, axis=1)
    longest = -(-series.n_rows // _FOLDS)
    pieces = []
    for index in np.lexsort((distances, lengths)).tolist():
        cuts = np.linspace(0, lengths[index], -(-lengths[index] // longest) + 1).astype(int)
        pieces += [(index, slice(*span)) for span in pairwise(cuts)]
    return pieces
