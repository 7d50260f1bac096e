"""Everything that an estimator keeps of its data, in a size that does not grow with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pfa_gym.analysis.estimators.criteria import Criterion
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.expansions.fitting import extremes
from pfa_gym.analysis.linalg import Array, independent_columns, inverse_root
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import above_rounding, rounding_of
from pfa_gym.analysis.stages import Linear, Stage, apply_stages, chunks

_MEMORY_LIMIT = 16 * 2**30


@dataclass(frozen=True, eq=False)
class InputStatistics:
    """What the moments of an expansion do not say about its inputs.

    Attributes
    ----------
    low, high : ndarray of shape (d,)
    origin : ndarray of shape (d,)
    cross : ndarray of shape (n + 1, d)
        The sum of ``[expanded - the moments' origin, 1]ᵀ (input - origin)``.
    """

    low: Array
    high: Array
    origin: Array
    cross: Array


@dataclass(frozen=True, eq=False)
class Statistics:
    """The moments of a series after some stages, which are none unless it is expanded."""

    stages: tuple[Stage, ...]
    moments: LaggedMoments
    dtype: np.dtype[np.float64]
    inputs: InputStatistics | None

    @classmethod
    def of(
        cls,
        series: Series,
        stages: tuple[Stage, ...],
        criterion: Criterion,
        earlier: Self | None = None,
    ) -> Self:
        """Sum up a series, on top of any earlier statistics through the same stages."""
        check_memory(series, stages, criterion)
        through = partial(apply_stages, stages) if stages else None
        moments = LaggedMoments.of(
            series.episodes,
            series.actions,
            depth=criterion.depth,
            lag=criterion.lag,
            through=through,
            origin=earlier.moments.origin if earlier else None,
            symmetric=criterion.reversible,
        )
        if earlier:
            moments = earlier.moments + moments
        statistics = cls(
            stages, moments, earlier.dtype if earlier else series.episodes[0].dtype, None
        )
        if not stages:
            return statistics
        low, high = extremes(series.episodes)
        before = earlier and earlier.inputs
        origin = before.origin if before else (low + high) / 2
        cross = np.zeros((moments.n_signals + 1, len(origin)))
        for rows in _pieces(series):
            expanded = apply_stages(stages, rows) - moments.origin[moments.signal]
            cross += np.column_stack([expanded, np.ones(len(rows))]).T @ (rows - origin)
        if before:
            low, high = np.minimum(low, before.low), np.maximum(high, before.high)
            cross += before.cross
        return replace(statistics, inputs=InputStatistics(low, high, origin, cross))

    def sphering(self) -> Linear:
        """Sphere the signal, leaving out whatever only rounding errors make vary."""
        mean, covariance = self.moments.mean, self.moments.covariance
        match self.stages:
            case Linear() as scaled, Monomials() as monomials:
                # Streamed polynomials take every input, since any may start to move later.
                n = len(scaled.mean)
                inputs = covariance[:n, :n]
                rounding = rounding_of(mean[:n] + scaled.mean @ scaled.matrix, inputs, self.dtype)
                independent = np.isin(range(n), independent_columns(inputs, rounding))
                kept = monomials(independent[None].astype(float))
                covariance = covariance * kept * kept.T
        dtype = np.dtype(np.float64) if self.stages else self.dtype
        sphere = Linear(mean, inverse_root(covariance))
        return above_rounding(sphere, rounding_of(mean, covariance, dtype))

    def reconstruction(self, linear: Linear) -> tuple[Array, Array]:
        """Return the inputs' mean, and their covariance (r, d) with the stage's outputs."""
        moments = self.moments
        if self.inputs is None:
            return moments.mean, linear.matrix.T @ moments.covariance
        cross = self.inputs.cross / moments.count()
        covariance = cross[:-1] - np.outer(moments.mean - moments.origin[moments.signal], cross[-1])
        return self.inputs.origin + cross[-1], linear.matrix.T @ covariance


def check_memory(
    series: Series, stages: tuple[Stage, ...], criterion: Criterion, copies: int = 1
) -> None:
    """Refuse a signal so wide that its moments and their workspace would not fit in memory."""
    width = apply_stages(stages, series.episodes[0][:1]).shape[1] + series.n_actions * criterion.lag
    matrices = 6 * copies * (criterion.depth + 1) + 4 * (criterion.order + 1) ** 2
    if (needed := 8 * width**2 * matrices) > _MEMORY_LIMIT:
        raise ValueError(
            f"Fitting {width:,} columns to {series.n_rows:,} samples would take about "
            f"{needed / 2**30:,.0f} GB, and the limit is {_MEMORY_LIMIT // 2**30} GB. Use fewer "
            "columns, or a lower order and horizon. Check that X has one row for each time step."
        )


def peaks(series: Series, stages: tuple[Stage, ...]) -> Array:
    """Return the largest size that each output of the stages reaches on the series."""
    sizes = [np.abs(apply_stages(stages, rows)).max(axis=0) for rows in _pieces(series)]
    return np.asarray(np.max(sizes, axis=0))


def _pieces(series: Series) -> Iterator[Array]:
    return (rows for episode in series.episodes for rows in chunks(episode))
