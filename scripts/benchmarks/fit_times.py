"""Time the default fit on inputs that are hard for it, against exploring Humanoid.

Times are CPU seconds of one thread.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from generated_tasks import GeneratedTask
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from pfa_agents.text import markdown_table
from pfa_gym import Episodes, FeatureModel, explore
from pfa_gym.analysis.linalg import Array
from pfa_gym.model.budget import default_exploration_steps


class Pushed(gym.Env[Array, Array | int]):
    """Eight leaky states that each action pushes its own way, beside 24 channels of noise."""

    def __init__(self, actions: gym.Space[Any]) -> None:
        self.action_space = actions
        self.observation_space = spaces.Box(-np.inf, np.inf, (32,), np.float64)
        self._pushes = np.random.default_rng(0).normal(size=(spaces.flatdim(actions), 8))
        self._state = np.zeros(8)

    def reset(
        self, *, seed: int | None = None, options: object = None
    ) -> tuple[Array, dict[str, int]]:
        super().reset(seed=seed)
        self._state = self.np_random.normal(size=8)
        return self._observe(), {}

    def step(self, action: Array | int) -> tuple[Array, float, bool, bool, dict[str, int]]:
        code = np.asarray(spaces.flatten(self.action_space, action))
        self._state = 0.9 * self._state + 0.4 * code @ self._pushes / np.linalg.norm(code)
        return self._observe(), -float(self._state @ self._state), False, False, {}

    def _observe(self) -> Array:
        return np.concatenate([self._state, self.np_random.normal(size=24)])


def explored(env: gym.Env[Array, Array | int], steps: int = 12_000) -> Episodes:
    return explore(TimeLimit(env, 200), steps, progress=False)


def distracted(kind: str) -> Episodes:
    task = GeneratedTask(0, "coupled", 4, 2, "quadratic", 200, {kind: 1996}, mixed=True)
    return task.explore()[0]


def lake() -> Episodes:
    rows = ["S" + "F" * 31, *["F" * 32] * 30, "F" * 31 + "G"]
    env = gym.make("FrozenLake-v1", desc=rows, max_episode_steps=2000)
    return explore(env, default_exploration_steps(1024), progress=False)


CASES: dict[str, Callable[[], Episodes]] = {
    "Taxi": lambda: explored(gym.make(next(id for id in gym.registry if id.startswith("Taxi")))),
    "100 discrete actions": lambda: explored(Pushed(spaces.Discrete(100))),
    "200 continuous actions": lambda: explored(Pushed(spaces.Box(-1, 1, (200,)))),
    "1,000 discrete actions": lambda: explored(Pushed(spaces.Discrete(1000))),
    "Discrete(1024) observations": lake,
    "2,000 inputs, white": partial(distracted, "white"),
    "2,000 inputs, predictable": partial(distracted, "slow"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="time only the cases that hold this text")
    match = parser.parse_args().match
    started = time.process_time()
    humanoid = explore(gym.make("Humanoid-v5"), 12_000, progress=False)
    exploring = time.process_time() - started
    rows = []
    for name, record in {"Humanoid": lambda: humanoid, **CASES}.items():
        if match in name:
            episodes, started = record(), time.process_time()
            model = FeatureModel.fit(episodes)
            seconds = time.process_time() - started
            rows.append(
                {
                    "Input": name,
                    "Steps": f"{episodes.n_steps:,}",
                    "Features": str(model.n_features),
                    "Seconds": f"{seconds:.1f}",
                    "÷ exploring Humanoid": f"{seconds / exploring:.1f}",
                }
            )
    print(markdown_table(rows))
    print(f"Exploring Humanoid for 12,000 steps took {exploring:.1f} s.")


if __name__ == "__main__":
    main()
