"""The two ways from episodes to a solution: all at once, or a batch at a time."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from pfa_gym.analysis.estimators.criteria import Criterion
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.estimators.solution import Solution, checked_sphering, solve
from pfa_gym.analysis.estimators.statistics import Statistics, peaks
from pfa_gym.analysis.expansions.bases import Function, Monomials
from pfa_gym.analysis.expansions.families import Expansion, Polynomial
from pfa_gym.analysis.expansions.fitting import (
    MAX_WIDTH,
    explored_range,
    extremes,
    fit_expansion,
    widest_expansion,
)
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import least_errors, prediction_errors
from pfa_gym.analysis.stages import Bound, Clip, Linear, Stage

_HEADROOM = 1.5
_BATCH_ROWS = 4096
_WIDTH_WITHOUT_EVIDENCE = MAX_WIDTH // 2
"""Reduced input expands to more columns only for directions that are predictable by themselves."""


def solve_at_once(
    criterion: Criterion, expansion: Expansion | Function | None, series: Series
) -> Solution:
    """Fit with all the rows at hand. Expanded features stay within 1.5 times their peaks."""
    series = usable(series, criterion)
    stages: tuple[Stage, ...] = ()
    if expansion is not None:
        linear = criterion.for_reduction()
        widest = widest_expansion(series.n_rows, linear.order)
        least = series.episodes[0].shape[1]
        if isinstance(expansion, Expansion):
            least = expansion.n_inputs(least, _WIDTH_WITHOUT_EVIDENCE)
        reduce = partial(_reduce, linear, series, least)
        stages = fit_expansion(series.episodes, expansion, reduce, widest)
    criterion = criterion.resolved(series, stages)
    series = usable(series, criterion)
    solution = solve(criterion, Statistics.of(series, stages, criterion), series)
    if expansion is None:
        return solution
    limits = _HEADROOM * peaks(series, solution.stages)
    return replace(solution, stages=(*solution.stages, Bound(-limits, limits)))


@dataclass(frozen=True, eq=False)
class IncrementalFit:
    """The episodes seen so far.

    Some are held as rows: short ones until they make a batch worth summing up, and all of them
    while they are so few that a polynomial would need its input reduced.
    """

    criterion: Criterion
    expansion: Expansion | Function | None
    held: Series = field(default_factory=lambda: Series([]))
    statistics: Statistics | None = None

    def needs_all_rows(self, width: int) -> str | None:
        """Name what keeps input of this width from being streamed, if anything does."""
        if isinstance(self.expansion, Polynomial):
            if self.expansion.n_inputs(width, MAX_WIDTH) < width:
                return f"reducing {width} columns ahead of {self.expansion}"
        elif isinstance(self.expansion, Expansion):
            return f"fitting {self.expansion}"
        return self.criterion.needs_all_rows

    def add(self, series: Series) -> Self:
        """Return the stream with more episodes in it."""
        criterion = self.criterion
        new = series.longer_than(criterion.order * criterion.lag)
        if not new.episodes:
            return self
        series = self.held + new
        stages = self.statistics.stages if self.statistics else self._stages(series)
        if stages is None or (self.statistics and series.n_rows < _BATCH_ROWS):
            return replace(self, held=self.held + new.copy())
        statistics = Statistics.of(series, stages, criterion, self.statistics)
        return replace(self, held=Series([]), statistics=statistics)

    def solve(self) -> Solution:
        """Fit to everything added."""
        if self.statistics is None:
            return solve_at_once(self.criterion, self.expansion, self.held)
        statistics = self.statistics
        if self.held.episodes:
            statistics = Statistics.of(self.held, statistics.stages, self.criterion, statistics)
        solution = solve(self.criterion, statistics, self.held)
        if (inputs := statistics.inputs) is None:
            return solution
        # Neither bound touches a row that was seen: of N values of variance 1, none exceeds √N.
        limit = Clip(float(np.sqrt(statistics.moments.count())))
        bounded = explored_range(inputs.low, inputs.high), *solution.stages, limit
        return replace(solution, stages=bounded)

    def _stages(self, series: Series) -> tuple[Stage, ...] | None:
        if not isinstance(self.expansion, Polynomial):
            return (self.expansion,) if isinstance(self.expansion, Function) else ()
        width = series.episodes[0].shape[1]
        if self.expansion.width(width) > widest_expansion(series.n_rows, self.criterion.order):
            return None
        # Any centre and scale give polynomials of the same span; these keep them well conditioned.
        low, high = extremes(series.episodes)
        total = sum(episode.sum(axis=0, dtype=np.float64) for episode in series.episodes)
        scale = np.diag(1 / np.where(high > low, high - low, 1.0))
        centred = Linear(np.clip(total / series.n_rows, low, high), scale)
        return centred, Monomials(int(self.expansion.degree))


def usable(series: Series, criterion: Criterion) -> Series:
    """Return the episodes that are long enough for one prediction; there must be some."""
    reach = criterion.order * criterion.lag
    if not (kept := series.longer_than(reach)).episodes:
        raise ValueError(
            f"Too few samples: every episode is too short. At order {criterion.order} and lag "
            f"{criterion.lag}, 1 sample to predict needs {reach} rows before it. Record longer "
            "episodes, or lower the order or the lag."
        )
    return kept


def _reduce(criterion: Criterion, series: Series, least: int, most: int) -> Stage:
    """Return the best directions: ``least``, and up to ``most`` if so many are predictable."""
    statistics = Statistics.of(series, (), criterion)
    sphere = checked_sphering(criterion, statistics)
    white = statistics.moments.project(sphere.matrix, sphere.mean)
    n = min(most, white.n_signals, max(least, _count_predictable(white, criterion.order)))
    return solve(replace(criterion, n_components=n), statistics, series).stages[0]


def _count_predictable(white: LaggedMoments, order: int) -> int:
    """Count the directions that an autoregression predicts better than it fits any in noise."""
    explained = 1 - least_errors(prediction_errors(white, order, 0))[0]
    # The edge of the spectrum of squared canonical correlations between independent signals.
    by_chance = (np.sqrt(white.n_signals) + np.sqrt(order * len(white.origin))) ** 2
    return int(np.count_nonzero(explained > by_chance / white.count(order)))
