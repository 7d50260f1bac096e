"""Simulators with wide, noisy sensors, and a wrapper that adds distractors to any env.

Importing the package registers its envs with Gymnasium.
"""

import gymnasium as gym

from pfa_envs.distractors import AddDistractors
from pfa_envs.lane.env import LaneKeepingEnv
from pfa_envs.rooms.env import RoomNavigationEnv

__all__ = ["AddDistractors", "LaneKeepingEnv", "RoomNavigationEnv"]

gym.register("LaneKeeping-v0", "pfa_envs:LaneKeepingEnv")
gym.register("RoomNavigation-v0", "pfa_envs:RoomNavigationEnv", max_episode_steps=200)
