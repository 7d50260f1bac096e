"""What an agent gets from the state-space model at each step: clean features and predictions."""

from dataclasses import dataclass
from math import comb

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.dynamics.state_space import StateSpace

MEMORY = 0.85
"""How much of the running surprise is left after a step."""
TOLERATED = 0.5
"""Running surprise may exceed its usual 1 by this before the readings are trusted more."""
GLITCH = 8.0**2
"""One step's surprise, over the running one, beyond which a reading is passed over once."""
LONGEST_HOLD = 8
"""The most steps in a row for which a repeated reading is passed over."""


@dataclass(frozen=True, eq=False)
class Dynamics(StateSpace):
    """A state-space model that keeps watch on its own errors.

    The filter takes its estimate of the noise off each reading. *Surprise* is the square of that
    estimate, over its mean in exploration. Where the running surprise is high the model is wrong,
    and the output moves back to the reading by as much as minimises its error.

    Attributes
    ----------
    resting_action : ndarray of shape (n_actions,)
        The mean exploration action.
    action_map : ndarray of shape (n_actions, k)
        From a flat action less that mean to the model's units.
    noise_scale : ndarray of shape (n,)
        One over the usual size of the estimated noise, and 0 for a clean feature.
    filters : bool
        Whether the features come out filtered, or as they were read.
    readout : ndarray of shape (n_terms, n_predictions)
        From the terms of a state at rest to standardised predicted changes.
    """

    resting_action: Array
    action_map: Array
    noise_scale: Array
    filters: bool
    readout: Array

    @property
    def n_predictions(self) -> int:
        """The number of outputs after the features."""
        return int(self.readout.shape[1])

    @property
    def memory_size(self) -> int:
        """The width of what `step` remembers. See `parts`."""
        return 2 + self.n_states + 2 * self.n_features

    def parts(self, memory: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Return views: odd steps in a row, running surprise, last reading, 1 once begun, state."""
        n = self.n_features
        surprise, last, rest = memory[:, 1 : 1 + n], memory[:, 1 + n : 1 + 2 * n], 1 + 2 * n
        return memory[:, :1], surprise, last, memory[:, rest : rest + 1], memory[:, rest + 1 :]

    @property
    def uses_actions(self) -> bool:
        """Whether the outputs depend on actions."""
        return bool(self.action_map.size)

    def shapes(self, n_features: int, n_actions: int) -> dict[str, tuple[int, ...]]:
        """Return the shape that each array must have."""
        n, m, k = n_features, max(self.n_states, n_features), self.action_map.shape[1]
        n_factors = min(max(self.explored.shape[1], n + k), m + k)
        n_terms = m + k - n_factors + comb(n_factors + self.degree, self.degree)
        return {
            "start": (1 + n, m),
            "update": (1 + m + k + n, m),
            "jumps": (len(self.jumps), n),
            "explored": (2, n_factors),
            "expectation": (n_terms, n),
            "noise_share": (n, n),
            "resting_action": (n_actions,),
            "action_map": (n_actions, k),
            "noise_scale": (n,),
            "readout": (n_terms, self.n_predictions),
        }

    def units(self, actions: Array) -> Array:
        """Convert flat actions to the model's units."""
        return (actions - self.resting_action) @ self.action_map

    def step(self, memory: Array, actions: Array, readings: Array) -> tuple[Array, Array]:
        """Return the outputs for readings that followed flat actions, and the new memory.

        A row of zeros in ``memory`` begins an episode, and its action has no effect.
        """
        odd_steps, surprise, last, begun, states = self.parts(memory)
        actions, first, features = self.units(actions), self.first(readings), readings
        trusted = readings
        if (noisy := self.noise_scale > 0).any():
            innovations = self.innovations(states, actions, readings)
            at_start = readings - first[:, : self.n_features]
            noise = np.where(begun, innovations @ self.noise_share, at_start)
            surprise = np.where(begun, surprise, 1.0)
            squares = (noise * self.noise_scale) ** 2
            glitch = np.any(squares > GLITCH * np.maximum(surprise, 1), axis=1, keepdims=True)
            held = np.all(np.abs(readings - last)[:, noisy] < 1e-9, axis=1, keepdims=True)
            skipped = np.where(held, odd_steps < LONGEST_HOLD, glitch & (odd_steps < 1)) * begun
            odd_steps = (odd_steps + 1) * (held | glitch) * begun
            trusted = readings - innovations * noisy * skipped
            surprise = np.where(skipped, surprise, MEMORY * surprise + (1 - MEMORY) * squares)
            if self.filters:
                features = trusted - (1 - skipped) * noise / np.maximum(surprise - TOLERATED, 1)
                features = np.minimum(np.maximum(features, -SOFT_LIMIT.limit), SOFT_LIMIT.limit)

        states = np.where(begun, self.advance(states, actions, trusted), first)
        predictions = SOFT_LIMIT(self.terms(states, np.zeros_like(actions)) @ self.readout)
        memory = np.concatenate([odd_steps, surprise, readings, np.ones_like(begun), states], 1)
        return np.concatenate([features, predictions], axis=1), memory
