"""Playing whole episodes to measure a policy."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from pfa_agents.training.experiments import EVALUATION_SEED

LONGEST_EPISODE = 200_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One entry for each episode played. `successes` is empty unless the env reports them."""

    returns: NDArray[np.float64]
    successes: NDArray[np.bool_]


def evaluate(policy: Callable[[Any], Any], env: VecEnv, episodes: int, seed: int = 0) -> Evaluation:
    """Play `episodes` episodes on unseen seeds.

    Each sub-env plays a fixed share of them, so that short episodes are not favoured.

    Parameters
    ----------
    policy : callable
        From a batch of observations to a batch of actions.
    env : VecEnv
        With a ``VecMonitor`` in it.
    """
    env.seed(EVALUATION_SEED + seed * env.num_envs)
    left = (episodes + np.arange(env.num_envs)) // env.num_envs
    ends, lengths = [], np.zeros(env.num_envs, int)
    observations: Any = env.reset()
    while left.any():
        observations, _, done, infos = env.step(policy(observations))
        lengths = np.where(done | (left == 0), 0, lengths + 1)
        if lengths.max() >= LONGEST_EPISODE:
            raise ValueError(
                f"An episode of the evaluation has not ended after {LONGEST_EPISODE:,} steps. "
                "Wrap the env in gymnasium.wrappers.TimeLimit."
            )
        counted = np.flatnonzero(done & (left > 0))
        left[counted] -= 1
        ends += [infos[index] for index in counted]
    reports_success = any("is_success" in info for info in ends)
    return Evaluation(
        returns=np.array([info["episode"]["r"] for info in ends], dtype=np.float64),
        successes=np.array([bool(info.get("is_success")) for info in ends if reports_success]),
    )


def evaluate_random(env: VecEnv, episodes: int, seed: int = 0) -> Evaluation:
    """Play the same episodes as `evaluate` does with uniformly random actions."""
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return evaluate(
        lambda _: np.array([space.sample() for _ in range(env.num_envs)]), env, episodes, seed
    )
