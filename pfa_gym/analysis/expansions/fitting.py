"""Fit an expansion: bound, standardise, reduce if it would be too wide for the data, expand."""

from collections.abc import Callable, Sequence

import numpy as np

from pfa_gym.analysis.expansions.bases import Function
from pfa_gym.analysis.expansions.families import Expansion
from pfa_gym.analysis.linalg import Array, independent_columns
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import check_moves, rounding_of
from pfa_gym.analysis.stages import Bound, Linear, Stage

MAX_WIDTH = 1000
"""Input is reduced until its expansion has no more columns than this."""

_MARGIN = 0.1


def widest_expansion(n_rows: int, order: int = 2) -> int:
    """Return how many expanded columns the rows bear: one for every ten rows at order 2."""
    return min(MAX_WIDTH, n_rows // (4 + 3 * order))


def fit_expansion(
    episodes: Sequence[Array],
    expansion: Expansion | Function,
    reduce: Callable[[int], Stage],
    widest: int,
) -> tuple[Stage, ...]:
    """Return the stages from the episodes' rows to their expansion.

    Columns that are constant, or determined by earlier ones, are left out. A user's function
    gets every column, in its own units.

    Parameters
    ----------
    episodes : sequence of ndarrays of shape (T, d)
    expansion : what `resolve_expansion` returned
    reduce : callable
        ``reduce(n)`` returns a stage from the episodes' rows to their best n columns, or fewer.
        It is called only if the expansion cannot take all the columns.
    widest : int
        The most expanded columns wanted; see `widest_expansion`.
    """
    if isinstance(expansion, Function):
        return explored_range(*extremes(episodes)), expansion
    narrow: Stage = _standardising(episodes)
    available = narrow(episodes[0][:1]).shape[1]
    if (n_inputs := expansion.n_inputs(available, widest)) < available:
        narrow = reduce(n_inputs)
    rows = np.concatenate([narrow(episode) for episode in episodes])
    stages = [narrow]
    if n_inputs < available:
        stages.append(_standardising([rows]))
        rows = stages[-1](rows)
    return *stages, explored_range(*extremes([rows])), *expansion.fit(rows, widest)


def extremes(episodes: Sequence[Array]) -> tuple[Array, Array]:
    """Return each column's least and greatest value."""
    low = np.min([episode.min(axis=0) for episode in episodes], axis=0)
    high = np.max([episode.max(axis=0) for episode in episodes], axis=0)
    return low.astype(np.float64), high.astype(np.float64)


def explored_range(low: Array, high: Array) -> Bound:
    """Return the bound that holds columns within a tenth of their range beyond it."""
    return Bound(low - _MARGIN * (high - low), high + _MARGIN * (high - low))


def _standardising(episodes: Sequence[Array]) -> Linear:
    moments = LaggedMoments.of(episodes, depth=0)
    covariance = moments.covariance
    kept = independent_columns(covariance, rounding_of(moments.mean, covariance, episodes[0].dtype))
    check_moves(len(kept))
    return Linear(moments.mean, np.eye(len(covariance))[:, kept] / np.diag(covariance)[kept] ** 0.5)
