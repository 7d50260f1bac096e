"""The runs that must finish before another can start: tuning runs, and true-state runs."""

from collections.abc import Container
from dataclasses import replace
from statistics import fmean

from pfa_agents.comparison.report import Report
from pfa_agents.comparison.store import Store
from pfa_agents.training.experiments import TUNING_SEED, Run
from pfa_agents.training.results import Result


class Planner:
    """Completes a run's settings from the results in `store`. `failed` holds keys of runs."""

    def __init__(self, store: Store, failed: Container[str]) -> None:
        self._store, self._failed = store, failed

    def needed_for(self, run: Run) -> list[Run]:
        """Return the runs that `run` depends on as far as they are known, and then itself."""
        needed = tuning_runs(run)
        for reference in _references(run):
            needed += self.needed_for(reference)
        return [*needed, *filter(None, [self.complete(run)])]

    def complete(self, run: Run) -> Run | None:
        """Return `run` with its learning rate and its mark, or None while either is unknown."""
        if tuning := tuning_runs(run):
            if (rate := self._best_rate(tuning)) is None:
                return None
            run = replace(run, learning_rate=rate)
        if references := _references(run):
            results = {}
            for reference in map(self.complete, references):
                if reference is None or (result := self._store.load(reference)) is None:
                    return None
                results[reference.seed] = result
            run = replace(run, mark=Report(run.experiment, {"state": results}).mark)
        return run

    def _best_rate(self, tuning: list[Run]) -> float | None:
        scores = {}
        for each in tuning:
            if result := self._store.load(each):
                scores[each.learning_rate] = _score(result)
            elif self._store.key(each) not in self._failed:
                return None
        return max(scores, key=scores.__getitem__, default=None)


def _score(result: Result) -> float:
    """Add the last quarter of training to the final return, which alone is too much luck."""
    episodes = zip(result.episode_ends, result.episode_returns, strict=True)
    late = [value for end, value in episodes if end > 0.75 * result.total_steps]
    return result.final_return + fmean(late or [result.final_return])


def tuning_runs(run: Run) -> list[Run]:
    """Return the runs that choose the learning rate of `run`, if there is a choice."""
    rates = run.experiment.rates
    tuning = [replace(run, seed=TUNING_SEED, mark=None, learning_rate=rate) for rate in rates]
    return tuning if len(tuning) > 1 else []


def _references(run: Run) -> list[Run]:
    """Return the true-state runs that set the mark, if `run` trains on until it reaches that."""
    experiment = run.experiment
    if run.representation != "raw" or experiment.raw_limit <= experiment.steps:
        return []
    return [Run(experiment, "state", seed) for seed in experiment.seeds]
