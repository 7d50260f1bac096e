"""Model-predictive control by trying action sequences on the nonlinear model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.stats import rankdata

from pfa_agents.control.costs import missed_share
from pfa_agents.control.explored import Explored, with_ones
from pfa_agents.control.policy import State
from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.dynamics import Dynamics, ridge

_LONGEST_PLAN = 20
_CANDIDATES, _DRAWS, _KNOTS = 48, 16, 5
"""Files do not hold these, so stored controllers depend on them."""
_MOST_CUBED = 10
_JITTER = 0.02
_MOST_UNEXPLAINED = 0.1


@dataclass(frozen=True, eq=False)
class Sampler:
    """Keeps a plan, and at each step takes the cheapest of some variations of it.

    Attributes
    ----------
    weights : ndarray of shape (n_terms + 1, n_states + 1)
        From `_terms` and a 1 to the next state and the cost.
    state_range, action_range : ndarray of shape (2, n)
        What exploration covered. A polynomial is not to be trusted beyond it.
    horizon : int
    degree, n_multiplied : int
        Those of the polynomial, and how many of the first states enter its products.
    explained : float
        The share of the cost's variance that the model explains on held-out steps.
    """

    weights: Array
    state_range: Array
    action_range: Array
    horizon: int
    explained: float
    degree: int
    n_multiplied: int

    @classmethod
    def fit(cls, steps: Explored, horizon: int, dynamics: Dynamics) -> Self | None:
        """Join the model's step and the cost in one polynomial, if that explains the cost."""
        n_multiplied = dynamics.explored.shape[1] - dynamics.action_map.shape[1]
        # A quadratic is too coarse for a pendulum's cost, even where it will do for the motion.
        degree = 3 if n_multiplied + steps.actions.shape[1] <= _MOST_CUBED else dynamics.degree
        # Jitter teaches the model to return to the explored surface, such as cos² + sin² = 1.
        jittered = np.random.default_rng(0).normal(steps.now, _JITTER)
        terms = with_ones(_terms(jittered, steps.actions, degree, n_multiplied))
        missed = missed_share(terms, steps.costs, steps.split)
        if missed > _MOST_UNEXPLAINED:
            return None
        # The cheapest steps are rare in exploration, and are where the controller will be.
        emphasis = 1 / np.sqrt(rankdata(steps.costs)[:, None] / len(terms) + 0.05)
        weights = ridge(emphasis * terms, emphasis * np.column_stack([steps.expected, steps.costs]))
        return cls(
            np.ascontiguousarray(weights),
            np.quantile(steps.now, [0, 1], axis=0),
            np.quantile(steps.actions, [0, 1], axis=0),
            min(horizon, _LONGEST_PLAN),
            1 - missed,
            degree,
            n_multiplied,
        )

    def blank(self, n_envs: int) -> State:
        """Return each env's plan, and its step count."""
        return np.zeros((n_envs, self.horizon, self.action_range.shape[1])), np.zeros(n_envs, int)

    def act(self, states: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        plans, steps = np.where(starts[:, None, None], 0, state[0]), np.where(starts, 0, state[1])
        candidates = np.clip(plans[:, None] + self._variations[steps % _DRAWS], *self.action_range)
        low, high = self.state_range
        imagined = np.repeat(states, _CANDIDATES, axis=0)
        costs = np.zeros(len(imagined))
        for actions in candidates.reshape(len(imagined), self.horizon, -1).swapaxes(0, 1):
            within = np.minimum(np.maximum(imagined, low), high)
            terms = _terms(within, actions, self.degree, self.n_multiplied)
            outcome = terms @ self.weights[:-1] + self.weights[-1]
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


def _terms(states: Array, actions: Array, degree: int, n_multiplied: int) -> Array:
    factors = np.concatenate([states[:, :n_multiplied], actions], axis=1)
    return np.concatenate([Monomials(degree)(factors), states[:, n_multiplied:]], axis=1)
