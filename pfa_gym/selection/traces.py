"""Summaries of an episode so far, to take out what independent processes have in common."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import lfilter

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.data.transitions import Transitions

_DECAYS = (0.0, 0.5, 0.75, 0.88, 0.95, 0.98, 0.995)


@dataclass(frozen=True, eq=False)
class Traces:
    """Leaky sums over the episode so far, at several time scales, one row for each transition.

    Attributes
    ----------
    of_age : ndarray
        Sums of a constant, which span smooth functions of the time since the reset.
    both : ndarray
        Those, and sums of the actions up to and including the current one.
    """

    of_age: Array
    both: Array

    @classmethod
    def of(cls, steps: Transitions) -> Self:
        """Run the sums over the transitions."""
        of_age = np.array(_DECAYS[1:]) ** np.arange(steps.ages.max() + 1)[:, None]
        of_age = np.hstack([steps.ones, of_age[steps.ages]])
        previous_end = np.arange(len(steps)) - steps.ages - 1
        sums = [steps.earlier(steps.actions) * (steps.ages > 0)[:, None]]
        for decay in _DECAYS if steps.actions.size else ():
            running = lfilter([1.0], [1.0, -decay], steps.actions, axis=0)
            carried = np.where(previous_end < 0, 0.0, decay ** (steps.ages + 1.0))
            sums.append(running - carried[:, None] * running[previous_end])
        return cls(of_age, np.hstack([of_age, *sums]))

    def shares(self, steps: Transitions) -> tuple[Array, Array]:
        """Return the shares of each source's step, and of its level, that the actions explain."""
        columns = np.hstack([steps.after - steps.now, steps.now])
        gram, cross = self.both.T @ self.both, self.both.T @ columns
        by_both, by_age = (
            np.sum(cross[:n] * regress(gram[:n, :n], cross[:n]), axis=0) / len(steps)
            for n in (len(gram), self.of_age.shape[1])
        )
        shares = (by_both - by_age) / (columns.var(axis=0) + 1e-10)
        of_step, of_level = np.split(shares - 2 * len(gram) / len(steps), 2)
        return of_step, of_level
