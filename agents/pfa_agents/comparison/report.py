"""An experiment's results, set against the random policy and the true-state agent."""

from dataclasses import dataclass, field

import numpy as np

from pfa_agents.comparison.jobs import Failure
from pfa_agents.comparison.statistics import Estimate
from pfa_agents.training.experiments import Experiment
from pfa_agents.training.results import WINDOW, Result

MARK = 0.9


@dataclass(frozen=True)
class Report:
    """The finished runs of an experiment by representation and seed, and the failed ones.

    `trained` and `reused` count the runs that were done now and those that were found stored,
    tuning runs included.
    """

    experiment: Experiment
    results: dict[str, dict[int, Result]] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    trained: int = 0
    reused: int = 0

    @property
    def representations(self) -> list[str]:
        """Those with a finished run, in the experiment's order."""
        return [name for name in self.experiment.representations if name in self.results]

    def of(self, representation: str) -> list[Result]:
        """Return a representation's results, one for each finished seed."""
        return list(self.results.get(representation, {}).values())

    @property
    def random_return(self) -> float | None:
        """A random policy's mean return over the seeds that have a finished run."""
        by_seed = {
            seed: result.random_return
            for name in reversed(self.representations)
            for seed, result in self.results[name].items()
            if result.random_return is not None
        }
        return float(np.mean(list(by_seed.values()))) if by_seed else None

    @property
    def mark(self) -> float | None:
        """90% of the way from the random policy to the end of the true-state learning curve.

        Curves show training episodes, so the true-state agent's training episodes set the mark.
        """
        last = [value for each in self.of("state") for value in each.episode_returns[-WINDOW:]]
        if not last or (random := self.random_return) is None or np.mean(last) <= random:
            return None
        return float(random + MARK * (np.mean(last) - random))

    def normalise(self, final_return: float) -> float | None:
        """Scale a return so that a random policy has 0 and the true-state agent 1.

        There is no such scale unless the true-state agent beat the random policy.
        """
        if (random := self.random_return) is None or not self.of("state"):
            return None
        gain = float(np.mean([each.final_return for each in self.of("state")])) - random
        return (final_return - random) / gain if gain > 0 else None

    def normalised_return(self, representation: str) -> Estimate | None:
        """Return the mean normalised return, if there are results and a scale for them."""
        values = [self.normalise(each.final_return) for each in self.of(representation)]
        return None if not values or None in values else Estimate.of(np.array(values))

    def steps_to_mark(self, representation: str) -> tuple[Estimate, int] | None:
        """Return the mean steps to `mark`, and how many seeds never reached it.

        Such a seed counts with all the steps that it took, which makes the mean a lower bound.
        """
        if (mark := self.mark) is None or not (results := self.of(representation)):
            return None
        steps = [each.steps_to(mark) for each in results]
        counted = [step or each.total_steps for step, each in zip(steps, results, strict=True)]
        return Estimate.of(counted), steps.count(None)
