"""Episodes as plain arrays, and their split into a part to fit on and a part to judge on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments

_LEAST_PIECES = 24


@dataclass(frozen=True, eq=False)
class Rollout:
    """One episode of T steps.

    Attributes
    ----------
    observations : ndarray of shape (T + 1, d)
        Of any real dtype.
    actions : ndarray of shape (T, a)
    rewards : ndarray of shape (T,)
    terminated : bool
        Whether the last step reached a terminal state, as opposed to being cut off.
    """

    observations: Array
    actions: Array
    rewards: Array
    terminated: bool

    def __len__(self) -> int:
        return len(self.rewards)

    def piece(self, start: int, stop: int) -> Self:
        """Return steps start … stop - 1 as a rollout of their own."""
        return type(self)(
            self.observations[start : stop + 1],
            self.actions[start:stop],
            self.rewards[start:stop],
            self.terminated and stop >= len(self),
        )


def mapped(rollouts: Sequence[Rollout], stage: Callable[[Array], Array]) -> list[Rollout]:
    """Return the rollouts with their observations passed through a stage."""
    return [replace(rollout, observations=stage(rollout.observations)) for rollout in rollouts]


def hold_out(rollouts: Sequence[Rollout]) -> tuple[list[Rollout], list[Rollout]]:
    """Set every fourth episode aside; if there are few, cut them into long pieces first."""
    longest = max(sum(map(len, rollouts)) // _LEAST_PIECES, 1)
    pieces = []
    for rollout in rollouts:
        ends = np.linspace(0, len(rollout), -(-len(rollout) // longest) + 1).astype(int)
        pieces += [rollout.piece(start, stop) for start, stop in pairwise(ends)]
    return [piece for i, piece in enumerate(pieces) if i % 4 != 3], pieces[3::4]


def moments_of(
    rollouts: Sequence[Rollout], depth: int, lag: int = 1, use_actions: bool = True
) -> LaggedMoments:
    """Accumulate the rollouts' observations and, if wanted, their actions."""
    width = None if use_actions else 0
    # No action follows the last observation. No prediction reads the one repeated there.
    actions = [np.concatenate([each.actions, each.actions[-1:]])[:, :width] for each in rollouts]
    return LaggedMoments.of([each.observations for each in rollouts], actions, depth=depth, lag=lag)
