"""The batch of envs that an agent trains on."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from pfa_agents.training.representations import Inputs
from pfa_agents.training.tasks import Task
from pfa_gym.wrappers.sb3 import VecPFA, VecSFA


def make_vec_env(task: Task, inputs: Inputs, n_envs: int) -> VecEnv:
    """Return `n_envs` copies of the task in this process, monitored and observed as `inputs`."""
    env: VecEnv = DummyVecEnv([lambda: _SuccessOnly(inputs.wrap(task.make()))] * n_envs)
    env = VecMonitor(env)
    if (model := inputs.feature_model) is None:
        return env
    return (VecPFA if model.method == "pfa" else VecSFA)(env, feature_model=model)


class _SuccessOnly(gym.Wrapper[Any, Any, Any, Any]):
    """Drops all info but ``is_success``, since `DummyVecEnv` deep-copies it at every step."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        kept = {"is_success": bool(info["is_success"])} if "is_success" in info else {}
        return observation, reward, terminated, truncated, kept
