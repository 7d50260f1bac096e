"""Turn estimates from a window of the past into a recursive filter, whose memory has no end."""

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.hidden import Hidden
from pfa_gym.dynamics.history import History, ridge
from pfa_gym.dynamics.noise import covariance_of, noise_share
from pfa_gym.dynamics.state_space import Recursion

_SLOWEST = 0.97
"""The most of an error that the filter may keep from one step to the next."""
_PIECE = 100
"""Long episodes are filtered in pieces side by side, each from the window's estimate."""
_PRIOR_STARTS = 2
"""So many imagined starts from anywhere are added to the real ones, which may be few."""


def fit_recursion(history: History, noise: Array, features: Array, hidden: Hidden) -> Recursion:
    """Fit the steady-state Kalman filter, given the readings without their ``noise``."""
    steps, n = history.steps, len(noise)
    known = np.hstack([steps.ones, features, hidden.estimates, steps.actions])
    moves = steps.now + history.changes - features
    expected = ridge(known, moves)
    errors = moves - known @ expected
    expected[1 : 1 + n] += np.eye(n)
    share = noise_share(noise, covariance_of(errors[steps.with_history], history))
    update = np.vstack([expected @ share, np.eye(n) - share])
    if len(hidden):
        targets = history.shifted(hidden.ahead, 1) - (steps.after - errors @ share) @ hidden.slopes
        inputs = np.hstack([known, errors, history.shifted(history.future_actions, 1)])
        rows = history.remaining >= history.foresight
        weights = ridge(inputs[rows], targets[rows])[: len(update)]
        weights[:-n] -= expected @ weights[-n:]
        update = np.hstack([update, weights])
    return Recursion(_start(history, noise, hidden), _stable(update), history.jumps)


def filtered(recursion: Recursion, history: History, estimates: Array) -> Array:
    """Return the filter's state before each step."""
    steps, places = history.steps, history.steps.ages % _PIECE
    states = estimates.copy()
    states[steps.ages == 0] = recursion.first(steps.now[steps.ages == 0])
    for place in range(1, places.max() + 1):
        rows = np.flatnonzero(places == place)
        states[rows] = recursion.advance(states[rows - 1], steps.actions[rows - 1], steps.now[rows])
    return states


def _stable(update: Array) -> Array:
    """Damp any mode in which the filter would not forget its errors."""
    loop = update[1 : 1 + update.shape[1]]
    if loop.any():
        values, vectors = np.linalg.eig(loop)
        slow = np.abs(values) > _SLOWEST
        excess = values[slow] * (1 - _SLOWEST / np.abs(values[slow]))
        loop -= ((vectors[:, slow] * excess) @ np.linalg.pinv(vectors)[slow]).real
    return update


def _start(history: History, noise: Array, hidden: Hidden) -> Array:
    """Return the map from a first reading to a state, by what episodes' starts have in common."""
    steps, n = history.steps, len(noise)
    firsts = steps.now[steps.ages == 0]
    mean = firsts.mean(axis=0)
    squares = np.sum((firsts - mean) ** 2, axis=0) + _PRIOR_STARTS * steps.now.var(axis=0)
    spread = np.maximum(squares / (len(firsts) - 1 + _PRIOR_STARTS), np.diag(noise) + 1e-12)
    share = np.diag(noise) / spread
    start = np.vstack([share * mean, np.diag(1 - share)])
    if not len(hidden):
        return start
    rows = (steps.ages == 0) & history.has_future
    known = np.hstack([steps.ones, steps.now])[rows]
    inputs = np.hstack([known, history.future_actions[rows]])
    targets = hidden.ahead[rows] - known @ start @ hidden.slopes
    return np.hstack([start, ridge(inputs, targets, _PRIOR_STARTS / len(known))[: 1 + n]])
