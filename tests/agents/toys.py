"""Tiny envs with known outputs, and an experiment that trains in a fraction of a second."""

import multiprocessing
import os
from dataclasses import replace

import gymnasium as gym
import numpy as np

from pfa_agents import Experiment, Task, compare
from pfa_agents.training.experiments import EVALUATION_SEED, TRAINING_SEED
from pfa_agents.training.results import Result

TOY = f"{__name__}:Toy-v0"
TINY_AGENT = {"n_steps": 16, "batch_size": 64, "n_epochs": 2, "learning_rate": 1e-3}


class Toy(gym.Env):
    """Keep a point near zero for ten steps. It is seen as (point, time, noise, noise).

    With fault="error", training on seed 1 raises. With "crash", any worker process dies. With
    "nan", the rewards of the evaluation are NaN.
    """

    action_space = gym.spaces.Box(-1, 1, (1,))
    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))

    def __init__(self, fault=None, label=None):
        self.fault, self.pay = fault, 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.fault == "crash" and multiprocessing.parent_process():
            os._exit(1)
        if self.fault == "error" and seed == TRAINING_SEED + 8:
            raise RuntimeError("the simulator broke")
        if seed is not None:
            self.pay = np.nan if self.fault == "nan" and seed >= EVALUATION_SEED else 1
        self.point, self.time = self.np_random.normal(), 0
        return self._observe(), {"state": np.array([self.point])}

    def step(self, action):
        self.point, self.time = 0.9 * self.point + 0.5 * float(action[0]), self.time + 1
        info = {"state": np.array([self.point]), "is_success": abs(self.point) < 0.5}
        return self._observe(), -abs(self.point) * self.pay, False, self.time == 10, info

    def _observe(self):
        return np.array([self.point, self.time, *self.np_random.normal(size=2)], np.float32)


gym.register("Toy-v0", Toy)


def build(label=None):
    return Toy(label=label)


class Lamp(gym.Env):
    """One step: say whether the lamp is lit. It is a whole image, of the given dtype."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, dtype="uint8", shape=(4, 5, 2), high=255):
        self.observation_space = gym.spaces.Box(0, high, shape, np.dtype(dtype).type)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit, space = self.np_random.integers(2), self.observation_space
        shining = self.np_random.random(space.shape) < 0.1 + 0.8 * self.lit
        self.image = (shining * space.high).astype(space.dtype)
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.lit), True, False, {}


def tiny(env_kwargs=None, **changes):
    experiment = Experiment(
        Task(TOY, env_kwargs or {}),
        steps=900,
        representations=("raw", "pfa"),
        seeds=(0, 1),
        agent_kwargs=TINY_AGENT,
        exploration_steps=600,
        evaluation_episodes=8,
    )
    return replace(experiment, **changes)


def serially(experiment, folder, **keywords):
    return compare(experiment, folder, jobs=1, progress=False, **keywords)[0]


def figures(report):
    """Return a report's results without their timings."""
    return {
        (name, seed): replace(result, seconds=0)
        for name, results in report.results.items()
        for seed, result in results.items()
    }


def stamps(folder):
    """Return what changes if a stored result is written again."""
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in folder.glob("results/*.json")
    }


def result(final_return, *, jump, random=None, explored=0):
    """Return 100 episodes of ten steps, whose return goes from -100 to 0 after `jump` of them."""
    return Result(
        final_return=final_return,
        success_rate=None,
        random_return=random,
        n_features=3,
        exploration_steps=explored,
        total_steps=explored + 1000,
        episode_ends=list(range(explored + 10, explored + 1001, 10)),
        episode_returns=[-100.0] * jump + [0.0] * (100 - jump),
        fingerprint="",
        seconds=0.0,
    )
