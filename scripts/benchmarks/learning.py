"""Measure how well agents learn on each representation.

Runs are stored as they finish, so the same command resumes after an interruption. Tables cover
every stored run of the chosen suites, whichever runs were chosen to train.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pfa_agents import MIXED, REPRESENTATIONS, Experiment, Task, table, write_csv
from pfa_agents.cli.comparisons import (
    add_running_options,
    raise_failures,
    run_experiments,
)
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path, writable_folder
from pfa_agents.comparison.curves import write_plot
from pfa_agents.training.experiments import Run
from pfa_agents.training.presets import SIMULATORS
from pfa_gym.data.storage import replacing

STEPS = {
    "CartPole-v1": 80_000,
    "Pendulum-v1": 150_000,
    "Hopper-v5": 300_000,
    "HalfCheetah-v5": 300_000,
}
VELOCITIES = {"CartPole-v1": (1, 3), "Pendulum-v1": (2,)}
# PPO ends some runs on CartPole in a slump, and finds a much faster gait in some on HalfCheetah.
# Inputs that differ little take more than five seeds to tell apart there.
MORE_SEEDS = {"CartPole-v1": 15, "HalfCheetah-v5": 10}
HISTORIES = ("frame-stack", "differences")


def experiment(task: Task, variant: str, names: Sequence[str], **settings: Any) -> Experiment:
    return Experiment(
        task,
        representations=names,
        agent_kwargs={"gamma": 0.9} if task.name == "Pendulum-v1" else {},
        title=f"{task.name.partition('-')[0]}, {variant}",
        **{"steps": STEPS[task.name], **settings},
    )


def with_more_seeds(task: Task, variant: str, names: Sequence[str]) -> Experiment:
    return experiment(task, variant, names, seeds=range(MORE_SEEDS.get(task.name, 5)))


SUITES = {
    "mixed": [
        experiment(
            Task(env_id, distractors=MIXED),
            "mixed distractors",
            [name for name in REPRESENTATIONS if name not in (*HISTORIES, "pca-stack", "cnn")],
        )
        for env_id in STEPS
    ],
    "clean": [with_more_seeds(Task(env_id), "clean", ("state", "pfa")) for env_id in STEPS],
    "hidden": [
        with_more_seeds(
            Task(env_id, hidden=hidden, sensor_noise=noise),
            f"velocities hidden, {noise:.0%} noise",
            ("state", *HISTORIES, "pfa"),
        )
        for noise in (0.0, 0.1)
        for env_id, hidden in VELOCITIES.items()
    ],
    **{name: [simulator] for name, simulator in SIMULATORS.items()},
    "sac": [
        experiment(
            Task("Pendulum-v1", distractors=MIXED),
            "mixed distractors",
            ("state", "raw", "pfa"),
            algorithm="sac",
            steps=24_000,
        )
    ],
}


def main(options: argparse.Namespace) -> None:
    def select(run: Run) -> bool:
        return (
            not options.report
            and run.representation in options.representations
            and run.seed in options.seeds
            and options.match.lower() in run.experiment.title.lower()
        )

    budget = {"steps": options.steps} if options.steps else {}
    chosen = [
        (suite, replace(each, **budget)) for suite in options.suites for each in SUITES[suite]
    ]
    out = writable_folder(options.out or options.folder)
    reports = run_experiments([each for _, each in chosen], options, select)
    for suite in options.suites:
        part = [each for each, (name, _) in zip(reports, chosen, strict=True) if name == suite]
        print(text := "\n\n".join(map(table, part)) + "\n")
        if started := [report for report in part if report.results]:
            stem = out / f"learning-{suite}{f'-{options.steps}-steps' if options.steps else ''}"
            with replacing(f"{stem}.md") as file:
                file.write(text.encode())
            write_csv(started, f"{stem}.csv")
            write_plot(started, f"{stem}.png")
            print(f"Wrote {stem}.md, {stem}.csv and {stem}.png\n")
    raise_failures(reports, options)


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    names = list(REPRESENTATIONS)
    add("--representations", nargs="+", choices=names, default=names, help="train only these")
    seeds = range(max(MORE_SEEDS.values()))
    add("--seeds", nargs="+", type=int, choices=seeds, default=seeds, help="train only these")
    add("--match", default="", metavar="TEXT", help="train only where the title holds this text")
    add("--report", action="store_true", help="train nothing")
    add("--steps", type=count, help="another budget for every run, for a quick trial")
    add("--out", type=user_path, help="where tables and plots go (default: the results' folder)")
    add_running_options(parser)
    parser.run(main)
