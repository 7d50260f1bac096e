"""Predicted changes, and which of them tell an agent what the features do not."""

from dataclasses import replace

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.dynamics.hidden import Hidden
from pfa_gym.dynamics.history import History, ridge
from pfa_gym.dynamics.identification import Filtered
from pfa_gym.dynamics.state_space import StateSpace

_HIDDEN, _MOSTLY_HIDDEN = 0.6, 0.14
"""A feature gets a rate if the hidden state explains more than the first share of its change, and
all do if the median share is above the second. Nonlinear motion alone gives MuJoCo's robots up to
0.6 for one feature, and Hopper a median of 0.3. Spare rates cost less than missing ones."""
_LEAST_CHANGE = 1e-5
"""A change that is only rounding error, as a constant goal's is, must not be magnified."""
_SAMPLE = 3000
_SELDOM = 0.02
"""A feature that changes in fewer of the steps, as a goal does, has no rate."""
_LEAST_STEP = 1 / 64
"""Last changes are divided by their usual size, but by at least this times their number.
Exploration can understate that size: a trained racing car's changes were eight times as large."""


def hidden_rates(history: History, features: Array, hidden: Hidden) -> Mask:
    """Mark the features whose change owes much to the hidden state, as a lone position's does."""
    steps, n = history.steps, features.shape[1]
    if not len(hidden):
        return np.zeros(n, bool)
    rows = steps.with_history & (history.remaining > 0)
    noise = steps.now - features
    changes = (history.changes + noise - history.shifted(noise, 1))[rows]
    inputs = np.hstack([hidden.estimates, steps.ones, features, steps.actions])[rows]
    weights = ridge(inputs, changes)
    owed = inputs[:, : len(hidden)] @ weights[: len(hidden)]
    acted = steps.actions[rows] @ weights[len(hidden) + 1 + n :]
    share = owed.var(axis=0) / ((changes - acted).var(axis=0) + history.negligible)
    moving = history.changes.any(axis=0)
    if np.median(share[moving]) > _MOSTLY_HIDDEN:
        return np.asarray(moving)
    return np.asarray(share > _HIDDEN)


def hidden_states(model: StateSpace, count: int) -> Array:
    """Return the readout of the first hidden states themselves, which have about unit variance."""
    return np.eye(len(model.expectation), count, -1 - model.n_features)


def standardised_changes(fit: Filtered, history: History, ahead: int, columns: Mask) -> Array:
    """Return the readout of some features' change over so many steps, with actions at rest.

    A predicted feature is nearly the present one, and a policy could not use the difference.
    """
    model, steps = fit.model, history.steps
    rows = np.flatnonzero(steps.with_history)[:: max(len(steps) // _SAMPLE, 1)]
    features = steps.now[rows] - history.shifted(fit.errors, -1)[rows] @ model.noise_share
    states, at_rest = fit.states[rows], np.zeros_like(steps.actions[rows])
    terms = model.terms(states, at_rest)
    for _ in range(ahead - 1):
        states = SOFT_LIMIT(model.predict(states, at_rest))
    changes = (model.terms(states, at_rest) @ model.expectation - features)[:, columns]
    readout = ridge(terms, changes)
    changes = terms @ readout
    readout[0] -= changes.mean(axis=0)
    spread = changes.std(axis=0)
    return np.asarray(readout * (spread > _LEAST_CHANGE) / np.maximum(spread, _LEAST_CHANGE))


def spoilt_by_jumps(fit: Filtered, history: History) -> bool:
    """Return whether the model misses a feature's usual step, which the step before foretells."""
    rows, changes = history.steps.ages > 0, history.changes
    if not rows.any():
        return False
    missed, size, bend = (
        np.median(np.abs(each[rows]), axis=0)
        for each in (fit.errors, changes, changes - history.shifted(changes, -1))
    )
    return bool(np.any((size > _LEAST_CHANGE) & (missed > np.maximum(size / 2, 2 * bend))))


def with_last_changes(fit: Filtered, history: History) -> tuple[StateSpace, Array, Mask]:
    """Return the model with the features' last change in its state, its readout, and the features.

    From a value that jumps now and then, as a part does that leaves a camera's view, least squares
    learns that it falls back to its mean, and not how fast it moves.
    """
    model, n, m = fit.model, fit.model.n_features, fit.model.n_states
    sizes = np.abs(fit.states - history.steps.earlier(fit.states))[:, :n]
    moves = sizes > _LEAST_CHANGE
    columns = moves.mean(axis=0) > _SELDOM
    usual = np.nanquantile(np.where(moves, sizes, np.nan)[:, columns], 0.8, axis=0)
    usual = np.maximum(usual, _LEAST_STEP * len(usual))
    changes = (model.update - np.eye(len(model.update), m, -1))[:, :n][:, columns] / usual
    added = np.full(len(usual), 1 + m)
    model = replace(
        model,
        start=np.pad(model.start, [(0, 0), (0, len(usual))]),
        update=np.insert(np.hstack([model.update, changes]), added, 0, axis=0),
        expectation=np.insert(model.expectation, added, 0, axis=0),
    )
    return model, np.eye(len(model.expectation), len(usual), -1 - m), columns
