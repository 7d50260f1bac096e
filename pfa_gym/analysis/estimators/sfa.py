"""Slow Feature Analysis."""

from typing import Any

from pfa_gym.analysis.estimators.criteria import Criterion, Slowness
from pfa_gym.analysis.estimators.estimator import Extractor, explained
from pfa_gym.analysis.estimators.series import Series, read_series
from pfa_gym.analysis.estimators.windows import training_windows
from pfa_gym.analysis.expansions.families import ExpansionLike
from pfa_gym.analysis.linalg import Array


class SFA(Extractor):
    """Slow Feature Analysis (section 2.1): the white features that change least from row to row.

    It takes ``actions`` so that it can stand in for `PFA`; they do not change its features.

    Parameters
    ----------
    n_components : int
        The number of features (r).
    expansion : str, Expansion, callable or None
        As in `PFA`.
    lag : int
        The steps over which a change is measured.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.arange(2000)
    >>> slow, fast = np.sin(0.01 * t), np.sin(0.5 * t)
    >>> feature = SFA(1).fit_transform(np.column_stack([slow + fast, slow - 2 * fast]))
    >>> print(f"{abs(np.corrcoef(feature[:, 0], slow)[0, 1]):.3f}")
    1.000
    """

    def __init__(
        self, n_components: int = 2, expansion: ExpansionLike = None, lag: int = 1
    ) -> None:
        self.n_components = n_components
        self.expansion = expansion
        self.lag = lag

    def _criterion(self) -> Criterion:
        return Slowness(self.n_components, 1, self.lag)

    @property
    def slowness_(self) -> Array:
        """Each feature's mean squared change, ascending. White noise has 2."""
        return self._solution.values

    def score(
        self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None
    ) -> float:
        """Return how well each feature's last value predicts its next, as a mean correlation.

        It is 1 for features that stand still and 0 for white noise.
        """
        lag = self._solution.criterion.lag
        series, _ = read_series(self, X, actions, episode_ids)
        history, after = training_windows(self._features_to_score(Series(series.episodes)), 1, lag)
        before = history[:, 0]
        return explained((after - before) ** 2, after**2 + before**2)
