"""The batch of envs that an agent trains on."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, flatdim, flatten
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecMonitor

from pfa_agents.training.baselines import holds_floats
from pfa_agents.training.representations import Inputs
from pfa_agents.training.tasks import Task
from pfa_gym.wrappers.sb3.stacks import with_features


def make_vec_env(task: Task, inputs: Inputs, n_envs: int) -> VecEnv:
    """Return `n_envs` copies of the task in this process, monitored and observed as `inputs`."""
    env: VecEnv = DummyVecEnv([lambda: _SuccessOnly(inputs.wrap(task.make()))] * n_envs)
    env = VecMonitor(env)
    if (model := inputs.feature_model) is None:
        return env
    env = with_features(env, model)
    parts = getattr(env.observation_space, "spaces", {})
    others = [key for key, part in parts.items() if not holds_floats(part)]
    return _AsFloats(env, others) if others else env


class _AsFloats(VecEnvWrapper):
    """Flattens to floats the parts that were handed on beside the features, such as goals."""

    def __init__(self, venv: VecEnv, keys: list[str]) -> None:
        assert isinstance(venv.observation_space, Dict)
        parts = venv.observation_space.spaces
        self._parts = {key: parts[key] for key in keys}
        vectors = {key: Box(-np.inf, np.inf, (flatdim(parts[key]),)) for key in keys}
        super().__init__(venv, Dict({**parts, **vectors}))

    def reset(self) -> Any:
        return self._batch(self.venv.reset())

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for index in np.flatnonzero(dones):
            last = infos[index]["terminal_observation"]
            last = last | {key: self._vector(key, last[key]) for key in self._parts}
            infos[index]["terminal_observation"] = last
        return self._batch(observations), rewards, dones, infos

    def _batch(self, batch: Any) -> Any:
        return batch | {
            key: np.array([self._vector(key, row) for row in batch[key]]) for key in self._parts
        }

    def _vector(self, key: str, value: Any) -> Any:
        return np.asarray(flatten(self._parts[key], value), np.float32)


class _SuccessOnly(gym.Wrapper[Any, Any, Any, Any]):
    """Drops all info but ``is_success``, since `DummyVecEnv` deep-copies it at every step."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        kept = {"is_success": bool(info["is_success"])} if "is_success" in info else {}
        return observation, reward, terminated, truncated, kept
