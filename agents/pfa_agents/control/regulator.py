"""A state filter, linear dynamics of its state, and the best linear response (LQR)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.objective import Objective
from pfa_agents.control.policy import State
from pfa_agents.control.regression import Ridge, least_squares
from pfa_gym.analysis.linalg import Array, Mask

_LONGEST_MEMORY, _WIDEST_WINDOW, _STEPS_PER_WEIGHT = 8, 600, 15
_FORESIGHT = 7
"""The state holds what predicts this many coming steps."""
_MOST_STATES = 48
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Regulator:
    """Filters a window of the recent past into a state, and responds to that linearly.

    Attributes
    ----------
    state_filter : ndarray of shape (memory, n_features + n_actions, n_states)
    gain : ndarray of shape (n_states + 1, n_actions)
    action_range : ndarray of shape (2, n_actions)
    explained : float
        That of the `Objective`.
    """

    state_filter: Array
    gain: Array
    action_range: Array
    explained: float

    @classmethod
    def fit(
        cls, experience: Experience, objective: Objective, horizon: int, action_range: Array
    ) -> Self:
        """Fit the filter and the dynamics, and solve for the gain."""
        n_features = experience.features.shape[1]
        width = n_features + experience.arrivals.shape[1]
        widest = min(len(experience.steps) // _STEPS_PER_WEIGHT, _WIDEST_WINDOW)
        memory = min(max(widest // width, 2), _LONGEST_MEMORY)
        state_filter = _fit_filter(experience, objective.errors[:n_features], memory)
        gain = best_gain(
            *_fit_dynamics(experience, state_filter, objective.errors, memory), horizon
        )
        weights = np.ascontiguousarray(state_filter.reshape(memory, width, -1))
        return cls(weights, np.ascontiguousarray(gain), action_range, objective.explained)

    def blank(self, n_envs: int) -> State:
        """Return each env's window, newest row first, and its last action."""
        memory, width, _ = self.state_filter.shape
        return np.zeros((n_envs, memory, width)), np.zeros((n_envs, self.gain.shape[1]))

    def act(self, features: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        window, arrivals = state
        newest = np.hstack([features, np.where(starts[:, None], 0, arrivals)])[:, None]
        window = np.concatenate([newest, window[:, :-1]], axis=1)
        window[starts] = newest[starts]
        filtered = np.tensordot(window, self.state_filter, 2)
        actions = np.clip(with_ones(filtered) @ self.gain, *self.action_range)
        return actions, (window, actions)


def _fit_filter(experience: Experience, outputs: Array, memory: int) -> Array:
    """Return the map from a window of the past to the state that predicts some outputs.

    The state spans the predictions of ``features @ outputs`` for each coming step. So it averages
    sensor noise away, and holds what no single observation shows, such as speeds or a wind.
    """
    before, after = experience.windows(memory, lag=1), experience.windows(memory, lag=0)
    predict = Ridge(with_ones(before, experience.arrivals[experience.steps]))
    targets = experience.features[experience.steps] @ outputs
    size = targets.var(axis=0).sum()
    predictors = []
    for _ in range(_FORESIGHT):
        weights = predict(targets)[: before.shape[1]]
        targets = after @ weights
        growth = max(np.sqrt(targets.var(axis=0).sum() / size), 1.0)  # of an unstable system
        targets /= growth
        predictors.append(weights / growth)
    joined = np.hstack(predictors)
    values, vectors = np.linalg.eigh(np.cov((before @ joined).T))
    kept = np.flatnonzero(values > _NEGLIGIBLE * values[-1])[::-1][:_MOST_STATES]
    return np.asarray(joined @ vectors[:, kept] / np.sqrt(values[kept]))


def _fit_dynamics(
    experience: Experience, state_filter: Array, errors: Array, memory: int
) -> tuple[Array, Array]:
    """Return the maps from ``[action, state, 1]`` to ``[next state, 1]`` and to the errors."""
    actions = experience.arrivals[experience.steps]
    before, after = (experience.windows(memory, lag) @ state_filter for lag in (1, 0))
    inputs = with_ones(actions, before)
    outcomes = with_ones(experience.features[experience.steps], actions) @ errors
    return least_squares(inputs, with_ones(after)), least_squares(inputs, outcomes)


def best_gain(dynamics: Array, errors: Array, horizon: int) -> Array:
    """Return the map from a state to the first action of the plan with the least squared errors.

    Both arguments map rows of ``[action, state]``, as those of `_fit_dynamics` do. The Riccati
    equation is iterated, since fitted dynamics may have modes that leave it without a fixed point.
    """
    n = len(dynamics) - dynamics.shape[1]
    to_go = np.zeros((dynamics.shape[1], 0))
    for _ in range(horizon):
        # In square-root form, the cost to go stays positive however unstable the dynamics are.
        root = np.hstack([errors, dynamics @ to_go])
        gain = -np.linalg.lstsq(root[:n].T, root[n:].T)[0].T
        to_go = np.linalg.qr((gain @ root[:n] + root[n:]).T).R.T
    return np.asarray(gain)
