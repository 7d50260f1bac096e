"""Descending a distance, with a detour when that makes no headway."""

import numpy as np

from pfa_agents.control.policy import State
from pfa_gym.analysis.linalg import Array, Mask

_FULL = np.sqrt(3)
"""The bound of uniformly drawn actions, in their standard deviations."""
_PATIENCE = 6
"""Steps between two checks for headway."""
_DETOUR, _LONGEST_DETOUR = 3, 15
_TINY = 1e-300


def blank_state(n_envs: int, n_coordinates: int) -> State:
    """Return each env's closest checkpoint, its steps left to the next check, and its setbacks."""
    return np.zeros((n_envs, n_coordinates)), np.zeros(n_envs, int), np.zeros(n_envs, int)


def steer(
    here: Array, goal: Array, effects: Array, state: State, starts: Mask
) -> tuple[Array, State]:
    """Return actions in standard units, and the new state.

    Parameters
    ----------
    here, goal : ndarray of shape (n_envs, n_coordinates)
    effects : ndarray of shape (n_envs, n_actions, n_coordinates)
    state : what `blank_state` or the last call returned
    starts : ndarray of shape (n_envs,)
    """
    gap = goal - here
    distance = np.linalg.norm(gap, axis=1)
    actions = _at_full_speed(np.einsum("nak,nk->na", effects, gap))
    stride = np.linalg.norm(np.einsum("na,nak->nk", actions, effects), axis=1)
    actions *= (distance / np.maximum(stride, distance + _TINY))[:, None]

    checkpoint, countdown, setbacks = state
    due = starts | (countdown == 0)
    closer = distance < np.linalg.norm(goal - checkpoint, axis=1)
    advanced = starts | (due & (closer | (distance <= stride)))
    checkpoint = np.where(advanced[:, None], here, checkpoint)
    setbacks = np.where(advanced, 0, setbacks + due)
    countdown = np.where(
        due, _PATIENCE + np.minimum(_DETOUR * setbacks, _LONGEST_DETOUR), countdown
    )
    for env in np.flatnonzero(countdown > _PATIENCE):
        # Each setback in a row tries another direction, and holds it for longer.
        heading = np.random.default_rng(setbacks[env]).standard_normal((1, actions.shape[1]))
        actions[env] = _at_full_speed(heading)[0]
    return actions, (checkpoint, countdown - 1, setbacks)


def _at_full_speed(directions: Array) -> Array:
    return np.asarray(_FULL * directions / (np.abs(directions).max(axis=1, keepdims=True) + _TINY))
