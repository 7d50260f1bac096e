"""What the tests of `learn` share."""

from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from sb3_contrib import TQC, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3

from pfa_gym import FeatureModel
from tests.wrappers.toys import Spring

OFF_POLICY = {"buffer_size": 2000, "learning_starts": 50, "batch_size": 16, "train_freq": 25}
SETTINGS = {
    PPO: {"n_steps": 50, "batch_size": 50, "n_epochs": 1},
    MaskablePPO: {"n_steps": 50, "batch_size": 50, "n_epochs": 1},
    A2C: {"n_steps": 50},
    **dict.fromkeys((SAC, TD3, DQN, TQC), OFF_POLICY),
}
PLAIN = {"expansion": None, "predictions": (1,), "order": 2}


class Switch(Spring):
    """A `Spring` with three actions, the last of which is masked."""

    def __init__(self):
        super().__init__(spaces.Discrete(3))

    def action_masks(self):
        return np.array([True, True, False])


def env_for(algorithm):
    """Return the maker of an env that suits an algorithm, and that reuses no buffer."""
    make = Switch if algorithm in (DQN, MaskablePPO) else Spring
    return lambda: gym.wrappers.TransformObservation(make(), np.copy, None)


def agent_on(env, algorithm=PPO, policy="MlpPolicy", **keywords):
    small = {"policy_kwargs": {"net_arch": [16]}} if policy != "CnnPolicy" else {}
    return algorithm(policy, env, **{"seed": 0, **SETTINGS[algorithm], **small, **keywords})


def fitted(recorder, **keywords):
    return FeatureModel.fit(recorder.episodes(), **PLAIN | keywords)


def keyed(make):
    """Return the maker of an env whose six channels come under two keys, beside a choice."""
    box = partial(spaces.Box, -np.inf, np.inf)
    space = spaces.Dict(a=box((2,)), b=box((2, 2)), side=spaces.Discrete(2))

    def split(x):
        return {"a": x[:2].copy(), "b": x[2:].reshape(2, 2).copy(), "side": int(x[0] > 0)}

    return lambda: gym.wrappers.TransformObservation(make(), split, space)
