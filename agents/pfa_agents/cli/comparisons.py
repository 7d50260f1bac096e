"""The options and the output of every program that compares representations."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pfa_agents.cli.values import count, user_path, writable_folder
from pfa_agents.comparison.engine import compare
from pfa_agents.comparison.report import Report
from pfa_agents.comparison.tables import file_stem, table, write_csv
from pfa_agents.training.experiments import Experiment, Run


def add_running_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where runs are trained and kept."""
    add = parser.add_argument_group("running").add_argument
    add("--folder", type=user_path, default="runs", help="where results go (default: runs)")
    add("--jobs", type=count, default=-1, help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask scheduler's workers instead")
    add("--refit", action="store_true", help="fit again; retrain runs whose features changed")
    add("--redo", action="store_true", help="delete these runs' stored results first")


def run_experiments(
    experiments: Sequence[Experiment],
    options: argparse.Namespace,
    select: Callable[[Run], bool] = lambda run: True,
) -> list[Report]:
    """Call `compare` as the running options say."""
    reports = compare(
        experiments,
        writable_folder(options.folder),
        jobs=options.jobs,
        scheduler=options.scheduler,
        select=select,
        refit=options.refit,
        redo=options.redo,
    )
    trained, reused = sum(each.trained for each in reports), sum(each.reused for each in reports)
    print(f"Trained {trained} runs and reused {reused} stored runs.", end="\n\n")
    return reports


def print_and_save(report: Report, folder: Path) -> None:
    """Print the report's table, and write its CSV file and its plot."""
    from pfa_agents.comparison.curves import write_plot

    print(table(report), end="\n\n")
    if report.results:
        stem = folder / file_stem(report)
        write_csv(report, f"{stem}.csv")
        write_plot(report, f"{stem}.png")
        print(f"Wrote {stem}.csv and {stem}.png", end="\n\n")


def raise_failures(reports: Sequence[Report], options: argparse.Namespace) -> None:
    """Raise an error if any run failed."""
    failures = [failure for report in reports for failure in report.failures.values()]
    if not failures:
        return
    if "traceback" in options:
        print(*{failure.details for failure in failures}, sep="\n", file=sys.stderr)
    raise RuntimeError(
        f"{len(failures)} of the runs failed. The others are stored, and the same command tries "
        f"only these again. The first: {failures[0].message}"
    )
