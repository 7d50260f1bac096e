"""Episodes as plain arrays, and their split into a part to fit on and a part to judge on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.data.held_out import Split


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


def first_steps(rollouts: Iterable[Rollout], steps: int) -> list[Rollout]:
    """Return the rollouts up to so many steps in all."""
    taken = []
    for rollout in rollouts:
        if steps <= 0:
            break
        taken.append(rollout.piece(0, steps))
        steps -= len(rollout)
    return taken


def spread_over(rollouts: Sequence[Rollout], steps: int, run: int) -> list[Rollout]:
    """Return about so many steps, in evenly spread pieces of at most ``run``."""
    if (total := sum(map(len, rollouts))) <= steps:
        return list(rollouts)
    pieces = [each.piece(i, i + run) for each in rollouts for i in range(0, len(each), run)]
    chosen = np.linspace(0, len(pieces) - 1, len(pieces) * steps // total).astype(int)
    return [pieces[i] for i in chosen]


def hold_out(rollouts: Sequence[Rollout]) -> tuple[list[Rollout], list[Rollout]]:
    """Return the runs of steps that `Split` leaves to fit on, and those that it holds out."""
    held_out = Split.of([len(rollout) for rollout in rollouts]).held_out
    changes = np.flatnonzero(np.diff(held_out)) + 1
    parts: tuple[list[Rollout], list[Rollout]] = [], []
    first = 0
    for rollout in rollouts:
        cuts = changes[(changes > first) & (changes < first + len(rollout))] - first
        for start, stop in pairwise([0, *cuts, len(rollout)]):
            parts[int(held_out[first + start])].append(rollout.piece(start, stop))
        first += len(rollout)
    return parts


def moments_of(
    rollouts: Sequence[Rollout], depth: int, lag: int = 1, use_actions: bool = True
) -> LaggedMoments:
    """Accumulate the rollouts' observations and, if wanted, their actions."""
    width = None if use_actions else 0
    # No action follows the last observation. No prediction reads the one repeated there.
    actions = [np.concatenate([each.actions, each.actions[-1:]])[:, :width] for each in rollouts]
    return LaggedMoments.of([each.observations for each in rollouts], actions, depth=depth, lag=lag)
