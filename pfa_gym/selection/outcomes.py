"""Reward and termination, taken apart into events and amounts that one model can each explain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from pfa_gym.analysis.linalg import Array, Mask, pairwise_products
from pfa_gym.data.transitions import Transitions, unexplained

_KNOTS = np.linspace(-2.5, 2.5, 11)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Values on some rows of the table. An event's are 0 and 1."""

    rows: NDArray[np.intp]
    values: Array
    is_event: bool

    @cached_property
    def scales(self) -> Array:
        """Columns that span smooth ways to rescale an amount. The first is its normal score."""
        scores = ndtri(rankdata(self.values) / (len(self.values) + 1))
        bends = np.maximum(scores[:, None], _KNOTS)
        return np.column_stack(
            [scores, self.values - self.values.mean(), bends, np.ones(len(scores))]
        )


def outcomes_of(steps: Transitions) -> list[Outcome]:
    """Return termination, the ordinary rewards, and the terminal ones, as far as they vary.

    A reward that mostly has one value is two outcomes: whether it left that value, and how far.
    """
    rewards, ended = steps.outcomes.T
    found = [Outcome(np.arange(len(steps)), ended, True)]
    for rows in (np.flatnonzero(ended == 0), np.flatnonzero(ended)):
        while len(rows):
            values, counts = np.unique(rewards[rows], return_counts=True)
            if 2 * counts.max() < len(rows) or _is_effort(steps, rows):
                found.append(Outcome(rows, rewards[rows], False))
                break
            unusual = rewards[rows] != values[counts.argmax()]
            found.append(Outcome(rows, unusual.astype(float), True))
            rows = rows[unusual]
    return [each for each in found if _can_be_judged(each.values, steps.split.held_out[each.rows])]


def _is_effort(steps: Transitions, rows: NDArray[np.intp]) -> bool:
    """Say whether the actions alone set these rewards.

    An agent at full throttle mostly pays one price. Whether it does so tells of the agent, and
    not of the task.
    """
    rewards = steps.outcomes[rows, 0]
    terms = pairwise_products(np.hstack([steps.ones[rows], steps.actions[rows]]))
    return bool(unexplained(rewards, terms).var() <= 1e-6 * rewards.var())


def _can_be_judged(values: Array, held_out: Mask) -> bool:
    seen = values[~held_out]
    return bool(held_out.any() and len(seen) and np.ptp(seen) > 1e-6 * np.abs(seen).max())
