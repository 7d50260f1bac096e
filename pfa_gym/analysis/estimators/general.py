"""PFA with a prediction model that the user supplies (section 3.1)."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from pfa_gym.analysis.estimators.criteria import Criterion, Predictability, Predictor, Signal
from pfa_gym.analysis.estimators.models import PredictionModel, resolve_model
from pfa_gym.analysis.estimators.predictive import PredictiveExtractor
from pfa_gym.analysis.estimators.windows import rolled_forward, training_windows
from pfa_gym.analysis.expansions.families import ExpansionLike
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.solvers import least_errors


@dataclass(frozen=True)
class ModelPredictability(Predictability):
    """Eq. 35, summed over iterated predictions as in eq. 24."""

    model: PredictionModel

    @property
    def needs_all_rows(self) -> str:
        return "fitting a model of your own"

    def extract(self, white: Signal) -> tuple[Array, Array]:
        series, lag = white.rows(), self.lag
        predictor = self.model.fit(*training_windows(series, self.order, lag))
        rows = np.concatenate(series.episodes)
        behind = np.concatenate([np.arange(len(episode)) for episode in series.episodes])
        left = np.concatenate([np.arange(len(episode))[::-1] for episode in series.episodes])
        mean_action = white.moments.mean_action[: series.n_actions]
        predictions = rolled_forward(predictor, series, self.order, lag, mean_action)
        terms = []
        for ahead, predicted in enumerate(islice(predictions, self.horizon + 1), start=1):
            whole = np.flatnonzero((behind >= (self.order - 1) * lag) & (left >= ahead * lag))
            if len(whole) == 0:
                break
            residuals = rows[whole + ahead * lag] - predicted[whole]
            terms.append(residuals.T @ residuals / len(whole))
        if not np.isfinite(terms).all():
            raise ValueError(
                "The model predicted NaN or infinity. Regularise it, or lower the horizon from "
                f"{self.horizon} if its iterated predictions diverge."
            )
        return least_errors(np.mean(terms, axis=0), self.n_components)

    def predictor(self, features: Signal) -> Predictor:
        return self.model.fit(*training_windows(features.rows(), self.order, self.lag))


class GeneralPFA(PredictiveExtractor):
    """PFA with any prediction model (section 3.1).

    The model is fitted to the whole sphered signal, the directions of its least error are
    extracted, and it is fitted again to those. The paper's guarantees hold if it passes
    `check_model`. All windows are held in memory, so there is no ``partial_fit``.

    Parameters
    ----------
    model : scikit-learn regressor, PredictionModel or None
        None is `LinearModel`, which gives the features of `PFA`.
    n_components, order, horizon, lag, expansion
        As in `PFA`, without ``"auto"``.
    """

    def __init__(
        self,
        model: Any = None,
        n_components: int = 2,
        order: int = 2,
        horizon: int = 4,
        lag: int = 1,
        expansion: ExpansionLike = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.order = order
        self.horizon = horizon
        self.lag = lag
        self.expansion = expansion

    def _criterion(self) -> Criterion:
        model = resolve_model(self.model)
        return ModelPredictability(
            self.n_components, self.order, self.lag, self.horizon, False, model
        )

    @property
    def partial_fit(self) -> Any:
        """Absent, as scikit-learn expects of an estimator that cannot stream."""
        raise AttributeError("GeneralPFA needs all rows at once. Call fit with a list of episodes.")
