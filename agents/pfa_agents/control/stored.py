"""The planners in files from before the state-space model, which read unfiltered features."""

import sys
from dataclasses import dataclass

import numpy as np

from pfa_agents.control.explored import with_ones
from pfa_agents.control.policy import State
from pfa_agents.control.sampler import Sampler
from pfa_gym.analysis.linalg import Array, Mask


@dataclass(frozen=True, eq=False)
class WindowRegulator:
    """Maps a window of features and actions to a state, and responds to that linearly.

    Attributes
    ----------
    state_filter : ndarray of shape (memory, n_features + n_actions, n_states)
    gain, action_range, explained
        As in `Regulator`.
    """

    state_filter: Array
    gain: Array
    action_range: Array
    explained: float

    def blank(self, n_envs: int) -> State:
        """Return each env's window, newest row first, and its last action."""
        memory, width, _ = self.state_filter.shape
        return np.zeros((n_envs, memory, width)), np.zeros((n_envs, self.gain.shape[1]))

    def act(self, features: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        window, last_actions = state
        newest = np.hstack([features, np.where(starts[:, None], 0, last_actions)])[:, None]
        window = np.concatenate([newest, window[:, :-1]], axis=1)
        window[starts] = newest[starts]
        filtered = np.tensordot(window, self.state_filter, 2)
        actions = np.clip(with_ones(filtered) @ self.gain, *self.action_range)
        return actions, (window, actions)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectedSampler(Sampler):
    """A cubic `Sampler` whose state is ``features @ directions``."""

    directions: Array
    degree: int = 3
    n_multiplied: int = sys.maxsize

    def act(self, states: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units, and the new state."""
        return super().act(states @ self.directions, state, starts)
