"""Prediction models for `GeneralPFA`: the protocol, the paper's two, and scikit-learn's."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import get_tags

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.estimators.criteria import Predictor
from pfa_gym.analysis.linalg import Array, regress


class PredictionModel(Protocol):
    """A class of predictors (the paper's 𝒢), and a way to find its best member (eq. 12)."""

    def fit(self, history: Array, targets: Array) -> Predictor:
        """Return a new function from history to targets. It is called for several widths n.

        Parameters
        ----------
        history : ndarray of shape (N, order, n + n_actions)
            Newest first. The signal is sphered; any actions follow it in each row.
        targets : ndarray of shape (N, n)
        """


@dataclass(frozen=True)
class LinearModel:
    """The default model (eq. 9): each component is linear in the past of all."""

    def fit(self, history: Array, targets: Array) -> Predictor:
        n_rows, order, width = history.shape
        # As in the paper there is no intercept, unless actions, which have a mean, take part.
        ones = np.full(n_rows, float(width > targets.shape[1]))
        design = np.column_stack([history.reshape(n_rows, -1), ones])
        weights = regress(design.T @ design, design.T @ targets)
        return Autoregression(weights[:-1].reshape(order, width, -1), weights[-1])


@dataclass(frozen=True)
class DiagonalModel:
    """Eq. 8: each component is linear in its own past alone. It fails `check_model`."""

    def fit(self, history: Array, targets: Array) -> Predictor:
        weights = np.zeros((*history.shape[1:], targets.shape[1]))
        for i, target in enumerate(targets.T):
            past = history[:, :, i]
            weights[:, i, i] = regress(past.T @ past, past.T @ target)
        return Autoregression(weights, np.zeros(targets.shape[1]))


@dataclass(frozen=True)
class RegressorModel:
    """Any scikit-learn regressor, on flattened history. It is cloned for each fit."""

    regressor: Any

    def fit(self, history: Array, targets: Array) -> Predictor:
        design = history.reshape(len(history), -1)
        together = get_tags(self.regressor).target_tags.multi_output and targets.shape[1] > 1
        parts = [targets] if together else targets.T
        return partial(_predict_all, [clone(self.regressor).fit(design, part) for part in parts])


def _predict_all(regressors: list[Any], history: Array) -> Array:
    return np.column_stack([each.predict(history.reshape(len(history), -1)) for each in regressors])


def resolve_model(model: Any) -> PredictionModel:
    """Return what a ``model`` argument stands for, or raise a `ValueError`."""
    if model is None:
        return LinearModel()
    if isinstance(model, BaseEstimator):
        if is_regressor(model):
            return RegressorModel(model)
    elif callable(getattr(model, "fit", None)) and not isinstance(model, type):
        return _Checked(model)
    raise ValueError(
        "model must be None, a scikit-learn regressor such as Ridge(), or an object whose "
        f"fit(history, targets) returns a function that predicts, not {model!r}."
    )


@dataclass(frozen=True)
class _Checked:
    model: PredictionModel

    def fit(self, history: Array, targets: Array) -> Predictor:
        predictor = self.model.fit(history, targets)
        if not callable(predictor) or np.shape(predictor(history[:3])) != targets[:3].shape:
            raise ValueError(
                f"{type(self.model).__name__}.fit must return a function from history of shape "
                f"(N, {history.shape[1]}, {history.shape[2]}) to shape (N, {targets.shape[1]})."
            )
        return predictor
