"""Which channels of an observation become features, and which are handed on."""

import reprlib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.data.spaces import AnyArray, Flattener

OUTPUT_LIMIT = SOFT_LIMIT.limit
"""Features and predictions stay within ± this many of exploration's standard deviations."""

GOAL_KEYS = ("achieved_goal", "desired_goal")
MASK_KEY = "action_mask"

Passthrough = int | str | Iterable[int | str] | None


class FeatureSpace(spaces.Box):
    """A Box that knows its feature model, and differs from the Box of any other.

    Stable-Baselines3 saves an agent's space and compares it with the env's on ``load`` and
    ``set_env``, as Gymnasium's vector envs do with their sub-envs'. So both refuse another fit.
    """

    def __init__(self, low: AnyArray, high: AnyArray, fingerprint: str) -> None:
        super().__init__(low.astype(np.float32), high.astype(np.float32), dtype=np.float32)
        self.fingerprint = fingerprint

    def __eq__(self, other: object) -> bool:
        same_model = getattr(other, "fingerprint", self.fingerprint) == self.fingerprint
        return same_model and super().__eq__(other)

    def __repr__(self) -> str:
        return f"FeatureSpace({self.shape}, valid only with feature_model={self.fingerprint})"


class Layout:
    """An observation space, split into sensed channels, passed-through channels and goals.

    Parameters
    ----------
    space : gymnasium.Space
    passthrough : channel numbers, channel names or Dict keys, optional
    channel_names : sequence of str, optional
    pass_mask : bool
        Whether a Dict's ``"action_mask"`` is passed through without being named, after the rest.

    Attributes
    ----------
    sensed, passed : ndarray of int
        The columns of a flat observation that features read, and those that are handed on.
    sensed_shape : tuple of int
        The shape of what features read: a Box's own if they read one whole Box, else flat.
    goals : dict
        A goal env's two goal spaces. Goals keep their keys, and features never read them.
    """

    def __init__(
        self,
        space: Space[Any],
        passthrough: Passthrough = None,
        channel_names: Iterable[str] | None = None,
        *,
        pass_mask: bool = False,
    ) -> None:
        self.flatten = Flattener(space, "observation", channel_names)
        self._keys = dict(space.spaces) if isinstance(space, spaces.Dict) else {}
        is_goal_env = set(GOAL_KEYS) < set(self._keys)
        self.goals = {key: self._keys[key] for key in GOAL_KEYS if is_goal_env}

        if isinstance(passthrough, str) or not isinstance(passthrough, Iterable):
            passthrough = () if passthrough is None else (passthrough,)
        if pass_mask and MASK_KEY in self._keys and len(self._keys) > 1:
            passthrough = [*passthrough, MASK_KEY]
        goal_columns = {column for key in self.goals for column in self.columns(key)}
        named = dict.fromkeys(column for each in passthrough for column in self.columns(each))
        self.passed = np.array([column for column in named if column not in goal_columns], int)
        self.sensed = np.setdiff1d(np.arange(self.flatten.width), [*named, *goal_columns])
        if not len(self.sensed):
            raise ValueError("No channel is left to fit features on. Pass fewer through.")

        first, count = int(self.sensed[0]), len(self.sensed)
        run = slice(first, first + count)
        self._selection = run if self.sensed[-1] == first + count - 1 else self.sensed
        self.sensed_shape: tuple[int, ...] = (count,)
        for part in self.flatten.parts:
            if self._selection is run and part.columns == run and part.firsts is None:
                self.sensed_shape = part.space.shape or (1,)

    def sense(self, rows: AnyArray) -> AnyArray:
        """Return the sensed columns of flat observations."""
        return rows[:, self._selection]

    def output_space(self, n_outputs: int, fingerprint: str) -> Space[Any]:
        """Return the space of a model's outputs followed by the passed-through channels."""
        limit = np.full(n_outputs, OUTPUT_LIMIT)
        low, high = (bound[self.passed] for bound in self.flatten.bounds())
        with np.errstate(over="ignore"):  # A float64 bound may become infinite in float32.
            box = FeatureSpace(np.r_[-limit, low], np.r_[limit, high], fingerprint)
        return spaces.Dict({"observation": box, **self.goals}) if self.goals else box

    def with_goals(self, outputs: AnyArray, observation: Any) -> Any:
        """Return the outputs, in a Dict with copies of the observation's goals if it has any."""
        if not self.goals:
            return outputs
        goals = {key: _copied(observation[key], space) for key, space in self.goals.items()}
        return goals | {"observation": outputs}

    def columns(self, name: object) -> list[int]:
        """Return the flat columns of a channel's number or name, or of a Dict's key."""
        width = self.flatten.width
        if isinstance(name, str) and name in self._keys:
            runs = [part.columns for part in self.flatten.parts if part.path[0] == name]
            return [column for run in runs for column in range(run.start, run.stop)]
        if isinstance(name, str) and name in (labels := self.flatten.labels()):
            return [labels.index(name)]
        if (
            isinstance(name, Integral)
            and not isinstance(name, bool)
            and -width <= int(name) < width
        ):
            return [int(name) % width]
        keys = f" or keys among {list(self._keys)}" if self._keys else ""
        if self.flatten.names:
            keys += f" or names among {reprlib.repr(self.flatten.names)}"
        raise ValueError(
            f"passthrough takes channel numbers from 0 to {width - 1}{keys}, not {name!r}."
        )


def _copied(value: Any, space: Space[Any]) -> Any:
    """Copy a value, or a batch of them, as arrays of its space's dtypes."""
    if isinstance(space, spaces.Dict):
        return {key: _copied(value[key], part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_copied, value, space.spaces))
    return np.array(value, space.dtype)
