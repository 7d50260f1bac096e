"""The best linear response to the filter's state (LQR)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from pfa_agents.control.costs import fit_bowl
from pfa_agents.control.explored import Explored, with_ones
from pfa_agents.control.policy import State
from pfa_gym.analysis.linalg import Array, Mask, inverse_root, regress
from pfa_gym.data.transitions import explained, unexplained
from pfa_gym.dynamics import held_out_errors, ridge

_RESPONSE_STEPS, _MOST_STEERED = 12, 16
_LEAST_RESPONSE = 0.05
"""A direction is steered if recent actions explain this share of its change on held-out steps.

Fainter ones are too poorly known: one of 0.02 has steered the lane's car off the road."""
_RANK_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Regulator:
    """Responds linearly to the state, so as to reach the bottom of a quadratic cost.

    Attributes
    ----------
    gain : ndarray of shape (n_states + 1, n_actions)
    action_range : ndarray of shape (2, n_actions)
    explained : float
        The share of the cost's variance that the quadratic explains on held-out steps.
    """

    gain: Array
    action_range: Array
    explained: float

    @classmethod
    def fit(cls, steps: Explored, horizon: int, action_range: Array, n_features: int) -> Self:
        """Fit the state's linear motion and the features' cost, and solve for the gain.

        The features are the first ``n_features`` states. The hidden ones serve only to predict.
        """
        mean, n_actions = steps.now.mean(axis=0), steps.actions.shape[1]
        white = _whitening(steps.now)
        before, after = ((each - mean) @ white for each in (steps.now, steps.after))
        motion = ridge(with_ones(steps.actions, before), after - before)
        motion[n_actions:-1] += np.eye(white.shape[1])

        to_features = regress(before.T @ before, before.T @ steps.now[:, :n_features])
        to_features = to_features @ _whitening(after @ to_features)
        parts = _by_response(steps, before, after @ to_features)
        moved, unmoved = (to_features @ part for part in parts)
        steered, others = np.hstack([after @ moved, steps.actions]), after @ unmoved
        errors, share = fit_bowl(steered, others, steps.costs, steps.split)
        unit = np.eye(len(motion))
        outcome = np.hstack([motion @ moved, unit[:, :n_actions], motion @ unmoved, unit[:, -1:]])
        gain = best_gain(np.hstack([motion, unit[:, -1:]]), outcome @ errors, horizon)
        of_states = white @ gain[:-1]
        return cls(np.vstack([of_states, gain[-1] - mean @ of_states]), action_range, share)

    def blank(self, n_envs: int) -> State:
        """Return no state: the filter holds it all."""
        return ()

    def act(self, states: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        return np.clip(with_ones(states) @ self.gain, *self.action_range), state


def _whitening(rows: Array) -> Array:
    return inverse_root(np.atleast_2d(np.cov(rows.T)), _RANK_TOLERANCE)


def _by_response(steps: Explored, before: Array, after: Array) -> list[Array]:
    """Return orthonormal directions of white ``after``: those that actions move, and the rest."""
    rows, lags = np.arange(len(after))[:, None], np.arange(_RESPONSE_STEPS)
    taken = steps.actions[rows - lags] * (steps.ages[:, None] >= lags)[..., None]
    earlier = with_ones(before[rows[:, 0] - np.minimum(steps.ages, lags[-1])])
    changes, actions = (
        unexplained(each.reshape(len(rows), -1), earlier) for each in (after, taken)
    )
    caused = explained(changes, actions)
    spread = changes.T @ changes + _RANK_TOLERANCE * len(rows) * np.eye(changes.shape[1])
    directions = eigh(caused.T @ caused, spread)[1][:, ::-1]
    responses = changes @ directions * np.sqrt(len(rows))
    gains = responses**2 - held_out_errors(actions, responses, steps.split) ** 2
    real = (gains.mean(axis=0) > _LEAST_RESPONSE) & (steps.split.interval(gains)[0] > 0)
    count = np.clip(np.count_nonzero(real), 1, _MOST_STEERED)
    # These may hold any amount of a well predicted distractor. What covaries with them does not.
    return np.hsplit(np.linalg.qr(spread @ directions).Q, [count])


def best_gain(dynamics: Array, errors: Array, horizon: int) -> Array:
    """Return the map from a state to the first action of the plan with the least squared errors.

    The arguments map rows of ``[action, state]`` to the next state and to the errors. The Riccati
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
