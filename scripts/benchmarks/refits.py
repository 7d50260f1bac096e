"""Measure `learn` against agents on the true state and on raw input, at equal steps.

Runs are stored as they finish, so the same command resumes after an interruption. Times are CPU
seconds of one thread.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch
from late_tasks import LateCue, LateObstacles
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, VecNormalize

from pfa_agents import MIXED
from pfa_agents.text import markdown_table
from pfa_envs import AddDistractors
from pfa_gym import FeatureModel, explore
from pfa_gym.data.spaces import Flattener
from pfa_gym.data.storage import replacing
from pfa_gym.wrappers.sb3 import evaluation_env, learn
from pfa_gym.wrappers.sb3.refitting import loop
from pfa_gym.wrappers.tracks import Track

Maker = Callable[[], gym.Env[Any, Any]]
Result = dict[str, Any]

FEW = {"white": 10, "drifting": 5, "oscillating": 5}
PPO_SETTINGS = {"n_steps": 128, "batch_size": 256, "gae_lambda": 0.9}
SAC_SETTINGS = {"train_freq": 2, "policy_kwargs": {"net_arch": [64, 64]}}
RATES, TUNING_SEED = (3e-4, 1e-3), 99
HEADINGS = [
    "Case",
    "Mean return",
    "Share of the baseline's",
    "Median steps to 90%, baseline / learn",
    "Features at the end",
    "Worst change at a refit",
    "Recording + fitting + carrying + catching up, of training time",
]
WINDOW = {PPO: 16, SAC: 5}
"""The training episodes over which a return is averaged."""


@dataclass(frozen=True)
class Case:
    """A task, and the inputs that are compared on it. The first of those is the baseline."""

    make: Maker
    steps: int
    arms: tuple[str, ...]
    distractors: dict[str, int] | None = None
    algorithm: Any = PPO
    settings: dict[str, Any] = field(default_factory=dict)

    def env(self, arm: str, n: int) -> VecEnv:
        def make() -> gym.Env[Any, Any]:
            hidden = self.distractors and arm != "state"
            return AddDistractors(self.make(), **self.distractors) if hidden else self.make()  # type: ignore[arg-type]

        return VecMonitor(DummyVecEnv([make] * n))


BURIED, CLEAN = ("state", "learn"), ("raw", "learn")
SDE = {"use_sde": True, "gamma": 0.999, "policy_kwargs": {"log_std_init": -1}}
PATIENT = {"gamma": 0.999, "gae_lambda": 0.98}
ROOMS = partial(gym.make, "pfa_envs:RoomNavigation-v0", layout="four_rooms", sensor="walls")
CASES = {
    "cue": Case(LateCue, 100_000, BURIED, FEW),
    "obstacles": Case(LateObstacles, 50_000, BURIED, FEW),
    "acrobot": Case(partial(gym.make, "Acrobot-v1"), 100_000, BURIED, MIXED),
    "mountain-car": Case(
        partial(gym.make, "MountainCarContinuous-v0"), 60_000, BURIED, MIXED, settings=SDE
    ),
    "pendulum": Case(partial(gym.make, "Pendulum-v1"), 10_000, BURIED, MIXED, SAC),
    "lunar-lander": Case(partial(gym.make, "LunarLander-v3"), 100_000, CLEAN, settings=PATIENT),
    "ant": Case(partial(gym.make, "Ant-v5"), 50_000, CLEAN),
    "humanoid": Case(partial(gym.make, "Humanoid-v5"), 50_000, CLEAN),
    "rooms": Case(partial(ROOMS, goal="fixed"), 100_000, CLEAN),
}


class EpisodeLog(BaseCallback):
    """Notes when each training episode ends, and its return."""

    def __init__(self) -> None:
        super().__init__()
        self.episodes: list[tuple[int, float]] = []

    def _on_step(self) -> bool:
        ended = [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]
        self.episodes += [(self.num_timesteps, float(each)) for each in ended]
        return True


@contextmanager
def overhead() -> Iterator[dict[str, float]]:
    """Yield the seconds that go into recording, fitting, carrying over and catching up."""
    seconds = dict.fromkeys(("record", "fit", "carry", "catch up"), 0.0)

    def timed(function: Any, part: str) -> Any:
        def call(*arguments: Any, **keywords: Any) -> Any:
            started = time.process_time()
            try:
                return function(*arguments, **keywords)
            finally:
                seconds[part] += time.process_time() - started

        return call

    parts = [(Track, "add"), (Track, "begin"), (Flattener, "exact")]
    with ExitStack() as stack:
        for owner, name, part in [
            *((*each, "record") for each in parts),
            (FeatureModel, "fit", "fit"),
            (loop, "carry_over", "carry"),
            (loop, "catch_up", "catch up"),
        ]:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name), part)))
        yield seconds


def run(case: Case, arm: str, seed: int, rate: float) -> Result:
    """Train one agent, and evaluate it on unseen seeds."""
    on_policy = case.algorithm is PPO
    settings: dict[str, Any] = {"gamma": 0.98, **(PPO_SETTINGS if on_policy else SAC_SETTINGS)}
    settings |= {"learning_rate": rate, **case.settings}
    optimiser = {"optimizer_kwargs": {"fused": True, "eps": 1e-5 if on_policy else 1e-8}}
    settings["policy_kwargs"] = optimiser | settings.get("policy_kwargs", {})
    env = VecNormalize(
        case.env(arm, 8 if on_policy else 1), gamma=settings["gamma"], norm_reward=on_policy
    )
    agent = case.algorithm("MlpPolicy", env, seed=1000 * (seed + 1), device="cpu", **settings)
    log, started = EpisodeLog(), time.process_time()
    with overhead() as seconds:
        if arm == "learn":
            learn(agent, case.steps, log, progress=False)
        else:
            agent.learn(case.steps, log)
    seconds["all"] = time.process_time() - started
    test = evaluation_env(agent.get_env(), case.env(arm, 4))
    test.seed(10**6 + 100 * seed)
    final = evaluate_policy(agent, test, 12)[0]
    env.close()
    test.close()
    model = getattr(env, "feature_model", None)
    return {
        "return": float(np.mean(final)),
        "episodes": log.episodes,
        "refits": getattr(agent, "refits", []),
        "features": model and model.n_features,
        "seconds": seconds,
    }


def stored(folder: Path, name: str, arm: str, seed: int, rate: float) -> Result:
    """Return a run's result from the folder, after training it if it is missing."""
    case = CASES[name]
    path = folder / f"{name}-{case.steps}-{arm}-{rate}-{seed}.json"
    if path.exists():
        return dict(json.loads(path.read_text()))
    result = run(case, arm, seed, rate)
    with replacing(path) as file:
        file.write(json.dumps(result).encode())
    return result


