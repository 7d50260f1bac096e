"""A spot that actions push around a noisy, flickering picture."""

import gymnasium as gym
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score


class Spot(gym.Env):
    """``arrange`` turns a uint8 frame of shape (height, width, 3) into the observation."""

    def __init__(self, height=32, width=32, arrange=lambda frame: frame, noise=8.0):
        self.action_space = gym.spaces.Box(-1, 1, (2,))
        example = arrange(np.zeros((height, width, 3), np.uint8))
        high = 255 if example.dtype == np.uint8 else 1
        self.observation_space = gym.spaces.Box(0, high, example.shape, example.dtype)
        self._axes = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        self._arrange, self._noise = arrange, noise
        self.positions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._position, self._age = self.np_random.uniform(-0.6, 0.6, 2), 0
        return self._frame(), {}

    def step(self, action):
        self._position = np.clip(0.97 * self._position + 0.08 * np.asarray(action), -0.8, 0.8)
        self._age += 1
        return self._frame(), -float(self._position @ self._position), False, self._age == 20, {}

    def _frame(self):
        self.positions.append(self._position)
        (down, across), (y, x) = self._axes, self._position
        spot = np.exp(-((down - y) ** 2 + (across - x) ** 2) / 0.2)
        frame = 60 + spot[..., None] * [160, 80, 20]
        if self._noise:
            frame *= self.np_random.uniform(0.7, 1.0)
            frame += self._noise * self.np_random.standard_normal(frame.shape, np.float32)
        return self._arrange(frame.clip(0, 255).astype(np.uint8))


def position_score(transform, episodes, env):
    """Return the worse R² of a linear probe, on episodes that were the env's first."""
    features = np.vstack([transform(rows) for rows in episodes.observations])
    positions = np.array(env.unwrapped.positions[: len(features)])
    half = len(features) // 2
    guesses = LinearRegression().fit(features[:half], positions[:half]).predict(features[half:])
    return r2_score(positions[half:], guesses, multioutput="raw_values").min()
