"""From statistics to features: sphere, check that the data suffice, extract, settle the signs."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pfa_gym.analysis.estimators.criteria import Criterion, Predictor, Signal
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.estimators.statistics import Statistics
from pfa_gym.analysis.linalg import Array, fix_signs
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import check_moves
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted estimator's content.

    Attributes
    ----------
    criterion : Criterion
        With nothing left to be chosen.
    stages : tuple of Stage
        From input rows to features.
    values : ndarray of shape (r,)
    predictor : callable
    mean_action : ndarray of shape (n_actions,)
    mean, mixing : ndarrays of shape (d,) and (r, d)
        ``features @ mixing + mean`` is the best linear reconstruction of the input.
    """

    criterion: Criterion
    stages: tuple[Stage, ...]
    values: Array
    predictor: Predictor
    mean_action: Array
    mean: Array
    mixing: Array


def solve(criterion: Criterion, statistics: Statistics, series: Series) -> Solution:
    """Fit the features. Only a criterion that needs all rows reads ``series``."""
    moments = statistics.moments

    def through(linear: Linear) -> Signal:
        return Signal(
            moments.project(linear.matrix, linear.mean),
            partial(series.mapped, partial(apply_in_chunks, (*statistics.stages, linear))),
        )

    sphere = checked_sphering(criterion, statistics)
    if (rank := sphere.matrix.shape[1]) < criterion.n_components:
        raise ValueError(
            f"n_components={criterion.n_components} is above the data's rank of {rank} "
            f"(n_features={moments.n_signals}; constant and dependent columns do not count). "
            f"Ask for at most {rank}, or add independent columns, as an expansion does."
        )
    values, directions = criterion.extract(through(sphere))
    linear = _starting_low(sphere.then(directions), moments)
    return Solution(
        criterion,
        (*statistics.stages, linear),
        values,
        criterion.predictor(through(linear)),
        moments.mean_action[: moments.n_actions // criterion.lag],
        *statistics.reconstruction(linear),
    )


def checked_sphering(criterion: Criterion, statistics: Statistics) -> Linear:
    """Sphere the signal, if it moves and has enough rows for the criterion."""
    moments = statistics.moments
    sphere = statistics.sphering()
    check_moves(rank := sphere.matrix.shape[1])
    rows = moments.count(criterion.order) + criterion.order
    if rows < (needed := criterion.rows_needed(rank, moments.n_actions)):
        width = moments.n_signals if rank == moments.count() - 1 else rank
        needed = max(needed, criterion.rows_needed(width, moments.n_actions))
        raise ValueError(
            f"Too few samples for the width: {width:,} columns need at least {needed:,} rows at "
            f"order {criterion.order}, and ten times as many to fit well, but the data amount to "
            f"one series of {rows:,}. Record more, or use fewer columns or a lower order."
        )
    return sphere


def _starting_low(linear: Linear, moments: LaggedMoments) -> Linear:
    """Flip each feature so that episodes start, on average, below its mean.

    This reads only the feature, so no choice or mixture of input columns changes it. Where the
    starts cancel, as they do in symmetric data, the correlation with the input decides.
    """
    matrix = fix_signs(linear.matrix, moments.covariance)
    starts = (moments.mean_start - linear.mean) @ matrix
    return Linear(linear.mean, matrix * np.where(starts > 1e-6, -1.0, 1.0))
