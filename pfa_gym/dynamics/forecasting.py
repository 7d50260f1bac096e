"""Choose the predictor's order, and turn it into the predicted changes that an agent sees."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.linalg import schur

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import differences
from pfa_gym.data.layout import OUTPUT_LIMIT
from pfa_gym.data.rollouts import Rollout, hold_out, moments_of
from pfa_gym.data.transitions import Transitions
from pfa_gym.dynamics.forecast import Forecast
from pfa_gym.dynamics.trends import SLOPE, follow_trends
from pfa_gym.model.settings import FitSettings

_MOST_ORDER = 4
"""Longer histories predict exploration better still, but lean harder on a linear model that no
longer holds where a trained agent goes, such as at a pendulum's top."""
_TOLERATED_LOSS = 0.02
"""A shorter history wins if its held-out log error, per feature, is within this of the best."""
_NEGLIGIBLE = 0.01
"""Errors below this share of a step's variance are not worth a longer history."""
_MOST_COLUMNS = 600
_TREND_STEPS = 5000
"""About so many steps are enough to choose trends by."""
_LEAST_CHANGE = 1e-6
_GROWTH_NEEDED = 1.5
"""Growth stays in a model if some feature's error would rise by this factor without it."""


def fit_forecast(
    features: Sequence[Rollout], settings: FitSettings
) -> tuple[Forecast, dict[str, Any]]:
    """Fit the predictor on mean-free features (eq. 17); return its forecast and its choices."""
    resting = np.concatenate([rollout.actions for rollout in features]).mean(axis=0)
    n_features = features[0].observations.shape[1]
    if not settings.predictions:
        weights = np.zeros((1, n_features + len(resting), 0))
        return Forecast(weights, np.zeros(0), resting, OUTPUT_LIMIT), {"order": 0, "trends": []}

    order = _choose_order(features, settings) if settings.order == "auto" else settings.order
    moments = moments_of(features, order, settings.lag, settings.use_actions)
    model = _without_false_growth(Autoregression.fit(moments, order), moments)
    changes = [_change(model, ahead, resting, settings.lag) for ahead in settings.predictions]
    weights = np.concatenate(changes, axis=2)
    if trends := _trending(features, settings, order):
        outputs = settings.predictions.index(1) * n_features + np.array(trends)
        weights = np.pad(weights, [(0, len(SLOPE) - len(weights)), (0, 0), (0, 0)])
        weights[:, :, outputs] = 0.0
        weights[:, trends, outputs] = SLOPE[:, None]

    raw = Forecast(weights, np.zeros(weights.shape[2]), resting, np.inf)
    outputs = np.concatenate([raw(_histories(rollout, raw)) for rollout in features])
    # A change that is only rounding error, as a constant goal's is, must not be magnified.
    spread = outputs.std(axis=0)
    gain = np.where(spread > _LEAST_CHANGE, 1 / np.maximum(spread, _LEAST_CHANGE), 0.0)
    offset = -outputs.mean(axis=0) * gain
    forecast = replace(raw, weights=weights * gain, offset=offset, limit=OUTPUT_LIMIT)
    return forecast, {"order": order, "trends": trends}


def _choose_order(features: Sequence[Rollout], settings: FitSettings) -> int:
    n = features[0].observations.shape[1]
    longest = _longest_history(features, min(_MOST_ORDER, _MOST_COLUMNS // n), settings.lag)
    train, test = (
        moments_of(part, longest, settings.lag, settings.use_actions) for part in hold_out(features)
    )
    orders = [order for order in range(1, longest + 1) if train.count(order) and test.count(order)]
    if not orders:
        return 1
    errors = [Autoregression.fit(train, order).residual_covariances(test)[0] for order in orders]
    floor = _NEGLIGIBLE * np.diag(np.diag(differences(train))) + 1e-8 * np.eye(n)
    losses = np.linalg.slogdet(np.array(errors) + floor)[1] / n
    return orders[int(np.argmax(losses <= losses.min() + _TOLERATED_LOSS))]


def _longest_history(features: Sequence[Rollout], most: int, lag: int) -> int:
    """Return how many rows, from 1 to ``most``, at least half of the steps have behind them."""
    lengths = np.array([len(rollout) for rollout in features])
    having = np.maximum(lengths - lag * np.arange(2, most + 1)[:, None], 0).sum(axis=1)
    return 1 + int(np.count_nonzero(having >= lengths.sum() / 2))


def _without_false_growth(model: Autoregression, moments: LaggedMoments) -> Autoregression:
    """Stop a level from predicting its own growth, unless the predictions depend on that.

    Where episodes start at rest and sensors are noisy, least squares reads a speed off the
    distance from the start. A trained agent goes much further, and its predicted changes would
    then show nothing but that distance.
    """
    if model.order == 1:
        return model
    n = moments.n_signals
    form, axes, growing = schur(model.weights[:, :n].sum(axis=0) - np.eye(n), sort="rhp")
    if not growing:
        return model
    weights, axes = model.weights.copy(), axes[:, :growing]
    weights[:, :n] -= axes @ form[:growing, :growing] @ axes.T / model.order
    steady = replace(model, weights=weights)
    before, after = (np.diag(each.residual_covariances(moments)[0]) for each in (model, steady))
    return steady if np.all(after <= _GROWTH_NEEDED * before) else model


def _change(model: Autoregression, ahead: int, resting: Array, lag: int) -> Array:
    """Lay out the weights of the change ``ahead`` lags on, over steps as `Forecast` reads them.

    Future actions rest, so they only add a constant, which standardising takes off again.
    """
    n = len(model.intercept)
    past = next(islice(model.iterated(), ahead - 1, None))[0][ahead - 1 :]
    weights = np.zeros(((model.order - 1) * lag + 1, n + len(resting), n))
    weights[::lag, :n] = past[:, :n]
    weights[0, :n] -= np.eye(n)
    if past.shape[1] > n:
        by_step = past[1:, n:].reshape(model.order - 1, lag, len(resting), n)
        weights[:-1, n:] = by_step[:, ::-1].reshape(len(weights) - 1, len(resting), n)
    return weights


def _trending(features: Sequence[Rollout], settings: FitSettings, order: int) -> list[int]:
    """Return the features whose change one step ahead is best left to their own trend."""
    free = settings.order == "auto" and settings.lag == 1 and 1 in settings.predictions
    if not free or order == 1 or _longest_history(features, len(SLOPE), 1) < len(SLOPE):
        return []
    sample = features[:: max(sum(map(len, features)) // _TREND_STEPS, 1)]
    return [int(feature) for feature in np.flatnonzero(follow_trends(Transitions.of(sample)))]


def _histories(rollout: Rollout, forecast: Forecast) -> Array:
    rows = np.hstack([rollout.observations, np.vstack([forecast.resting_action, rollout.actions])])
    steps = np.maximum(np.arange(len(rows))[:, None] - np.arange(forecast.depth), 0)
    return np.asarray(rows[steps])
