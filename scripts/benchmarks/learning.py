"""Measure how well agents learn on each representation, and check the training targets.

Runs are stored as they finish, so the same command resumes after an interruption. Tables cover
every stored run of the chosen suites, whichever runs were chosen to train.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import mean
from typing import Any

from pfa_agents import MIXED, REPRESENTATIONS, Experiment, Report, Task, table, write_csv
from pfa_agents.cli.comparisons import (
    add_running_options,
    raise_failures,
    run_experiments,
)
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path, writable_folder
from pfa_agents.comparison.curves import write_plot
from pfa_agents.text import markdown_table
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
RIVALS = ("raw", "pca", "sklearn-sfa")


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

Target = tuple[str, str, bool]  # what is asked, what was measured, and whether that meets it


def normalised(reports: Sequence[Report], name: str) -> list[float]:
    estimates = [report.normalised_return(name) for report in reports]
    return [estimate.mean if estimate else float("nan") for estimate in estimates]


def mixed_targets(reports: Sequence[Report]) -> Iterator[Target]:
    pfa = mean(normalised(reports, "pfa"))
    rival, name = max((mean(normalised(reports, name)), name) for name in RIVALS)
    yield "Mixed: mean normalised return ≥ 0.85", f"{pfa:.2f}", pfa >= 0.85
    figure = f"{pfa - rival:.2f} above {REPRESENTATIONS[name]}"
    yield "Mixed: ≥ 0.4 above the best of raw, PCA and sklearn-sfa", figure, pfa - rival >= 0.4


def clean_targets(reports: Sequence[Report]) -> Iterator[Target]:
    pfa = normalised(reports, "pfa")
    yield "Clean: mean normalised return ≥ 0.95", f"{mean(pfa):.2f}", mean(pfa) >= 0.95
    figure = ", ".join(f"{each:.2f}" for each in pfa)
    yield "Clean: no env below 0.85", figure, all(each >= 0.85 for each in pfa)


def hidden_targets(reports: Sequence[Report]) -> Iterator[Target]:
    for report in reports:
        noisy = bool(report.experiment.task.sensor_noise)
        for name in HISTORIES if noisy else HISTORIES[:1]:
            pfa, rival = (mean(each.final_return for each in report.of(n)) for n in ("pfa", name))
            asked = f"return {'>' if noisy else '≥'} that of {REPRESENTATIONS[name].lower()}"
            met = pfa > rival if noisy else pfa >= rival
            yield f"{report.experiment.title}: {asked}", f"{pfa:.1f} against {rival:.1f}", met


def speed_targets(reports: Sequence[Report]) -> Iterator[Target]:
    (report,) = reports
    for name, share in (("raw", 0.5), ("pca", 1.0)):
        asked = f"{report.experiment.title}: steps to 90% ≤ {share} × {REPRESENTATIONS[name]}'s"
        pfa, rival = report.steps_to_mark("pfa"), report.steps_to_mark(name)
        if pfa is None or rival is None:
            yield asked, "the true-state agent did not learn", False
            continue
        figures = [f"{'> ' if missed else ''}{steps.mean:,.0f}" for steps, missed in (pfa, rival)]
        yield asked, " against ".join(figures), not pfa[1] and pfa[0].mean <= share * rival[0].mean


# Each suite's targets, and the representations that they read besides PFA.
TARGETS: dict[str, tuple[Callable[[Sequence[Report]], Iterator[Target]], Sequence[str]]] = {
    "mixed": (mixed_targets, ("state", *RIVALS)),
    "clean": (clean_targets, ("state",)),
    "hidden": (hidden_targets, HISTORIES),
    **dict.fromkeys(SIMULATORS, (speed_targets, ("state", "raw", "pca"))),
}


def target_table(suite: str, reports: Sequence[Report]) -> str:
    targets, names = TARGETS[suite]
    done = [len(r.of(name)) / len(r.experiment.seeds) for r in reports for name in ("pfa", *names)]
    if not min(done):
        return f"The targets need runs of pfa, {', '.join(names)} in every table."
    partial = "" if min(done) == 1 else " so far"
    return markdown_table(
        [
            {"Target for PFA": asked, "Measured": figure, "Met": ("yes" if met else "no") + partial}
            for asked, figure, met in targets(reports)
        ]
    )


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
        tables = [*map(table, part), *([target_table(suite, part)] if suite in TARGETS else [])]
        print(text := "\n\n".join(tables) + "\n")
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
