"""Tiny envs whose best behaviour is known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

HALL = """
    #############
    #.....#.....#
    #.....#.....#
    #.....#.....#
    #.....#.....#
    #...........#
    #...........#
    #############
"""


def hall(sensor="walls", **keywords):
    """Two rooms that meet only at the far end of their wall."""
    return gym.make(
        "pfa_envs:RoomNavigation-v0", layout=HALL, sensor=sensor, goal="random", **keywords
    )


class Tracker(gym.Env):
    """A point that two off-centre thrusters move, and a target that is new in each episode."""

    observation_space = spaces.Dict(
        {key: spaces.Box(-np.inf, np.inf, (2,)) for key in ("achieved_goal", "desired_goal")}
        | {"observation": spaces.Box(-np.inf, np.inf, (1,))}
    )
    action_space = spaces.Box(np.float32([[0, -30]]), np.float32([[2, 10]]))

    def __init__(self, power=0.3, paid=True):
        self.power, self.paid = power, paid

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.target = self.np_random.normal(size=(2, 2))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        assert action in self.action_space
        thrust = (action[0] - [1, -10]) / [1, 20]
        self.place = 0.98 * self.place + self.power * thrust + self.np_random.normal(0, 0.02, 2)
        self.steps += 1
        miss = np.linalg.norm(self.place - self.target)
        return self.observe(), -(miss**2) * self.paid, False, self.steps == 40, {"miss": miss}

    def observe(self):
        values = self.place, self.target, self.np_random.normal(size=1)
        keys = "achieved_goal", "desired_goal", "observation"
        return {key: np.float32(value) for key, value in zip(keys, values, strict=True)}


class Untouchable(gym.Wrapper):
    """Fails the test if it is ever explored."""

    def reset(self, **keywords):
        raise AssertionError("explored")
