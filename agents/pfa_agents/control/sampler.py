"""Model-predictive control by trying action sequences on a cubic model of a small state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pfa_agents.control.bearing import small_states
from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.policy import State
from pfa_agents.control.regression import held_out_error, least_squares
from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.linalg import Array, Mask

_MOST_INPUTS = 6
_LONGEST_PLAN = 20
_CANDIDATES, _DRAWS, _KNOTS = 48, 16, 5
_MOST_UNEXPLAINED = 0.1
_MOST_ERROR = 0.25
"""The model's error in the next state, as a share of a linear model's."""
_JITTER = 0.02
_CUBIC = Monomials(3)


@dataclass(frozen=True, eq=False)
class Sampler:
    """Keeps a plan, and at each step takes the cheapest of some variations of it.

    Attributes
    ----------
    directions : ndarray of shape (n_features, n_states)
    weights : ndarray of shape (n_monomials + 1, n_states + 1)
        From the monomials of state and action, and a 1, to the next state and the cost.
    state_range, action_range : ndarray of shape (2, n)
        What exploration covered. A polynomial is not to be trusted beyond it.
    horizon : int
    explained : float
        The share of the cost's variance that the model explains on held-out steps.
    """

    directions: Array
    weights: Array
    state_range: Array
    action_range: Array
    horizon: int
    explained: float

    @classmethod
    def fit(
        cls, experience: Experience, moved: Array, cues: Array, costs: Array, horizon: int
    ) -> Self | None:
        """Fit the smallest state that explains the cost and moves nonlinearly, if any does."""
        actions = experience.arrivals[experience.steps]
        for directions in small_states(experience, moved, cues, _MOST_INPUTS - actions.shape[1]):
            values = experience.features @ directions
            before, after = values[experience.steps - 1], values[experience.steps]
            # Jitter teaches the model to return to the explored surface, such as cos² + sin² = 1.
            jittered = np.random.default_rng(0).normal(before, _JITTER)
            inputs = with_ones(_CUBIC(np.hstack([jittered, actions])))
            unexplained = held_out_error(inputs, costs)
            linear_error = held_out_error(with_ones(jittered, actions), after)
            nonlinear = held_out_error(inputs, after) < _MOST_ERROR * linear_error
            if nonlinear and unexplained < _MOST_UNEXPLAINED:
                return cls(
                    np.ascontiguousarray(directions),
                    np.ascontiguousarray(least_squares(inputs, np.column_stack([after, costs]))),
                    np.quantile(before, [0, 1], axis=0),
                    np.quantile(actions, [0, 1], axis=0),
                    min(horizon, _LONGEST_PLAN),
                    1 - unexplained,
                )
        return None

    def blank(self, n_envs: int) -> State:
        """Return each env's plan, and its step count."""
        return np.zeros((n_envs, self.horizon, self.action_range.shape[1])), np.zeros(n_envs, int)

    def act(self, features: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        plans, steps = np.where(starts[:, None, None], 0, state[0]), np.where(starts, 0, state[1])
        candidates = np.clip(plans[:, None] + self._variations[steps % _DRAWS], *self.action_range)
        low, high = self.state_range
        imagined = np.repeat(features @ self.directions, _CANDIDATES, axis=0)
        costs = np.zeros(len(imagined))
        for actions in candidates.reshape(len(imagined), self.horizon, -1).swapaxes(0, 1):
            inputs = np.concatenate([np.minimum(np.maximum(imagined, low), high), actions], axis=1)
            outcome = _CUBIC(inputs) @ self.weights[:-1] + self.weights[-1]
            imagined = outcome[:, :-1]
            costs += outcome[:, -1]
        best = candidates[np.arange(len(plans)), costs.reshape(-1, _CANDIDATES).argmin(axis=1)]
        return best[:, 0], (np.concatenate([best[:, 1:], best[:, -1:]], axis=1), steps + 1)

    @cached_property
    def _variations(self) -> Array:
        """Smooth random changes to a plan, from none to ones that replace it."""
        shape = _DRAWS, _CANDIDATES, _KNOTS, self.action_range.shape[1]
        knots = np.random.default_rng(0).standard_normal(shape)
        offsets = np.linspace(0, _KNOTS - 1, self.horizon)[:, None] - np.arange(_KNOTS)
        sizes = 3 * np.linspace(0, 1, _CANDIDATES) ** 2
        return np.asarray(np.maximum(1 - np.abs(offsets), 0) @ knots * sizes[:, None, None])
