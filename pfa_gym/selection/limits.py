"""Bounds on the selection's work, and how rollouts are cut down to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pfa_gym.data.held_out import Split
from pfa_gym.data.rollouts import Rollout, spread_over

MOST_STEPS = 60_000
MOST_ACTIONS = 17
MOST_FACTORS = 16
"""Products are formed of so many leading directions."""
MOST_KEPT = 32
"""A task that needs more directions than this keeps all that are not mostly noise."""
MOST_SEARCHED = 128
"""Searches that cost the square of their width take so many of the method's best directions."""
LONGEST_DELAY = 8
"""Rewards are followed back up to so many steps."""


def thinned(rollouts: Sequence[Rollout]) -> list[Rollout]:
    """Return about `MOST_STEPS` steps, in runs that are spread over all of the rollouts."""
    return spread_over(rollouts, MOST_STEPS, MOST_STEPS // 60)


def with_few_actions(rollouts: Sequence[Rollout]) -> list[Rollout]:
    """Replace many action columns by the mixes of them that reward and change go with most."""
    if rollouts[0].actions.shape[1] <= MOST_ACTIONS:
        return list(rollouts)
    seen = ~Split.of([len(each) for each in rollouts]).held_out
    actions = np.concatenate([each.actions for each in rollouts], dtype=np.float32)[seen]
    changes = [np.diff(each.observations.astype(np.float32), axis=0) for each in rollouts]
    rewards = np.concatenate([each.rewards for each in rollouts], dtype=np.float32)
    effects = np.column_stack([np.concatenate(changes), rewards])[seen]
    effects -= effects.mean(axis=0)
    scale, sizes = (np.where((s := each.std(axis=0)) > 0, s, np.inf) for each in (actions, effects))
    cross = actions.T @ effects / np.outer(scale, sizes)
    mixes = np.linalg.svd(cross, full_matrices=False)[0][:, :MOST_ACTIONS] / scale[:, None]
    return [replace(each, actions=each.actions @ mixes) for each in rollouts]
