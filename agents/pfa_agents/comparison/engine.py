"""Deciding which runs are still to do, and doing them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pfa_agents.comparison.jobs import Failure, Job, Outcome, outcomes
from pfa_agents.comparison.planning import Planner, tuning_runs
from pfa_agents.comparison.report import Report
from pfa_agents.comparison.store import Store
from pfa_agents.training.checks import check_experiment
from pfa_agents.training.cluster import workers
from pfa_agents.training.experiments import Experiment, Run
from pfa_agents.training.representations import FITTED
from pfa_agents.training.results import Result
from pfa_gym.exploration import progress_bar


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
        Which runs to train now, with the tuning runs that choose their learning rates. Those
        that it leaves out are still reported if they are stored.
    refit : bool
        Explore and fit again for stored runs, and train again those whose features changed.
    redo : bool
        Delete the selected runs' results first.
    progress : bool
        Show progress bars.

    Returns
    -------
    list of Report
        One for each experiment. A run that raised an error is in its ``failures``.
    """
    experiments = [experiments] if isinstance(experiments, Experiment) else experiments
    runs = []
    for experiment in experiments:
        if chosen := [run for run in experiment.runs() if select(run)]:
            check_experiment(experiment, {run.representation for run in chosen})
            runs += chosen
    runs.sort(key=lambda run: run.experiment.seeds.index(run.seed))
    store = Store(folder)
    failures: dict[str, Failure] = {}
    planner = Planner(store, failures)
    if redo:
        _delete(runs, planner, store)
    seen: set[str] = set()
    trained: set[str] = set()
    with workers(jobs, scheduler):
        # Each round's results may settle the learning rate or the mark of further runs.
        while ready := {
            key: each
            for run in runs
            for each in planner.needed_for(run)
            if (key := store.key(each)) not in seen
        }:
            seen.update(ready)
            for key, outcome in _train(ready, store, refit, progress).items():
                if isinstance(outcome, Failure):
                    failures[key] = outcome
                elif outcome is not None:
                    trained.add(key)
    return [_report(each, planner, store, failures, trained) for each in experiments]


def _delete(runs: Sequence[Run], planner: Planner, store: Store) -> None:
    """Delete the runs' results at every learning rate, and their tuning runs."""
    stored = [each for run in runs for each in tuning_runs(run)]
    for run in runs:
        marked = planner.complete(run) or run
        stored += [replace(marked, learning_rate=rate) for rate in run.experiment.rates]
    for run in stored:
        store.path(run).unlink(missing_ok=True)


def _train(
    runs: Mapping[str, Run], store: Store, refit: bool, progress: bool
) -> dict[str, Outcome]:
    jobs = {}
    for key, run in runs.items():
        if (stored := store.load(run)) is None:
            jobs[key] = Job(run)
        elif refit and run.representation in FITTED:
            jobs[key] = Job(run, stored_fingerprint=stored.fingerprint)
    ended = {}
    with progress_bar(progress and bool(jobs), desc="Runs", total=len(jobs), unit="run") as bar:
        for key, outcome in outcomes(jobs, progress):
            run, ended[key] = jobs[key].run, outcome
            if isinstance(outcome, Result):
                store.save(run, outcome)
                bar.set_postfix_str(f"{run}: {outcome.final_return:.4g}", refresh=False)
            elif isinstance(outcome, Failure):
                bar.write(f"Failed: {run}: {outcome.message}", file=sys.stderr)
            bar.update()
    return ended


def _report(
    experiment: Experiment,
    planner: Planner,
    store: Store,
    failures: Mapping[str, Failure],
    trained: set[str],
) -> Report:
    report, found = Report(experiment), set()
    runs = {store.key(each): each for run in experiment.runs() for each in planner.needed_for(run)}
    for key, run in runs.items():
        if result := store.load(run):
            found.add(key)
            if not run.is_tuning:
                report.results.setdefault(run.representation, {})[run.seed] = result
        if key in failures:
            report.failures[str(run)] = failures[key]
    return replace(report, trained=len(found & trained), reused=len(found - trained))
