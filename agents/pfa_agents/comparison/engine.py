"""Deciding which runs are still to do, and doing them."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm.auto import tqdm

from pfa_agents.comparison.report import Report
from pfa_agents.comparison.store import Store
from pfa_agents.comparison.workers import Failure, Job, outcomes
from pfa_agents.training.checks import check_run
from pfa_agents.training.cluster import workers
from pfa_agents.training.experiments import Experiment, Run
from pfa_agents.training.representations import FITTED
from pfa_agents.training.results import Result


def compare(
    experiments: Experiment | Sequence[Experiment],
    folder: str | Path = "runs",
    *,
    jobs: int = -1,
    scheduler: str | None = None,
    select: Callable[[Run], bool] = lambda run: True,
    refit: bool = False,
    redo: bool = False,
    progress: bool = True,
) -> list[Report]:
    """Train the runs that `folder` does not hold yet, seed by seed, and report on all it holds.

    Parameters
    ----------
    experiments : Experiment or sequence of Experiment
    folder : path
        Each result is stored here as soon as its run ends.
    jobs : int
        Local processes; -1 is one for each core.
    scheduler : str, optional
        A Dask scheduler's address, to use its workers instead. They need no shared disk.
    select : callable
        Which runs to train now. Those that it leaves out are still reported if they are stored.
    refit : bool
        Explore and fit again for stored runs, and train again those whose features changed.
    redo : bool
        Delete the selected runs' results first, as after a change to the env's code.
    progress : bool
        Show progress bars.

    Returns
    -------
    list of Report
        One for each experiment. A run that raised an error is in its ``failures``.
    """
    experiments = [experiments] if isinstance(experiments, Experiment) else experiments
    runs = [run for experiment in experiments for run in experiment.runs() if select(run)]
    runs.sort(key=lambda run: run.experiment.seeds.index(run.seed))
    for run in runs:
        check_run(run)
    store = Store(folder)
    if redo:
        for run in _with_marks(runs, store):
            store.path(run).unlink(missing_ok=True)
    references = [
        Run(run.experiment, "state", seed)
        for run in filter(_needs_mark, runs)
        for seed in run.experiment.seeds
    ]
    with workers(jobs, scheduler):
        failures = _train(references, store, refit, progress)
        remaining = [run for run in _with_marks(runs, store) if run.key not in failures]
        failures |= _train(remaining, store, refit, progress)
    return [
        _report(experiment, _with_marks(experiment.runs(), store), store, failures)
        for experiment in experiments
    ]


def _train(runs: Iterable[Run], store: Store, refit: bool, progress: bool) -> dict[str, Failure]:
    jobs = {}
    for run in runs:
        if (stored := store.load(run)) is None:
            jobs[run.key] = Job(run)
        elif refit and run.representation in FITTED:
            jobs[run.key] = Job(run, unless=stored.fingerprint)
    failures = {}
    with tqdm(desc="Runs", total=len(jobs), unit="run", disable=not (progress and jobs)) as bar:
        for key, outcome in outcomes(jobs, progress):
            run = jobs[key].run
            if isinstance(outcome, Result):
                store.save(run, outcome)
                bar.set_postfix_str(f"{run}: {outcome.final_return:.4g}", refresh=False)
            elif isinstance(outcome, Failure):
                failures[key] = outcome
                bar.write(f"Failed: {run}: {outcome.message}", file=sys.stderr)
            bar.update()
    return failures


def _needs_mark(run: Run) -> bool:
    return run.representation == "raw" and run.experiment.raw_limit > run.experiment.steps


def _with_marks(runs: Iterable[Run], store: Store) -> list[Run]:
    """Give a mark to each run that needs one, or leave it out while its mark is unknown."""
    ready = []
    for run in runs:
        if not _needs_mark(run):
            ready.append(run)
            continue
        references = [Run(run.experiment, "state", seed) for seed in run.experiment.seeds]
        report = _report(run.experiment, references, store, {})
        if len(report.results.get("state", ())) == len(references):
            ready.append(replace(run, mark=report.mark))
    return ready


def _report(
    experiment: Experiment, runs: Iterable[Run], store: Store, failures: dict[str, Failure]
) -> Report:
    report = Report(experiment)
    for run in runs:
        if result := store.load(run):
            report.results.setdefault(run.representation, {})[run.seed] = result
        if run.key in failures:
            report.failures[str(run)] = failures[run.key]
    return report
