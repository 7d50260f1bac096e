"""What reward and termination depend on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask, pairwise_products
from pfa_gym.data.transitions import (
    Transitions,
    explained,
    product_shares,
    standardised,
    unexplained,
)

LEAST_EVENTS = 100
"""An outcome can be judged by only if it left its usual value this often."""
_LEAST_SHARE = 0.002
_LEAST_GATE = 0.02
_MOST_FACTORS = 12
_KNOTS = (0.02, 0.1, 0.5, 0.8, 0.9, 0.95, 0.98)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Reward and termination, less what the action alone explains, such as a cost of effort.

    Attributes
    ----------
    values : ndarray of shape (N, n)
        Standardised; one column for each outcome that is left varying.
    frequent : bool
        Whether any of them varied often enough to judge by.
    """

    values: Array
    frequent: bool

    @classmethod
    def of(cls, steps: Transitions) -> Self:
        """Take the outcomes of the transitions."""
        outcomes = steps.outcomes - steps.outcomes[0]
        left = unexplained(outcomes, steps.ones, steps.actions, pairwise_products(steps.actions))
        varying = left.std(axis=0) > 1e-5 * np.abs(outcomes).max(axis=0)
        values = left[:, varying] / left[:, varying].std(axis=0)
        # For an outcome that is zero but for k equal events, this ratio is about k.
        events = np.abs(values - np.median(values, axis=0)).sum(axis=0) ** 2 / len(values)
        return cls(values, bool(np.any(events >= LEAST_EVENTS)))

    def left_by(self, steps: Transitions, ranked: list[int]) -> Array:
        """Return what a model of the ``ranked`` sources and the action leaves of the outcomes."""
        if not ranked:
            return self.values
        fitted = explained(self.values, quadratic_model(steps, ranked))
        return unexplained(self.values, bent(fitted))

    def effects(self, steps: Transitions, ranked: list[int], rest: Mask) -> Array:
        """Return the share of an outcome's variance that each of the ``rest`` would add.

        A source may act alone, by its step, or times an action or any source. It may also say
        when the outcome is at stake, as a ball's height does: then it explains the size of what
        the others leave.
        """
        left = self.left_by(steps, ranked)
        known = steps.ones, steps.now[:, ranked]
        others = standardised(unexplained(steps.now[:, rest], *known))
        moves = standardised(unexplained((steps.after - steps.now)[:, rest], *known, steps.actions))
        factors = np.hstack([steps.ones, steps.actions, steps.now[:, ranked], others])
        shares = product_shares(left, factors, others).max(axis=(0, 1))
        by_step = product_shares(left, steps.ones, moves).max(axis=(0, 1))
        stakes = unexplained(np.abs(left), *known, steps.now[:, ranked] ** 2)
        gates = product_shares(stakes, steps.ones, np.hstack([others, others**2]))
        by_gate = gates.reshape(-1, others.shape[1]).max(axis=0)
        effects = np.zeros(len(rest))
        effects[rest] = np.max([shares, by_step, by_gate * (by_gate > _LEAST_GATE)], axis=0)
        return np.where(effects < _LEAST_SHARE, 0.0, np.minimum(effects, 1.0))

    def reward_choices(self, steps: Transitions, ranked: list[int]) -> bool:
        """Say whether the best action depends on the ``ranked`` sources, as it does on a cue."""
        shares = product_shares(self.values, steps.actions, steps.now[:, ranked])
        return bool(np.any(shares > _LEAST_SHARE))


def quadratic_model(steps: Transitions, ranked: list[int]) -> Array:
    """Return columns linear in the sources, and quadratic in the first of them and the action."""
    leading = np.hstack([steps.now[:, ranked[:_MOST_FACTORS]], steps.actions])
    linear = steps.now[:, ranked], steps.after[:, ranked], steps.actions
    return pairwise_products(leading, steps.ones, *linear)


def bent(fitted: Array) -> Array:
    """Return columns that span bent lines through a fit: outcomes often switch at a threshold."""
    knots = np.quantile(fitted, _KNOTS, axis=0)
    return np.hstack([np.ones((len(fitted), 1)), fitted, *np.maximum(fitted, knots[:, None])])
