"""Box actions in standard units, in which 0 is exploration's mean action."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from pfa_gym import Episodes
from pfa_gym.analysis.linalg import Array
from pfa_gym.data.spaces import AnyArray


def require_box(space: Space[Any], controller: str) -> spaces.Box:
    """Return the action space if it is continuous, and refuse any other."""
    if not (isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)):
        raise ValueError(
            f"{controller} needs continuous actions, a Box of floats, and this env's are {space}. "
            "For discrete actions, train an agent such as PPO on a PFAObservationWrapper."
        )
    return space


@dataclass(frozen=True, eq=False)
class ActionUnits:
    """The mean and the standard deviation of each action channel during exploration."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, episodes: Episodes) -> Self:
        """Measure the episodes' actions."""
        actions = np.concatenate(episodes.actions, dtype=float)
        return cls(actions.mean(axis=0), np.where(np.ptp(actions, axis=0), actions.std(axis=0), 1))

    def standard(self, actions: AnyArray) -> Array:
        """Convert flat actions to standard units."""
        return np.asarray((actions - self.mean) / self.scale)

    def within(self, space: spaces.Box, standard: Array) -> AnyArray:
        """Convert from standard units to the nearest flat actions of the space."""
        actions = np.clip(standard * self.scale + self.mean, space.low.ravel(), space.high.ravel())
        return np.asarray(actions, space.dtype)
