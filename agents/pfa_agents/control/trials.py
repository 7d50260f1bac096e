"""Playing single episodes, to measure a controller or to film it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from pfa_gym import exploration

FIRST_SEED = 2**31
"""Trials' seeds start here, far above those of exploration and training."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One episode: the reset's info and each step's, and frames if the env renders RGB arrays."""

    total_reward: float
    infos: list[dict[str, Any]]
    frames: list[Any]
    seconds_deciding: float

    @property
    def steps(self) -> int:
        """The episode's length."""
        return len(self.infos) - 1

    @property
    def succeeded(self) -> bool:
        """Whether the env reported ``is_success`` at the end."""
        return bool(self.infos[-1].get("is_success"))


def play(agent: exploration.Agent, env: gym.Env[Any, Any], number: int) -> Trial:
    """Play the env's unseen episode of this number."""
    infos, frames = list[dict[str, Any]](), list[Any]()
    state, total_reward, seconds = None, 0.0, 0.0

    def choose(views: Sequence[exploration.View]) -> list[Any]:
        nonlocal state, seconds
        if views[0].first:
            infos.append(views[0].info)
        started = time.process_time()
        action, state = agent.predict(views[0].observation, state, deterministic=True)
        seconds += time.process_time() - started
        return [action]

    for step in exploration.play(env, choose, FIRST_SEED + number):
        total_reward += step.reward
        infos.append(step.info)
        if env.render_mode == "rgb_array":
            frames.append(env.render())
        if step.ended:
            break
    return Trial(total_reward, infos, frames, seconds)


def path_ratio(trial: Trial, rooms: Any) -> float:
    """Return a path in RoomNavigation, continued to the goal's centre, over the shortest one."""
    path, goal = np.array([info["state"] for info in trial.infos]), trial.infos[0]["goal"]
    shortest = rooms.unwrapped.shortest_path_length
    driven = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return float((driven + shortest(path[-1], goal)) / shortest(path[0], goal))
