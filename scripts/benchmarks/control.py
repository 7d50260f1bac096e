"""Measure ModelController and GoalNavigator beside their baselines.

Each row and seed is stored as it finishes, so the same command resumes after an interruption.
The tables cover all that is stored, whichever rows were chosen to run.
"""

import argparse
import json
import time
from collections.abc import Callable
from fnmatch import fnmatch
from functools import lru_cache, partial
from pathlib import Path
from statistics import mean
from typing import Any

import gymnasium as gym
import numpy as np

from pfa_agents import MIXED, GoalNavigator, ModelController, Task
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import user_path
from pfa_agents.control.trials import path_ratio, play
from pfa_agents.text import markdown_table
from pfa_agents.training.presets import SIMULATORS
from pfa_gym import Episodes, explore
from pfa_gym.analysis.objective import Method
from pfa_gym.data import storage

CONTROL_STEPS, NAVIGATION_STEPS = 10_000, 50_000
ROADS, PENDULUMS, GOALS = 100, 20, 300
SPIRAL = """
    ###################
    #.................#
    #.................#
    #..#############..#
    #..#...........#..#
    #..#...........#..#
    #..#..######...#..#
    #..#.......#...#..#
    #..#.......#......#
    #..#########......#
    #..........#......#
    #..........#......#
    ###################
"""
METHODS: tuple[Method, ...] = ("pfa", "sfa")
LANE = SIMULATORS["lane"]
CONTROLLED = {
    "lane-camera": (LANE.task, ROADS),
    "balance-distractors": (Task("InvertedPendulum-v5", distractors=MIXED), PENDULUMS),
    "swing_up-distractors": (Task("Pendulum-v1", distractors=MIXED), PENDULUMS),
}
Figures = dict[str, float]


class Baseline:
    """A function of the observation, with ``predict``."""

    def __init__(self, act: Callable[[Any], Any]) -> None:
        self._act = act

    def predict(self, observation: Any, *unused: Any, **more: Any) -> tuple[Any, None]:
        return self._act(observation), None


def rooms(layout: str, sensor: str) -> Task:
    text = SPIRAL if layout == "spiral" else layout
    return Task("pfa_envs:RoomNavigation-v0", {"layout": text, "sensor": sensor, "goal": "random"})


@lru_cache(maxsize=1)
def explored(task: Task, steps: int, seed: int) -> Episodes:
    return explore(task.make(), steps, "mixed", seed, progress=False)


def measure(agent: Any, env: gym.Env[Any, Any], episodes: int) -> Figures:
    trials = [play(agent, env, number) for number in range(episodes)]
    steps = sum(trial.steps for trial in trials)
    figures = {"steps": steps / episodes}
    if "is_success" in trials[0].infos[-1]:
        figures["success"] = mean(trial.succeeded for trial in trials)
    if "goal" not in trials[0].infos[0]:
        figures["return"] = mean(trial.total_reward for trial in trials)
    elif figures["success"]:
        figures["path"] = mean(path_ratio(trial, env) for trial in trials if trial.succeeded)
    return figures | {"ms": 1000 * sum(trial.seconds_deciding for trial in trials) / steps}


def controller(
    kind: type[ModelController | GoalNavigator],
    task: Task,
    episodes: int,
    method: Method,
    seed: int,
) -> Figures:
    experience = explored(task, NAVIGATION_STEPS if kind is GoalNavigator else CONTROL_STEPS, seed)
    started = time.process_time()
    agent = kind.fit(experience, method=method, seed=seed)
    return {"fit": time.process_time() - started} | measure(agent, task.make(), episodes)


def ppo_on_state(seed: int) -> Figures:
    from pfa_agents import train

    trained = train(LANE, "state", seed, progress=False)
    agent = Baseline(
        lambda seen: trained.agent.predict(trained.env.normalize_obs(seen), deterministic=True)[0]
    )
    return {"fit": trained.result.seconds} | measure(agent, LANE.task.unobscured().make(), ROADS)


def straight(layout: str, seed: int) -> Figures:
    """Head for the goal at full speed, knowing both true positions, and slide along walls."""

    def act(seen: Any) -> Any:
        gap = seen["desired_goal"] - seen["achieved_goal"]
        return gap / np.abs(gap).max()

    return measure(Baseline(act), rooms(layout, "state").make(), GOALS)


