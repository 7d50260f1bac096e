"""Choose the predictor's order, and turn it into the predicted changes that an agent sees."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.forecast import Forecast
from pfa_gym.analysis.linalg import Array, inverse_root
from pfa_gym.analysis.moments import LaggedMoments
from pfa_gym.fitting.rollouts import Rollout, hold_out, moments_of
from pfa_gym.fitting.settings import OUTPUT_LIMIT, FitSettings

_ORDERS = (1, 2, 3, 4, 6, 8, 12)
_TOLERATED_LOSS = 0.02
"""A shorter history wins if its held-out log error, per feature, is within this of the best."""
_MOST_COLUMNS = 600
_NOISE_REACH = 4
_LEAST_CHANGE = 1e-6


def fit_forecast(features: Sequence[Rollout], settings: FitSettings) -> tuple[Forecast, int]:
    """Fit the predictor on mean-free features (eq. 17); return its forecast and its order."""
    resting = np.concatenate([rollout.actions for rollout in features]).mean(axis=0)
    n_features = features[0].observations.shape[1]
    if not settings.predictions:
        weights = np.zeros((1, n_features + len(resting), 0))
        return Forecast(weights, np.zeros(0), resting, OUTPUT_LIMIT), 0

    order = _choose_order(features, settings) if settings.order == "auto" else settings.order
    moments = moments_of(features, max(order, _NOISE_REACH), settings.lag, settings.use_actions)
    model = Autoregression.fit(moments, order)
    current = _denoised_current(model, moments)
    changes = [_ahead(model, ahead) - current for ahead in settings.predictions]
    weights = _by_steps(np.concatenate(changes, axis=2), n_features, len(resting), settings.lag)

    raw = Forecast(weights, np.zeros(weights.shape[2]), resting, np.inf)
    outputs = np.concatenate([raw(_histories(rollout, raw)) for rollout in features])
    # A change that is only rounding error, as a constant goal's is, must not be magnified.
    spread = outputs.std(axis=0)
    gain = np.where(spread > _LEAST_CHANGE, 1 / np.maximum(spread, _LEAST_CHANGE), 0.0)
    offset = -outputs.mean(axis=0) * gain
    return replace(raw, weights=weights * gain, offset=offset, limit=OUTPUT_LIMIT), order


def _choose_order(features: Sequence[Rollout], settings: FitSettings) -> int:
    n = features[0].observations.shape[1]
    lengths = np.array([len(rollout) for rollout in features])
    orders = [
        order
        for order in _ORDERS
        if order == 1
        or (
            order * n <= _MOST_COLUMNS
            and np.maximum(lengths - order * settings.lag, 0).sum() >= lengths.sum() / 2
        )
    ]
    train, test = (
        moments_of(part, orders[-1], settings.lag, settings.use_actions)
        for part in hold_out(features)
    )
    losses = []
    for order in [order for order in orders if train.count(order) and test.count(order)]:
        errors = Autoregression.fit(train, order).residual_covariances(test)[0]
        losses.append(np.linalg.slogdet(errors + 1e-8 * np.eye(n))[1] / n)
    return orders[int(np.argmax(losses <= np.min(losses) + _TOLERATED_LOSS))] if losses else 1


def _ahead(model: Autoregression, ahead: int) -> Array:
    """Return the weights of the prediction ``ahead`` lags on. Entry j reads the row j lags ago.

    Future actions rest, so they only add a constant, which standardising takes off again.
    """
    past = next(islice(model.iterated(), ahead - 1, None))[0][ahead - 1 :]
    return np.concatenate([past, np.zeros_like(past[:1])])


def _denoised_current(model: Autoregression, moments: LaggedMoments) -> Array:
    """Return the weights of the current features less their expected sensor noise.

    A change measured from the noisy reading would mostly say that the noise will go away, and
    hide the velocity. Noise shows as a dip in how a step correlates with the one before it,
    against the trend of the two before that. The last surprise is then split as a Kalman filter
    would. Without noise these are simply the current features.
    """
    n = moments.n_signals
    weights = np.zeros((model.order + 1, *model.weights.shape[1:]))
    weights[0, :n] = np.eye(n)
    if model.order == 1 or 2 * moments.count(_NOISE_REACH) < moments.count(1):
        return weights
    window = moments.window([(j, moments.signal) for j in range(_NOISE_REACH + 1)], _NOISE_REACH)
    step, dip = (np.kron(taps, np.eye(n)) for taps in ([1, -1, 0, 0, 0], [0, -1, 3, -3, 1]))
    noise = step @ window @ dip.T
    surprises = model.residual_covariances(moments)[0]
    root = inverse_root(surprises)
    shares, axes = np.linalg.eigh(root.T @ (noise + noise.T) / 2 @ root)
    gain = root @ (axes * np.clip(shares, 0, 1)) @ axes.T @ root.T @ surprises
    weights[0, :n] -= gain
    weights[1:] = model.weights @ gain
    return weights


def _by_steps(by_lags: Array, n_features: int, n_actions: int, lag: int) -> Array:
    """Lay out weights over rows, and the actions that follow them, as `Forecast` reads history."""
    by_lags = by_lags if by_lags[-1].any() else by_lags[:-1]
    n_rows, width, n_outputs = by_lags.shape
    weights = np.zeros(((n_rows - 1) * lag + 1, n_features + n_actions, n_outputs))
    weights[::lag, :n_features] = by_lags[:, :n_features]
    if width > n_features:
        actions = by_lags[1:, n_features:].reshape(n_rows - 1, lag, n_actions, n_outputs)
        weights[:-1, n_features:] = actions[:, ::-1].reshape(len(weights) - 1, n_actions, n_outputs)
    return weights


def _histories(rollout: Rollout, forecast: Forecast) -> Array:
    rows = np.hstack([rollout.observations, np.vstack([forecast.resting_action, rollout.actions])])
    return rows[np.maximum(np.arange(len(rows))[:, None] - np.arange(forecast.depth), 0)]
