"""What both controllers share: Stable-Baselines3's ``predict``, and files without pickle."""

from abc import ABC, abstractmethod
from functools import reduce
from math import prod
from operator import getitem
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

from pfa_agents.control.actions import ActionUnits, require_box
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.data import storage
from pfa_gym.data.space_records import from_record, to_record
from pfa_gym.data.spaces import AnyArray, Flattener

State = tuple[AnyArray, ...]
"""What a controller remembers: arrays with one row for each env."""


class Controller(ABC):
    """A frozen policy whose memory is all in the ``state`` that `predict` takes and returns."""

    _kind: ClassVar[str]

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], units: ActionUnits
    ) -> None:
        self.observation_space = observation_space
        self.action_space = require_box(action_space, type(self).__name__)
        self._units = units
        self._flatten = Flattener(observation_space, "observation")

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[AnyArray, State]:
        """Return the action for a raw observation, or for a vector env's batch, and the new state.

        Parameters
        ----------
        observation : as the env gives it
        state : tuple of ndarrays, optional
            What the last call returned. None starts an episode in every env.
        episode_start : bool or array of bool, optional
            For each env, whether this is the first observation of an episode.
        deterministic : bool
            Has no effect: equal arguments always give equal actions.
        """
        rows, batch_shape = self._rows(observation)
        starts = np.ravel(False if episode_start is None else episode_start).astype(bool)
        if len(starts) not in (1, len(rows)):
            raise ValueError(
                f"episode_start has {len(starts)} entries and the batch {len(rows)} observations. "
                "Give one for each env."
            )
        blank = self._blank(len(rows))
        if state is None:
            state, starts = blank, np.array([True])
        elif [np.shape(part) for part in state] != [part.shape for part in blank]:
            raise ValueError(
                f"The state is not this controller's for {len(rows)} env(s). Pass back what "
                "predict returned for the same envs, or state=None to start afresh."
            )
        standard, state = self._act(rows, state, np.broadcast_to(starts, len(rows)))
        actions = self._units.within(self.action_space, standard)
        return actions.reshape(batch_shape + self.action_space.shape), state

    def save(self, path: storage.FilePath) -> None:
        """Write one file of JSON and plain arrays, atomically."""
        shared = {
            "observation_space": to_record(self.observation_space),
            "action_space": to_record(self.action_space),
            "units": vars(self._units),
        }
        with storage.replacing(path) as file:
            storage.write(file, self._kind, shared | self._content())

    @classmethod
    def load(cls, path: storage.FilePath) -> Self:
        """Read a file that `save` wrote. No code in it is run."""
        return storage.read(path, cls._kind, cls._restored)

    @classmethod
    def _restored(cls, content: dict[str, Any]) -> Self:
        """Rebuild a controller, and try one action, which fails if its parts do not match."""
        spaces = from_record(content["observation_space"]), from_record(content["action_space"])
        controller = cls._from_content(*spaces, ActionUnits(**content["units"]), content)
        rows = np.zeros((1, controller._flatten.width))
        action, _ = controller._act(rows, controller._blank(1), np.array([True]))
        if not np.isfinite(action).all():
            raise ValueError("its weights are not finite")
        return controller

    def _rows(self, observation: Any) -> tuple[Array, tuple[int, ...]]:
        """Return flat rows, and the shape of the batch, which is () for one observation."""
        part = self._flatten.parts[0]
        try:
            shape = np.shape(reduce(getitem, part.path, observation))
            batch_shape = () if shape == part.space.shape else shape[:1]
            if shape[len(batch_shape) :] != part.space.shape:
                raise ValueError(f"its shape is {shape}")
            rows = self._flatten(observation, prod(batch_shape), float)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"The observation does not fit {self.observation_space}: {error!r}. Pass one raw "
                "observation or a batch, from an env built like the explored one."
            ) from error
        self._flatten.require_finite(rows, "of env {row}")
        return rows, batch_shape

    @abstractmethod
    def _blank(self, n_envs: int) -> State:
        """Return a state of zeros."""

    @abstractmethod
    def _act(self, rows: Array, state: State, starts: Mask) -> tuple[Array, State]:
        """Return actions in standard units and a new state, leaving the old one as it is."""

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """Return the fitted values for a file."""

    @classmethod
    @abstractmethod
    def _from_content(
        cls,
        observation_space: Space[Any],
        action_space: Space[Any],
        units: ActionUnits,
        content: dict[str, Any],
    ) -> Self:
        """Rebuild a controller from what `_content` returned."""
