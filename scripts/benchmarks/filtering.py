"""Measure how much of the true state the filter recovers from noisy sensors.

A linear probe is fitted on the exploration and scored on unseen episodes. The yardstick is the best
linear filter of the last ten readings and actions, which is fitted to the true state.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from sklearn.linear_model import LinearRegression

from pfa_agents import Task
from pfa_agents.text import markdown_table
from pfa_gym import Episodes, FeatureModel, explore
from pfa_gym.model.budget import default_exploration_steps

ENVS = ("Pendulum-v1", "Hopper-v5", "HalfCheetah-v5")
SEEDS, TEST_STEPS, WINDOW = range(3), 3000, 10


class KeepStates(gym.Wrapper[Any, Any, Any, Any]):
    """Notes the true state behind each observation."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.states: dict[bytes, Any] = {}

    def reset(self, **keywords: Any) -> Any:
        observation, info = self.env.reset(**keywords)
        self.states[observation.tobytes()] = info["state"]
        return observation, info

    def step(self, action: Any) -> Any:
        observation, *outcome, info = self.env.step(action)
        self.states[observation.tobytes()] = info["state"]
        return observation, *outcome, info


def record(env: gym.Env[Any, Any], steps: int, seed: int) -> tuple[Episodes, Any]:
    """Return explored episodes, and the true state for each of their observations."""
    episodes = explore(keeper := KeepStates(env), steps, seed=seed, progress=False)
    rows = np.concatenate(episodes.observations)
    return episodes, np.array([keeper.states[row.tobytes()] for row in rows])


def windows(episodes: Episodes) -> Any:
    parts = []
    for seen, done in zip(episodes.observations, episodes.actions, strict=True):
        rows = np.hstack([seen, np.pad(done, [(1, 0), (0, 0)])])
        past = np.maximum(np.arange(len(rows))[:, None] - np.arange(WINDOW), 0)
        parts.append(rows[past].reshape(len(rows), -1))
    return np.concatenate(parts)


def scores(task: Task, seed: int) -> list[float]:
    env = task.make()
    steps = default_exploration_steps(gym.spaces.flatdim(env.observation_space))
    (train, known), (test, unseen) = record(env, steps, seed), record(env, TEST_STEPS, 1000 + seed)
    model = FeatureModel.fit(train, seed=seed)
    views = (
        lambda each: np.concatenate(each.observations),
        windows,
        lambda each: np.concatenate(model.outputs(each))[:, : model.n_features],
    )
    return [LinearRegression().fit(of(train), known).score(of(test), unseen) for of in views]


def main() -> None:
    rows = []
    for env_id in ENVS:
        for noise in (0.3, 0.5, 0.7):
            found = np.array([scores(Task(env_id, sensor_noise=noise), seed) for seed in SEEDS])
            names = "One reading", "Best linear filter", "Features"
            means = {name: f"{r2:.3f}" for name, r2 in zip(names, found.mean(axis=0), strict=True)}
            margin = f"{np.min(found[:, 2] - found[:, 1]):+.3f}"
            rows.append({"Env": env_id, "Noise": f"{noise:.0%}", **means, "Worst seed": margin})
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
