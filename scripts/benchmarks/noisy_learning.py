"""Compare PPO on filtered features with PPO on four stacked frames, where sensors are noisy.

Runs are stored as they finish, so the same command resumes after an interruption. POPGym's rows
need the `popgym` package.
"""

import argparse
from collections.abc import Sequence
from typing import Any

from pfa_agents import Experiment, Task, table
from pfa_agents.cli.comparisons import add_running_options, raise_failures, run_experiments
from pfa_agents.cli.program import Parser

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


def main(options: argparse.Namespace) -> None:
    chosen = [each for each in (*NOISY, *POPGYM, CLEAN) if options.match in each.title]
    reports = run_experiments(
        chosen, options, lambda run: run.representation in options.representations
    )
    print("\n\n".join(map(table, reports)))
    raise_failures(reports, options)


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("--representations", nargs="*", choices=NAMES, default=NAMES, help="train only these")
    add("--match", default="", metavar="TEXT", help="only where the title holds this text")
    add_running_options(parser)
    parser.run(main)
