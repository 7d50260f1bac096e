"""Tiny envs with known behaviour, and an independent account of a wrapper's output."""

from copy import deepcopy
from functools import cache

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pfa_gym import Episodes, FeatureModel, explore
from pfa_gym.data.rollouts import Rollout
from pfa_gym.model.fitting import Fit

QUICK = {"exploration_steps": 600, "progress": False, "expansion": None}
MIXING = np.random.default_rng(0).normal(size=(2, 6))


class Spring(gym.Env):
    """A pushed, damped oscillator seen through six noisy channels, in episodes of 5 to 40 steps.

    Half of the episodes terminate, and half are truncated. The observation's buffer is reused.
    """

    def __init__(self, action_space=None, gain=1.0):
        self.observation_space = spaces.Box(-np.inf, np.inf, (6,), np.float32)
        self.action_space = action_space or spaces.Box(-1, 1, (2,), np.float32)
        self.gain = gain
        self.buffer = np.zeros(6, np.float32)
        self.total_steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.normal(size=2)
        self.left = int(self.np_random.integers(5, 41))
        self.terminates = bool(self.np_random.integers(2))
        return self.sense(), {}

    def step(self, action):
        flat = spaces.flatten(self.action_space, action).astype(float).clip(-1, 1)
        push = self.gain * flat @ np.cos(2.0 * np.arange(len(flat)))
        self.state = self.state @ [[0.9, -0.3], [0.3, 0.9]] + [0, 0.3 * push]
        self.left -= 1
        self.total_steps += 1
        ended = self.left <= 0
        flags = ended and self.terminates, ended and not self.terminates
        return self.sense(), -float(self.state @ self.state), *flags, {}

    def sense(self):
        self.buffer[:] = self.state @ MIXING + 0.2 * self.np_random.normal(size=6)
        return self.buffer


class Goal(gym.Env):
    """A point to be moved to a goal, with Gymnasium-Robotics' interface."""

    def __init__(self):
        point = spaces.Box(-1, 1, (2,), np.float32)
        sensor = spaces.Box(-np.inf, np.inf, (6,), np.float32)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Dict(
            observation=sensor, achieved_goal=point, desired_goal=point
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.left = int(self.np_random.integers(10, 20))
        return self.sense(), {}

    def step(self, action):
        self.place = np.clip(self.place + 0.2 * action, -1, 1).astype(np.float32)
        self.left -= 1
        reward = float(self.compute_reward(self.place, self.goal, {}))
        return self.sense(), reward, False, self.left <= 0, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) > 0.3)

    def sense(self):
        sensor = (self.place @ MIXING + 0.05 * self.np_random.normal(size=6)).astype(np.float32)
        goals = {"achieved_goal": self.place.copy(), "desired_goal": self.goal.copy()}
        return {"observation": sensor, **goals}


class Faulty(gym.ObservationWrapper):
    """Sets one channel to ``value``, or raises it, at the env's ``at``-th step."""

    def __init__(self, env, at, value):
        super().__init__(env)
        self.at, self.value = at, value

    def observation(self, observation):
        if self.unwrapped.total_steps != self.at:
            return observation
        if isinstance(self.value, BaseException):
            raise self.value
        return np.where(np.arange(6) == 4, np.float32(self.value), observation)


class Unseedable(Spring):
    """Drops the seed that it is given."""

    def reset(self, *, seed=None, options=None):
        return super().reset()


def fresh(make):
    """Vector envs keep a final observation uncopied, so a reused buffer would spoil it."""
    return lambda: gym.wrappers.TransformObservation(make(), np.copy, None)


@cache
def model_of(make=Spring, method="pfa", **keywords):
    """Fit once for all tests, with enough history for a mistake in it to show."""
    keywords = {"n_features": 2, "order": 3, "predictions": (1, 2), "expansion": None} | keywords
    return FeatureModel.fit(explore(make(), 800, progress=False), method, **keywords)


def with_stage(model, stage):
    """Return the model with one more stage, which takes it off the linear fast path."""
    return _refitted(model, Fit((*model.stages, stage), model.dynamics, model.summary))


def without_dynamics(model):
    """Return the model without its filter and its predictions."""
    return _refitted(model, Fit(model.stages, None, model.summary))


def _refitted(model, fit):
    return FeatureModel(
        fit, model.layout, model.action_space, model.constants, model.settings, None
    )


def expected_outputs(model, observations, actions):
    """Compute one episode's outputs at once, from flat observations and actions."""
    width = spaces.flatdim(model.action_space)
    taken = np.reshape(actions, (len(actions), width))
    episode = Rollout(np.array(observations), taken, np.zeros(len(taken)), False)
    return model.outputs(Episodes((episode,), model.observation_space, model.action_space))[0]


def random_actions(space, steps, seed=0):
    space = gym.vector.utils.batch_space(space, 1)
    space.seed(seed)
    return [next(iter(gym.vector.utils.iterate(space, space.sample()))) for _ in range(steps)]


def play(env, actions, seed=0):
    """Return the observations of one episode, as far as the actions last."""
    seen = [deepcopy(env.reset(seed=seed)[0])]
    for action in actions:
        observation, _, terminated, truncated, _ = env.step(action)
        seen.append(deepcopy(observation))
        if terminated or truncated:
            break
    return seen
