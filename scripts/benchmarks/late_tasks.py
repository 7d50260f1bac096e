"""Two tasks with a sensor that stays silent until the agent is good."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

Step = tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]


class LateCue(gym.Env[NDArray[np.float32], NDArray[np.float32]]):
    """Hold a drifting point still. After 30 still steps a cue shows what a second action earns."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place, self.cue, self.still, self.age = self.np_random.uniform(-1, 1), 0.0, 0, 0
        return np.array([self.place, self.cue], np.float32), {}

    def step(self, action: NDArray[np.float32]) -> Step:
        push, answer = np.clip(action, -1, 1).tolist()
        reward = 2 * answer * self.cue - abs(self.place)
        self.place += 0.2 * push + 0.03 * self.np_random.normal()
        self.place = min(max(self.place, -2), 2)
        self.still = self.still + 1 if abs(self.place) < 0.25 else 0
        if self.still < 30:
            self.cue = 0.0
        elif not self.cue or self.np_random.random() < 0.1:
            self.cue = 1.0 if self.np_random.random() < 0.5 else -1.0
        self.age += 1
        return np.array([self.place, self.cue], np.float32), reward, False, self.age >= 200, {}


class LateObstacles(gym.Env[NDArray[np.float32], NDArray[np.float32]]):
    """Drive fast along a road. Obstacles begin further on than random driving ever gets.

    The observation is the speed, the place across the road, and a sensor whose sign is the side of
    the next obstacle and whose size is its nearness. Hitting one stops the car.
    """

    CLEAR, SPACING = 80.0, 10.0

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.speed, self.across, self.age = 0.0, self.np_random.uniform(-1, 1), 0
        self._place_obstacle(self.CLEAR + self.SPACING)
        return self._sense(), {}

    def step(self, action: NDArray[np.float32]) -> Step:
        throttle, steering = np.clip(action, -1, 1).tolist()
        self.speed = max(0.9 * self.speed + 0.1 * throttle, 0.0)
        self.across = min(max(self.across + 0.3 * steering, -1), 1)
        self.ahead -= self.speed
        reward = self.speed
        if self.ahead <= 0:
            if self.across * self.side > 0:
                self.speed, reward = 0.0, -5.0
            self._place_obstacle(self.SPACING)
        self.age += 1
        return self._sense(), reward, False, self.age >= 200, {}

    def _place_obstacle(self, ahead: float) -> None:
        self.ahead, self.side = ahead, 1 if self.np_random.random() < 0.5 else -1

    def _sense(self) -> NDArray[np.float32]:
        sensor = self.side * (1.5 - self.ahead / self.SPACING) * (self.ahead <= self.SPACING)
        return np.array([self.speed, self.across, sensor], np.float32)
