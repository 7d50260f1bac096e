"""Step any kind of env as a list of single ones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from pfa_gym.data.layout import MASK_KEY
from pfa_gym.data.spaces import AnyArray
from pfa_gym.data.stacks import (
    autoreset_mode,
    finish_autoresets,
    keeps_autoresets,
    kind_of,
    spaces_of,
)
from pfa_gym.exploration.masks import ActionMasks

Info = dict[str, Any]


class View(NamedTuple):
    """What there is to act on in one env. The next step may overwrite the observation.

    ``first`` says that an episode begins. ``mask`` marks the legal actions, if the env tells.
    """

    observation: Any
    info: Info
    first: bool
    mask: AnyArray | None


class Step(NamedTuple):
    """What an action did in the sub-env ``row``. The observation is None if the env withheld it."""

    row: int
    observation: Any
    reward: Any
    terminated: bool
    ended: bool
    info: Info


class Driver(ABC):
    """An env that is reset and stepped with lists, and restarts its finished episodes."""

    may_ignore_first_step = False

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space, self.action_space = spaces_of(env)
        self._masks = ActionMasks(env)
        self._latest: list[tuple[Any, Info, bool]] = []
        """Each env's observation and info, and whether they begin an episode."""

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Start an episode in every env."""

    @abstractmethod
    def step(self, actions: Sequence[Any]) -> list[Step]:
        """Give every env an action, and return the steps of those that took it."""

    def views(self) -> list[View]:
        """Return what each env's next action is to be chosen on."""
        masks = self._masks(self._latest)
        return [View(*latest, mask) for latest, mask in zip(self._latest, masks, strict=True)]


def driver_for(env: Any) -> Driver:
    """Return the driver for this kind of env."""
    drivers: dict[str, Any] = {"Env": _Single, "VectorEnv": _Vector, "VecEnv": _Vec}
    driver: Driver = drivers[kind_of(env)](env)
    return driver


class _Single(Driver):
    _ended = False

    def reset(self, seed: int | None) -> None:
        observation, info = self.env.reset(seed=seed)
        self._latest, self._ended = [(observation, info, True)], False

    def views(self) -> list[View]:
        if self._ended:  # Only now, so that the last state can still be read and drawn.
            self.reset(None)
        return super().views()

    def step(self, actions: Sequence[Any]) -> list[Step]:
        observation, reward, terminated, truncated, info = self.env.step(actions[0])
        self._latest, self._ended = [(observation, info, False)], bool(terminated or truncated)
        return [Step(0, observation, reward, bool(terminated), self._ended, info)]


class _Batched(Driver):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._batch_space = batch_space(self.observation_space, env.num_envs)

    def _split(self, observations: Any) -> list[Any]:
        return list(iterate(self._batch_space, observations))

    def _join(self, actions: Sequence[Any]) -> Any:
        batch: Any = create_empty_array(self.action_space, len(actions))
        return concatenate(self.action_space, actions, batch)


class _Vec(_Batched):
    def reset(self, seed: int) -> None:
        self.env.seed(seed)
        observations = self._split(self.env.reset())
        self._latest = [
            (seen, self._reset_info(row), True) for row, seen in enumerate(observations)
        ]

    def step(self, actions: Sequence[Any]) -> list[Step]:
        observations, rewards, dones, infos = self.env.step(self._join(actions))
        steps = []
        for row, seen in enumerate(self._split(observations)):
            done, info = bool(dones[row]), infos[row]
            self._latest[row] = seen, self._reset_info(row) if done else info, done
            reached = info.get("terminal_observation") if done else seen
            terminated = done and not info.get("TimeLimit.truncated")
            steps.append(Step(row, reached, rewards[row], terminated, done, info))
        return steps

    def _reset_info(self, row: int) -> Info:
        return dict(self.env.unwrapped.reset_infos[row])


class _Vector(_Batched):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._mode = autoreset_mode(env)
        self._ended = np.zeros(env.num_envs, bool)
        self.may_ignore_first_step = keeps_autoresets(env)

    def reset(self, seed: int) -> None:
        finish_autoresets(self.env, self._ended)
        self._ended[:] = False
        self._latest = self._rows(self.env.reset(seed=seed), ~self._ended)

    def step(self, actions: Sequence[Any]) -> list[Step]:
        observations, rewards, terminated, truncated, info = self.env.step(self._join(actions))
        ended = np.logical_or(terminated, truncated)
        ignored = self._ended & (self._mode is AutoresetMode.NEXT_STEP)
        restarted = ended if self._mode is AutoresetMode.SAME_STEP else ignored
        self._latest, self._ended = self._rows((observations, info), restarted), ended
        steps = []
        for row in np.flatnonzero(~ignored).tolist():
            seen, told, _ = self._latest[row]
            if restarted[row]:
                seen, told = info["final_obs"][row], _info_of(info.get("final_info", {}), row)
            steps.append(Step(row, seen, rewards[row], bool(terminated[row]), ended[row], told))
        if self._mode is AutoresetMode.DISABLED and ended.any():
            steps, running = deepcopy((steps, self._latest))
            fresh = self._rows(self.env.reset(options={"reset_mask": ended.copy()}), ended)
            self._latest = [new if new[2] else old for new, old in zip(fresh, running, strict=True)]
        return steps

    def _rows(self, shown: tuple[Any, Info], first: AnyArray) -> list[tuple[Any, Info, bool]]:
        observations, info = shown
        rows = enumerate(self._split(observations))
        return [(seen, _info_of(info, row), bool(first[row])) for row, seen in rows]


def _info_of(info: Info, row: int) -> Info:
    """Return one env's entries of a vector env's info: those that ``_key`` marks, and the mask."""
    return {
        key: _info_of(value, row) if isinstance(value, dict) else value[row]
        for key, value in info.items()
        if (info[f"_{key}"][row] if f"_{key}" in info else key == MASK_KEY)
    }
