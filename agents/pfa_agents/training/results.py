"""What a run measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

WINDOW = 20
"""A learning curve is the mean return of this many latest training episodes."""


@dataclass(frozen=True)
class Result:
    """The figures of one run.

    Attributes
    ----------
    final_return : float
        The mean return of the deterministic evaluation at the end of the step budget.
    success_rate : float or None
        The share of evaluation episodes with ``info["is_success"]``, if the env reports it.
    random_return : float or None
        A random policy's mean return on those episodes. Tuning runs leave it out.
    n_features : int
        The width of the agent's input, less any predictions.
    exploration_steps, total_steps : int
        Env steps taken before training, and in all.
    episode_ends, episode_returns : list
        The step at which each training episode ended, exploration included, and its return.
    fingerprint : str
        Identifies the fitted features, if there are any.
    seconds : float
        CPU time of training and evaluation.
    learning_rate : float or None
    """

    final_return: float
    success_rate: float | None
    random_return: float | None
    n_features: int
    exploration_steps: int
    total_steps: int
    episode_ends: Sequence[int]
    episode_returns: Sequence[float]
    fingerprint: str
    seconds: float
    learning_rate: float | None = None

    def curve(self) -> NDArray[np.float64]:
        """Return the learning curve's value at each of `episode_ends`."""
        totals = np.concatenate([[0.0], np.cumsum(self.episode_returns)])
        last = np.arange(1, len(totals))
        first = np.maximum(last - WINDOW, 0)
        curve: NDArray[np.float64] = (totals[last] - totals[first]) / (last - first)
        return curve

    def steps_to(self, mark: float) -> int | None:
        """Return the steps after which a whole window of episodes first averaged `mark`."""
        reached = np.flatnonzero(self.curve()[WINDOW - 1 :] >= mark)
        return self.episode_ends[reached[0] + WINDOW - 1] if reached.size else None
