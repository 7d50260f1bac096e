"""Model-predictive control by trying action sequences on a cubic model of a few features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.policy import State
from pfa_agents.control.regression import held_out_error, least_squares
from pfa_gym.analysis.bases import Monomials
from pfa_gym.analysis.linalg import Array, Mask

_MOST_INPUTS = 6
_LONGEST_PLAN = 20
_CANDIDATES, _DRAWS, _KNOTS = 48, 16, 5
_LEAST_GAIN = 0.8
"""The share that the model must explain of the cost that a bowl leaves unexplained."""
_GOOD_BOWL = 0.9
_MOST_MOTION_ERROR = 0.25
_JITTER = 0.02
_CUBIC = Monomials(3)


@dataclass(frozen=True, eq=False)
class Sampler:
    """Keeps a plan, and at each step takes the cheapest of some variations of it.

    Attributes
    ----------
    weights : ndarray of shape (n_monomials + 1, n_leading + 1)
        From the monomials of the leading features and the action, and a 1, to those features'
        next values and the cost.
    feature_range, action_range : ndarray of shape (2, n)
        What exploration covered. A polynomial is not to be trusted beyond it.
    horizon : int
    explained : float
        The share of the cost's variance that the model explains on held-out steps.
    """

    weights: Array
    feature_range: Array
    action_range: Array
    horizon: int
    explained: float

    @classmethod
    def fit(cls, experience: Experience, costs: Array, horizon: int, rival: float) -> Self | None:
        """Fit the fewest leading features that do far better than a bowl that explains `rival`."""
        actions = experience.arrivals[experience.steps]
        most = min(_MOST_INPUTS - actions.shape[1], experience.features.shape[1])
        for width in range(1, most + 1) if rival < _GOOD_BOWL else ():
            before, after = (experience.features[experience.steps - lag, :width] for lag in (1, 0))
            # Jitter teaches the model to return to the explored surface, such as cos² + sin² = 1.
            jittered = np.random.default_rng(0).normal(before, _JITTER)
            inputs = with_ones(_CUBIC(np.hstack([jittered, actions])))
            unexplained = held_out_error(inputs, costs)
            predicts = held_out_error(inputs, after) < _MOST_MOTION_ERROR * np.var(after - before)
            if predicts and unexplained < (1 - _LEAST_GAIN) * (1 - rival):
                return cls(
                    least_squares(inputs, np.column_stack([after, costs])),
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
        low, high = self.feature_range
        imagined = np.repeat(features[:, : len(low)], _CANDIDATES, axis=0)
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
