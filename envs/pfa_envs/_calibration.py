"""A seeded random rollout that measures an env without using up or fixing its randomness."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray


def random_rollout(
    env: gym.Env[Any, Any], steps: int, seed: int
) -> tuple[NDArray[np.float64], list[Any]]:
    """Return the flat observations and the actions of `steps` random steps.

    Nothing is drawn on screen, and the generators of the env and of its action space are
    afterwards as they were before.
    """
    if isinstance(env, gym.wrappers.HumanRendering):
        env = env.env
    base = env.unwrapped
    before = base._np_random, base._np_random_seed, base.render_mode
    if base.render_mode == "human":
        base.render_mode = None
    action_space = copy.deepcopy(env.action_space)
    action_space.seed(seed + 1)
    actions = [action_space.sample() for _ in range(steps)]
    observations = []
    try:
        observation, _ = env.reset(seed=seed)
        for action in actions:
            observations.append(np.array(observation, dtype=np.float64).ravel())
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                observation, _ = env.reset()
    finally:
        base._np_random, base._np_random_seed, base.render_mode = before
    return np.array(observations), actions
