"""Step any kind of env as a list of single ones."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from pfa_gym.data.stacks import autoreset_mode, kind_of, spaces_of


class Outcome(NamedTuple):
    """What one step did to one env.

    ``observation`` is what the action led to, and None if the action was ignored or the result is
    unknown. ``restart`` is the first observation of a new episode, if one has begun.
    """

    observation: Any
    reward: Any
    terminated: Any
    restart: Any


class Driver(ABC):
    """An env that is reset and stepped with lists, and restarts its finished episodes."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space, self.action_space = spaces_of(env)

    @abstractmethod
    def reset(self, seed: int) -> list[Any]:
        """Start an episode in every env."""

    @abstractmethod
    def step(self, actions: list[Any]) -> list[Outcome]:
        """Take one action in every env."""


def driver_for(env: Any) -> Driver:
    """Return the driver for this kind of env."""
    drivers: dict[str, Any] = {"Env": _Single, "VectorEnv": _Vector, "VecEnv": _Vec}
    driver: Driver = drivers[kind_of(env)](env)
    return driver


class _Single(Driver):
    def reset(self, seed: int) -> list[Any]:
        return [self.env.reset(seed=seed)[0]]

    def step(self, actions: list[Any]) -> list[Outcome]:
        observation, reward, terminated, truncated, _ = self.env.step(actions[0])
        if terminated or truncated:
            return [Outcome(deepcopy(observation), reward, terminated, self.env.reset()[0])]
        return [Outcome(observation, reward, False, None)]


class _Batched(Driver):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._batch_space = batch_space(self.observation_space, env.num_envs)

    def _split(self, observations: Any) -> list[Any]:
        return list(iterate(self._batch_space, observations))

    def _join(self, actions: list[Any]) -> Any:
        batch: Any = create_empty_array(self.action_space, len(actions))
        return concatenate(self.action_space, actions, batch)


class _Vec(_Batched):
    def reset(self, seed: int) -> list[Any]:
        self.env.seed(seed)
        return self._split(self.env.reset())

    def step(self, actions: list[Any]) -> list[Outcome]:
        observations, rewards, dones, infos = self.env.step(self._join(actions))
        return [
            Outcome(
                info.get("terminal_observation"), reward, not info.get("TimeLimit.truncated"), seen
            )
            if done
            else Outcome(seen, reward, False, None)
            for seen, reward, done, info in zip(
                self._split(observations), rewards, dones, infos, strict=True
            )
        ]


class _Vector(_Batched):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._mode = autoreset_mode(env)
        self._done = np.zeros(env.num_envs, bool)
        self._actions: list[Any] = []

    def reset(self, seed: int) -> list[Any]:
        base = self.env.unwrapped
        if isinstance(base, AsyncVectorEnv) and not base.shared_memory:
            # Its workers keep a pending autoreset across reset(), so step until none is pending.
            for _ in range(100):
                if self._mode is AutoresetMode.NEXT_STEP and self._done.any():
                    self.step(self._actions)
        self._done[:] = False
        return self._split(self.env.reset(seed=seed)[0])

    def step(self, actions: list[Any]) -> list[Outcome]:
        observations, rewards, terminated, truncated, info = self.env.step(self._join(actions))
        self._actions = list(actions)
        was_done, self._done = self._done, np.logical_or(terminated, truncated)
        reached = self._split(observations)
        restarts = [None] * len(reached)
        if self._mode is AutoresetMode.NEXT_STEP:
            for row in np.flatnonzero(was_done):
                reached[row], restarts[row] = None, reached[row]
        elif self._mode is AutoresetMode.SAME_STEP:
            for row in np.flatnonzero(self._done):
                reached[row], restarts[row] = info["final_obs"][row], reached[row]
        elif self._done.any():
            reached = deepcopy(reached)
            fresh = self._split(self.env.reset(options={"reset_mask": self._done.copy()})[0])
            for row in np.flatnonzero(self._done):
                restarts[row] = fresh[row]
        return list(map(Outcome, reached, rewards, terminated, restarts))
