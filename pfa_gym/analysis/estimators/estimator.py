"""The scikit-learn protocol that all the estimators share."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_is_fitted

from pfa_gym.analysis.estimators.criteria import Criterion
from pfa_gym.analysis.estimators.learning import Stream, solve_at_once, usable
from pfa_gym.analysis.estimators.series import Series, holds_episodes, read_series
from pfa_gym.analysis.estimators.solution import Solution
from pfa_gym.analysis.expansions.families import ExpansionLike, resolve_expansion
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks

ROUTED = {"actions": True, "episode_ids": True}


class Extractor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """White features of a time series, ordered by a criterion.

    Wherever a method takes ``X``, it is one series of shape (T, d) or a list of such episodes.
    ``actions`` matches it row for row: row t is the action taken at t. ``episode_ids`` labels each
    row of one array with its episode. ``y`` is ignored.
    """

    __metadata_request__fit: ClassVar = ROUTED
    __metadata_request__partial_fit: ClassVar = ROUTED
    # Pipeline.score routes sample_weight even when it is None. Real weights are refused.
    __metadata_request__score: ClassVar = ROUTED | {"sample_weight": None}

    expansion: ExpansionLike
    _stream: Stream
    _n_actions: int

    @abstractmethod
    def _criterion(self) -> Criterion:
        """Check the parameters and return them as a criterion."""

    def fit(self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None) -> Self:
        """Fit to the episodes. Those too short for one prediction are skipped."""
        stream = Stream(self._criterion(), resolve_expansion(self.expansion))
        for name in ("_stream", "_solution"):
            self.__dict__.pop(name, None)
        series, _ = read_series(self, X, actions, episode_ids, reset=True)
        if stream.obstacle(self.n_features_in_):
            self._solution = solve_at_once(stream.criterion, stream.expansion, series)
        else:
            stream = stream.add(series)
            self._solution = stream.solve()
        self._stream, self._n_actions = stream, series.n_actions
        return self

    def partial_fit(
        self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None
    ) -> Self:
        """Add whole episodes; the result is that of `fit` on all of them.

        Memory does not grow with the data. The features are solved for when next they are used,
        so the first episodes may be too few by themselves.
        """
        stream = Stream(self._criterion(), resolve_expansion(self.expansion))
        started = self.__sklearn_is_fitted__()
        series, _ = read_series(self, X, actions, episode_ids, reset=not started)
        if obstacle := stream.obstacle(self.n_features_in_):
            raise ValueError(
                f"partial_fit keeps no rows, but {obstacle} needs them all. Call fit with a list "
                "of the episodes instead."
            )
        if started:
            before = self._stream
            if (before.criterion, before.expansion) != (stream.criterion, stream.expansion):
                raise ValueError(
                    "The parameters have changed since the earlier episodes were added. Set them "
                    "back, or start again with fit."
                )
            self._check_actions(series)
            stream = before
        self._stream, self._n_actions = stream.add(series), series.n_actions
        self.__dict__.pop("_solution", None)
        return self

    def transform(self, X: Any) -> Any:
        """Return the features, of shape (T, r), or a list of them for a list of episodes."""
        stages = self.stages_
        series, restore = read_series(self, X)
        return restore([apply_in_chunks(stages, episode) for episode in series.episodes])

    def inverse_transform(self, X: Any) -> Any:
        """Return the least-squares linear reconstruction of the input from its features."""
        mixing, mean = self._solution.mixing, self._solution.mean
        if holds_episodes(X):
            episodes = [self.inverse_transform(episode) for episode in X]
            return np.stack(episodes) if isinstance(X, np.ndarray) else episodes
        features = check_array(X, ensure_min_samples=0)
        if features.shape[1] != len(mixing):
            raise ValueError(
                f"X has {features.shape[1]} columns, but there are {len(mixing)} features. Pass "
                "what transform or predict returned."
            )
        return features @ mixing + mean

    @property
    def stages_(self) -> tuple[Stage, ...]:
        """The fitted steps from input rows to features."""
        return self._solution.stages

    @property
    def n_components_(self) -> int:
        """The number of features."""
        return len(self._solution.values)

    @property
    def mean_(self) -> Array:
        """The input's mean, of shape (d,)."""
        return self._solution.mean

    @property
    def components_(self) -> Array:
        """Without an expansion, the (r, d) matrix in ``(X - mean_) @ components_.T``."""
        linear, *others = self.stages_
        if others or not isinstance(linear, Linear):
            raise AttributeError("Expanded features are not linear in the input. See stages_.")
        return linear.matrix.T

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @cached_property
    def _solution(self) -> Solution:
        check_is_fitted(self)
        try:
            return self._stream.solve()
        except ValueError as error:
            raise NotFittedError(f"partial_fit has not seen enough yet. {error}") from error

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in vars(self)

    def _check_actions(self, series: Series) -> None:
        if series.n_actions != self._n_actions:
            raise ValueError(
                f"{type(self).__name__} was fitted with {self._n_actions} columns of actions, but "
                f"got {series.n_actions}. Pass actions as in fitting. A Pipeline or a search hands "
                "them on after sklearn.set_config(enable_metadata_routing=True)."
            )

    def _features_to_score(self, series: Series) -> Series:
        return usable(series, self._solution.criterion).mapped(
            partial(apply_in_chunks, self.stages_)
        )


def explained(errors: Array, totals: Array) -> float:
    """Average over the columns one minus the errors' share of the totals."""
    total = totals.sum(axis=0)
    return 1 - float(
        np.divide(errors.sum(axis=0), total, np.ones_like(total), where=total > 0).mean()
    )
