"""The scikit-learn protocol that all the estimators share."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_is_fitted

from pfa_gym.analysis.estimators.criteria import Criterion
from pfa_gym.analysis.estimators.incremental import IncrementalFit, solve_at_once, usable
from pfa_gym.analysis.estimators.series import Series, holds_episodes, read_series
from pfa_gym.analysis.estimators.solution import Solution
from pfa_gym.analysis.expansions.families import ExpansionLike, resolve_expansion
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks

ROUTED = {"actions": True, "episode_ids": True}


class _Container(TransformerMixin):  # type: ignore[misc]
    """scikit-learn wraps any ``transform`` so that it returns what ``set_output`` asked for."""

    def transform(self: Any, X: Any, features: Array) -> Any:
        return features


# That wrapping takes one table only, so `Extractor` leaves it off and applies it by episode.
class Extractor(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    ABC,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """White features of a time series, ordered by a criterion.

    Wherever a method takes ``X``, it is one series of shape (T, d) or a list of such episodes.
    ``actions`` matches it row for row: row t is the action taken at t. ``episode_ids`` labels each
    row of one array with its episode. ``y`` is ignored. DataFrames of actions are matched by their
    columns' names.
    """

    __metadata_request__fit: ClassVar = ROUTED
    __metadata_request__partial_fit: ClassVar = ROUTED
    # Pipeline.score routes sample_weight even when it is None. Real weights are refused.
    __metadata_request__score: ClassVar = ROUTED | {"sample_weight": None}

    expansion: ExpansionLike
    _progress: IncrementalFit
    _n_actions: int

    @abstractmethod
    def _criterion(self) -> Criterion:
        """Check the parameters and return them as a criterion."""

    def fit(self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None) -> Self:
        """Fit to the episodes. Those too short for one prediction are skipped."""
        progress = IncrementalFit(self._criterion(), resolve_expansion(self.expansion))
        for name in ("_progress", "_solution"):
            self.__dict__.pop(name, None)
        series, _ = read_series(self, X, actions, episode_ids, reset=True)
        if progress.needs_all_rows(self.n_features_in_):
            self._solution = solve_at_once(progress.criterion, progress.expansion, series)
        else:
            progress = progress.add(series)
            self._solution = progress.solve()
        self._progress, self._n_actions = progress, series.n_actions
        return self

    def partial_fit(
        self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None
    ) -> Self:
        """Add whole episodes; the result is that of `fit` on all of them.

        Memory does not grow with the data. The features are solved for when next they are used,
        so the first episodes may be too few by themselves.
        """
        progress = IncrementalFit(self._criterion(), resolve_expansion(self.expansion))
        started = self.__sklearn_is_fitted__()
        series, _ = read_series(self, X, actions, episode_ids, reset=not started)
        if reason := progress.needs_all_rows(self.n_features_in_):
            raise ValueError(
                f"partial_fit keeps no rows, but {reason} needs them all. Call fit with a list "
                "of the episodes instead."
            )
        if started:
            before = self._progress
            if (before.criterion, before.expansion) != (progress.criterion, progress.expansion):
                raise ValueError(
                    "The parameters have changed since the earlier episodes were added. Set them "
                    "back, or start again with fit."
                )
            self._check_actions(series)
            progress = before
        self._progress, self._n_actions = progress.add(series), series.n_actions
        self.__dict__.pop("_solution", None)
        return self

    def transform(self, X: Any) -> Any:
        """Return the features, of shape (T, r), or a list of them for a list of episodes."""
        stages = self.stages_
        series, restore = read_series(self, X)
        features = restore([apply_in_chunks(stages, episode) for episode in series.episodes])
        if not holds_episodes(X):
            return _Container.transform(self, X, features)
        tables = list(map(partial(_Container.transform, self), X, features))
        return features if isinstance(tables[0], np.ndarray) else tables

    def fit_transform(self, X: Any, y: Any = None, **keywords: Any) -> Any:
        """Fit, with the keywords of `fit`, and return the features of ``X``."""
        return self.fit(X, y, **keywords).transform(X)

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
            return self._progress.solve()
        except ValueError as error:
            raise NotFittedError(f"partial_fit has not seen enough yet. {error}") from error

    def __sklearn_is_fitted__(self) -> bool:
        return "_progress" in vars(self)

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