def sac_with_her(task: Task, seed: int) -> Figures:
    import torch
    from stable_baselines3 import SAC, HerReplayBuffer
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    started = time.process_time()
    env = VecNormalize(DummyVecEnv([task.make] * 4), norm_reward=False)
    sac = SAC(
        "MultiInputPolicy",
        env,
        learning_rate=1e-3,
        buffer_size=NAVIGATION_STEPS,
        learning_starts=1000,
        batch_size=256,
        gamma=0.98,
        gradient_steps=2,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs={"net_arch": [128, 128], "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    ).learn(NAVIGATION_STEPS)
    agent = Baseline(lambda seen: sac.predict(env.normalize_obs(seen), deterministic=True)[0])
    return {"fit": time.process_time() - started} | measure(agent, task.make(), GOALS)


def all_rows() -> dict[str, Callable[[int], Figures]]:
    """Return each row's name, ``task-sensor-agent``, and its function of the seed."""
    rows: dict[str, Callable[[int], Figures]] = {"lane-state-ppo": ppo_on_state}
    for name, (task, episodes) in CONTROLLED.items():
        for method in METHODS:
            rows[f"{name}-{method}"] = partial(controller, ModelController, task, episodes, method)
    for layout in ("open", "obstacle", "two_rooms", "four_rooms", "spiral"):
        for sensor in ("walls", "lidar", "camera") if layout == "four_rooms" else ("walls",):
            for method in METHODS:
                rows[f"{layout}-{sensor}-{method}"] = partial(
                    controller, GoalNavigator, rooms(layout, sensor), GOALS, method
                )
        if layout.endswith("rooms"):
            rows[f"{layout}-walls-her"] = partial(sac_with_her, rooms(layout, "walls"))
        rows[f"{layout}-state-straight"] = partial(straight, layout)
    return rows


ROWS = all_rows()
AGENTS = {"pfa": "PFA", "sfa": "SFA", "ppo": "PPO", "her": "SAC + HER", "straight": "straight"}
COLUMNS: dict[str, tuple[str, str, Callable[[list[float]], float] | None]] = {
    "success": ("Success", ".1%", min),
    "return": ("Return", ".0f", min),
    "path": ("Path / shortest", ".2f", max),
    "steps": ("Steps", ".0f", None),
    "fit": ("Fit, s", ".0f", None),
    "ms": ("ms / action", ".2f", None),
}


def tables(folder: Path) -> str:
    """Return the means over the stored seeds, with the worst seed in brackets."""
    found: dict[bool, list[dict[str, str]]] = {True: [], False: []}
    for name in ROWS:
        if runs := [json.loads(path.read_text()) for path in folder.glob(f"{name}.*.json")]:
            task, sensor, agent = name.split("-")
            row = {"Task": task, "Input": sensor, "Agent": AGENTS[agent], "Seeds": str(len(runs))}
            for key, (title, form, worst) in COLUMNS.items():
                if values := [run[key] for run in runs if key in run]:
                    row[title] = f"{mean(values):{form}}"
                    if worst and f"{worst(values):{form}}" != row[title]:
                        row[title] += f" ({worst(values):{form}})"
            found["Return" in row].append(row)
    return "\n\n".join(markdown_table(rows) for rows in found.values() if rows)


def main(options: argparse.Namespace) -> None:
    for pattern in options.rows:
        if not any(fnmatch(name, pattern) for name in ROWS):
            raise ValueError(f"No row matches {pattern!r}. There are {', '.join(ROWS)}.")
    chosen = [name for name in ROWS if any(fnmatch(name, pattern) for pattern in options.rows)]
    for seed in [] if options.report else options.seeds:
        for name in chosen:
            path = options.folder / f"{name}.{seed}.json"
            runs_once = name.endswith(("her", "straight"))
            if (runs_once and seed != options.seeds[0]) or (path.exists() and not options.redo):
                continue
            text = json.dumps(ROWS[name](seed))
            with storage.replacing(path) as file:
                file.write(text.encode())
            print(name, seed, text, flush=True)
    print(tables(options.folder))


if __name__ == "__main__":
    parser = Parser(description=__doc__, epilog=f"Rows: {', '.join(ROWS)}")
    add = parser.add_argument
    add("--rows", nargs="+", default=["*"], help="names or patterns; '*fa' is every controller")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="SAC + HER takes only the first")
    add("--redo", action="store_true", help="measure stored rows again")
    add("--report", action="store_true", help="only print the stored rows")
    add("--folder", type=user_path, default="runs/control", help="default: runs/control")
    parser.run(main)
