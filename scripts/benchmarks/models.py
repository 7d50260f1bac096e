"""Time what surrounds a FeatureModel: exploring, fitting, saving, loading, and the import."""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits
from timing import Work, best_times

from pfa_agents import MIXED, Task
from pfa_agents.text import markdown_table
from pfa_gym import FeatureModel, explore

CASES = {
    "HalfCheetah, mixed": (Task("HalfCheetah-v5", distractors=MIXED), 20_000),
    "CartPole": (Task("CartPole-v1"), 2160),
    "Lane camera": (Task("pfa_envs:LaneKeeping-v0"), 12_000),
    "Humanoid": (Task("Humanoid-v5"), 12_000),
}
IMPORTS = {"pfa_gym": "pfa_gym", "its dependencies": "gymnasium, sklearn.base"}


def plain_loop(env: gym.Env[Any, Any], steps: int) -> None:
    """Take random steps as a user would, recording nothing."""
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()


def measure(task: Task, steps: int, path: Path) -> dict[str, str]:
    env = task.make()
    exploring = partial(explore, env, steps, progress=False)
    episodes = exploring()
    model = FeatureModel.fit(episodes)
    rows = np.concatenate(episodes.observations)
    explored, looped, fitted = best_times(
        time.perf_counter,
        exploring,
        partial(plain_loop, env, steps),
        partial(FeatureModel.fit, episodes),
    )
    quick: dict[str, Work] = {
        "transform": partial(model.transform, rows),
        "save": partial(model.save, path),
        "load": partial(FeatureModel.load, path),
    }
    times = best_times(time.perf_counter, *quick.values())
    return {
        "Steps × inputs": f"{steps:,} × {rows.shape[1]}",
        "Plain loop, s": f"{looped:.2f}",
        "`explore`, s": f"{explored:.2f}",
        "`fit`, s": f"{fitted:.2f}",
        "Fit ÷ explore": f"{fitted / explored:.2f}",
    } | {f"`{name}`, ms": f"{1000 * each:.1f}" for name, each in zip(quick, times, strict=True)}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as folder, threadpool_limits(1):
        path = Path(folder, "model.pfa")
        print(markdown_table([{"Env": name} | measure(*CASES[name], path) for name in CASES]))
    commands = [[sys.executable, "-c", f"import {names}"] for names in IMPORTS.values()]
    starts = (partial(subprocess.run, command, check=True) for command in commands)
    for name, seconds in zip(IMPORTS, best_times(time.perf_counter, *starts), strict=True):
        print(f"Starting Python and importing {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
