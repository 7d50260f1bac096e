"""From episodes of features to the table that their dynamics are fitted on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from pfa_gym.analysis.linalg import Array, inverse_root
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.data.rollouts import Rollout, spread_over
from pfa_gym.data.transitions import Transitions

_MOST_VALUES, _ENOUGH_STEPS = 400_000, (4000, 20_000)
_MOST_ACTIONS = 32
_LONGEST_WINDOW, _WIDEST_WINDOW, _STEPS_PER_COLUMN = 12, 400, 30
_MOST_FEATURES = 400
"""Wider readings get no memory."""


def sample(rollouts: Sequence[Rollout]) -> Sequence[Rollout]:
    """Return as many evenly spread episodes, or pieces of long ones, as the fit can use."""
    n = rollouts[0].observations.shape[1]
    enough = max(int(np.clip(_MOST_VALUES // n, *_ENOUGH_STEPS)), 10 * n)
    return spread_over(rollouts, enough, enough // 10)


def tabulate(rollouts: Sequence[Rollout], use_actions: bool) -> tuple[Array, Array, Transitions]:
    """Return the mean action, a map from the others to a few white ones, and steps with those."""
    actions = np.concatenate([rollout.actions for rollout in rollouts], dtype=np.float64)
    resting, moving = actions.mean(axis=0), (np.ptp(actions, axis=0) > 0) & use_actions
    actions -= resting
    steps = Transitions.of([replace(each, actions=each.actions[:, :0]) for each in rollouts])
    steps = replace(steps, now=SOFT_LIMIT(steps.now), after=SOFT_LIMIT(steps.after))
    axes = np.eye(len(resting))[:, moving]
    if axes.shape[1] > _MOST_ACTIONS:  # Keep the combinations that move the features most.
        squares = np.where(moving, np.einsum("ij,ij->j", actions, actions), np.inf)
        effects = actions.T @ (steps.after - steps.now) / squares[:, None]
        axes = effects @ np.linalg.svd(effects, full_matrices=False)[2][:_MOST_ACTIONS].T
    actions = actions @ axes
    white = inverse_root(actions.T @ actions / len(actions))
    return resting, axes @ white, replace(steps, actions=actions @ white)


def window_length(steps: Transitions, order: int | Literal["auto"], lag: int) -> int:
    """Return how many readings the first regression reads: as many as the steps can bear."""
    n, usable = steps.now.shape[1], int(np.count_nonzero(steps.ages > 1))
    width = n + steps.actions.shape[1]
    if n > _MOST_FEATURES or usable < max(len(steps) / 4, 6 * width):
        return 1
    if order != "auto":
        return min((order - 1) * lag + 1, usable // (3 * width))
    columns = min(_WIDEST_WINDOW, usable // _STEPS_PER_COLUMN)
    return int(np.clip(columns // width, 2, _LONGEST_WINDOW))