def best_rate(folder: Path, name: str) -> float:
    """Return the learning rate that suits the case's baseline, judged on a seed of its own."""
    case = CASES[name]

    def late_return(rate: float) -> float:
        result = stored(folder, name, case.arms[0], TUNING_SEED, rate)
        return float(np.mean([r for step, r in result["episodes"] if step > case.steps / 2]))

    return max(RATES, key=late_return)


def steps_to(result: Result, mark: float, window: int) -> float:
    """Return when the mean return of the last training episodes first reached the mark."""
    steps, returns = np.transpose(result["episodes"])
    reached = np.convolve(returns, np.ones(window) / window, "valid") >= mark
    return float(steps[window - 1 + reached.argmax()]) if reached.any() else np.inf


def changes_at_refits(result: Result, window: int) -> Iterator[float]:
    """Yield the change of the return at each refit, in standard deviations of that before it."""
    steps, returns = np.transpose(result["episodes"])
    for refit in result["refits"]:
        before, after = returns[steps <= refit["step"]], returns[steps > refit["step"]]
        if refit["taken"] and len(before) > 1 and len(after):
            yield (after[:window].mean() - before[-window:].mean()) / before[-window:].std(ddof=1)


def row(name: str, rate: float, runs: dict[str, list[Result]]) -> list[str]:
    """Sum up one case. A share counts from a random policy's return."""
    case, ours = CASES[name], runs["learn"]
    theirs, window = runs[case.arms[0]], WINDOW[case.algorithm]
    means = {arm: np.mean([each["return"] for each in runs[arm]]) for arm in runs}
    floor = random_return(case)
    mark = floor + 0.9 * (means[case.arms[0]] - floor)
    times = [np.median([steps_to(each, mark, window) for each in arm]) for arm in (theirs, ours)]
    changes = [change for each in ours for change in changes_at_refits(each, window)]
    seconds = {part: sum(each["seconds"][part] for each in ours) for part in ours[0]["seconds"]}
    training = seconds.pop("all") - sum(seconds.values())
    return [
        f"{name}, {case.steps:,} steps, rate {rate:g}, {len(ours)} seeds",
        ", ".join(f"{arm} {mean:,.1f}" for arm, mean in {"random": floor, **means}.items()),
        f"{(means['learn'] - floor) / (means[case.arms[0]] - floor):.2f}",
        " / ".join(f"{each:,.0f}" for each in times),
        " ".join(str(each["features"] or "raw") for each in ours),
        f"{min(changes):+.1f} of {len(changes)}" if changes else "none",
        " + ".join(f"{each / training:.0%}" for each in seconds.values()),
    ]


def random_return(case: Case) -> float:
    episodes = explore(case.make(), 20_000, "uniform", progress=False)
    return float(np.mean([rewards.sum() for rewards in episodes.rewards[:-1]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(5)))
    parser.add_argument("--store", type=Path, default=Path("runs/refits"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    rows = []
    for name in arguments.cases:
        rate, arms = best_rate(arguments.store, name), CASES[name].arms
        runs: dict[str, list[Result]] = {arm: [] for arm in arms}
        for seed in arguments.seeds:
            runs["learn"].append(ours := stored(arguments.store, name, "learn", seed, rate))
            # Where no fit is taken, the run of `learn` is the raw one.
            same = arms == CLEAN and not ours["features"]
            runs[arms[0]].append(
                ours if same else stored(arguments.store, name, arms[0], seed, rate)
            )
        rows.append(row(name, rate, runs))
    print(markdown_table([dict(zip(HEADINGS, each, strict=True)) for each in rows]))


if __name__ == "__main__":
    main()
