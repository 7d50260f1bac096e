"""The filter and the predictions as ONNX operators. Each function follows a ``step`` method."""

import numpy as np

from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.dynamics import Dynamics, Forecast
from pfa_gym.dynamics.dynamics import GLITCH, LONGEST_HOLD, MEMORY, TOLERATED
from pfa_gym.model.export.graph import Value, joined
from pfa_gym.model.export.stages import translate


def forecast_step(
    forecast: Forecast, memory: Value, actions: Value | None, readings: Value
) -> tuple[Value, Value]:
    """Return the outputs and the new memory. ``actions`` is None if they have no effect."""
    depth, width, n_predictions = forecast.weights.shape
    begun, resting = memory.columns(0, 1) > 0, readings.filled(forecast.resting_action)
    newest = joined([readings, begun.choose(actions, resting) if actions else resting])
    moved_on = joined([newest, memory.columns(1, 1 + (depth - 1) * width)])
    window = begun.choose(moved_on, joined([newest] * depth))
    memory = joined([readings.filled(1), window])
    if not n_predictions:
        return readings, memory
    predictions = window @ forecast.weights.reshape(-1, n_predictions) + forecast.offset
    return joined([readings, predictions.clip(-forecast.limit, forecast.limit)]), memory


def dynamics_step(
    model: Dynamics, memory: Value, actions: Value | None, readings: Value
) -> tuple[Value, Value]:
    """Return the outputs and the new memory. ``actions`` is None if they have no effect."""
    n, at_rest = model.n_features, readings.filled(np.zeros(model.action_map.shape[1]))
    places = model.parts(np.arange(model.memory_size, dtype=float)[None])
    odd_steps, surprise, last, begun, states = (memory.take(each[0]) for each in places)
    begun = begun > 0
    units = (actions - model.resting_action) @ model.action_map if actions else at_rest
    first = model.start[0] + readings @ model.start[1:]
    features = trusted = readings
    if (noisy := model.noise_scale > 0).any():
        gaps = readings - _terms(model, states, units) @ model.expectation
        innovations = gaps - _whole_turns(model, gaps)
        noise = begun.choose(innovations @ model.noise_share, readings - first.columns(0, n))
        surprise = begun.choose(surprise, 1)
        squares = (noise * model.noise_scale) * (noise * model.noise_scale)
        glitch = (squares > GLITCH * surprise.at_least(1)).any()
        changed = (~(abs(readings - last).take(np.flatnonzero(noisy)) < 1e-9)).any()
        skipped = begun & (
            (~changed & (odd_steps < LONGEST_HOLD)) | (changed & glitch & (odd_steps < 1))
        )
        odd_steps = (odd_steps + 1) * (begun & (~changed | glitch))
        trusted = readings - innovations * noisy * skipped
        surprise = skipped.choose(surprise, MEMORY * surprise + (1 - MEMORY) * squares)
        if model.filters:
            features = trusted - noise * ~skipped / (surprise - TOLERATED).at_least(1)
            features = features.clip(-SOFT_LIMIT.limit, SOFT_LIMIT.limit)

    smoothed = states.columns(0, n)
    smoothed = smoothed + _whole_turns(model, trusted - smoothed)
    inputs = joined([smoothed, states.columns(n), units, trusted])
    states = begun.choose(model.update[0] + inputs @ model.update[1:], first)
    memory = joined([odd_steps, surprise, readings, readings.filled(1), states])
    if not model.n_predictions:
        return features, memory
    predictions = _terms(model, states, at_rest) @ model.readout
    return joined([features, translate(SOFT_LIMIT, predictions, model.n_predictions)]), memory


def _terms(model: Dynamics, states: Value, units: Value) -> Value:
    values, width = joined([states, units]), model.explored.shape[1]
    factors = joined([states.columns(0, width - model.action_map.shape[1]), units])
    products = translate(Monomials(model.degree), factors.clip(*model.explored), width)
    return joined([values.filled(1), values, products.columns(width)])


def _whole_turns(model: Dynamics, changes: Value) -> Value | float:
    if not (jumps := model.jumps).size:
        return 0.0
    turns: Value = (changes @ jumps.T / np.sum(jumps**2, axis=1)).apply("Round")
    return turns @ jumps
