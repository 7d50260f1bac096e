"""What a fit was based on, in JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pfa_gym.data.rollouts import Rollout


def describe_rollouts(rollouts: Sequence[Rollout]) -> dict[str, Any]:
    """Count the steps, and sum up the episodes' lengths, the rewards and the terminations."""
    lengths = np.array([len(rollout) for rollout in rollouts])
    rewards = np.concatenate([rollout.rewards for rollout in rollouts], dtype=np.float64)
    return {
        "steps": int(lengths.sum()),
        "episodes": len(rollouts),
        "episode_lengths": {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "rewards": {
            "min": float(rewards.min()),
            "mean": float(rewards.mean()),
            "max": float(rewards.max()),
            "std": float(rewards.std()),
        },
        "terminations": sum(bool(rollout.terminated) for rollout in rollouts),
    }
