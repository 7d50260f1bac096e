"""What the estimators with a prediction model add: errors, predictions and a score."""

from functools import partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from pfa_gym.analysis.estimators.criteria import Predictor
from pfa_gym.analysis.estimators.estimator import ROUTED, Extractor, explained
from pfa_gym.analysis.estimators.series import read_series
from pfa_gym.analysis.estimators.windows import rolled_forward, training_windows
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.parameters import check_whole
from pfa_gym.analysis.stages import apply_in_chunks


class PredictiveExtractor(Extractor):
    """Features together with the model that predicts them from their own history."""

    __metadata_request__predict: ClassVar = ROUTED

    @property
    def errors_(self) -> Array:
        """Each feature's mean squared prediction error on the training data."""
        return self._solution.values

    @property
    def predictor_(self) -> Predictor:
        """The model refitted to the features. It maps history, newest first, to the next row."""
        return self._solution.predictor

    def predict(
        self, X: Any, *, actions: Any = None, steps: int = 1, episode_ids: Any = None
    ) -> Any:
        """Return in row t the features expected at ``t + steps * lag``, given X up to row t.

        An episode's ``actions`` may run on past its end, as a plan; after that the mean action is
        assumed. The first rows, which lack history, take the first row as their past.
        """
        check_whole("steps", steps, 1, 1_000_000)
        solution = self._solution
        series, restore = read_series(self, X, actions, episode_ids, planned=True)
        self._check_actions(series)
        features = series.mapped(partial(apply_in_chunks, solution.stages))
        order, lag = solution.criterion.order, solution.criterion.lag
        ahead = rolled_forward(solution.predictor, features, order, lag, solution.mean_action)
        ends = np.cumsum([len(episode) for episode in series.episodes])
        return restore(np.split(next(islice(ahead, steps - 1, None)), ends[:-1]))

    def score(
        self, X: Any, y: Any = None, *, actions: Any = None, episode_ids: Any = None
    ) -> float:
        """Return the share of each feature's mean square that is predicted one lag ahead, averaged.

        It is 1 for perfect predictions and 0 for predicting the training mean.
        """
        criterion = self._solution.criterion
        series, _ = read_series(self, X, actions, episode_ids)
        self._check_actions(series)
        features = self._features_to_score(series)
        history, targets = training_windows(features, criterion.order, criterion.lag)
        return explained((targets - self.predictor_(history)) ** 2, targets**2)
