"""Compare PPO on filtered features with PPO on four stacked frames, where sensors are noisy.

Runs are stored as they finish, so the same command resumes after an interruption. POPGym's rows
need the `popgym` package.
"""

import argparse
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from pfa_agents import Experiment, Task, table
from pfa_agents.cli.comparisons import add_running_options, raise_failures, run_experiments
from pfa_agents.cli.program import Parser
from pfa_agents.comparison.report import Report
from pfa_agents.training.experiments import EVALUATION_SEED, N_ENVS

VELOCITIES = {"Pendulum-v1": (2,), "Hopper-v5": tuple(range(5, 11))}
RATES = (1e-3, 3e-4)
NAMES = ("state", "frame-stack", "pfa")


def experiment(task: Task, title: str, names: Sequence[str], **settings: Any) -> Experiment:
    discount = {"gamma": 0.9} if "Pendulum" in task.name else {}
    settings = {"steps": 100_000, "seeds": range(4), "learning_rates": RATES, **settings}
    return Experiment(task, representations=names, agent_kwargs=discount, title=title, **settings)


NOISY = [
    experiment(
        Task(env_id, hidden=hidden, sensor_noise=0.3),
        f"{env_id.partition('-')[0]}, 30% noise{', velocities hidden' if hidden else ''}",
        NAMES,
    )
    for env_id, velocities in VELOCITIES.items()
    for hidden in ((), velocities)
]
POPGYM = [
    experiment(Task(f"popgym:popgym-NoisyPositionOnly{name}Easy-v0"), f"POPGym {name}", NAMES[1:])
    for name in ("CartPole", "Pendulum")
]
CLEAN = experiment(
    Task("CartPole-v1", hidden=(1, 3), sensor_noise=0.0),
    "CartPole, velocities hidden",
    NAMES,
    steps=50_000,
    seeds=range(10),
)


def recurrent(report: Report, rate: float, seed: int) -> tuple[float, int]:
    """Return RecurrentPPO's return and its steps, after as much CPU time as PFA's runs took."""
    settings: Any = report.experiment.agent_settings | {"learning_rate": rate}
    envs = VecMonitor(DummyVecEnv([report.experiment.task.make] * N_ENVS))
    env = VecNormalize(envs, gamma=settings["gamma"])
    agent = RecurrentPPO(
        "MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 32}, seed=seed, **settings
    )
    deadline = time.process_time() + np.mean([each.seconds for each in report.of("pfa")])
    agent.learn(report.experiment.steps, lambda *_: time.process_time() < deadline)
    env.training = False
    env.seed(EVALUATION_SEED)
    returns = evaluate_policy(agent, env, report.experiment.evaluation_episodes)[0]
    return float(np.mean(returns)), agent.num_timesteps


def main(options: argparse.Namespace) -> None:
    chosen = [each for each in (*NOISY, *POPGYM, CLEAN) if options.match in each.title]
    reports = run_experiments(
        chosen, options, lambda run: run.representation in options.representations
    )
    print("\n\n".join(map(table, reports)))
    raise_failures(reports, options)
    torch.set_num_threads(1)
    for report in reports:
        if options.recurrent and report.experiment in POPGYM:
            returns, steps = np.mean([recurrent(report, RATES[0], seed) for seed in (0, 1)], axis=0)
            print(f"{report.experiment.title}, RecurrentPPO: {returns:.2f} at {steps:,.0f} steps")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("--representations", nargs="*", choices=NAMES, default=NAMES, help="train only these")
    add("--match", default="", metavar="TEXT", help="only where the title holds this text")
    add("--recurrent", action="store_true", help="add RecurrentPPO on POPGym, which is not stored")
    add_running_options(parser)
    parser.run(main)
