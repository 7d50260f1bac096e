"""Pendulum seen only through its rendered frames, at 64×64, with flicker and pixel noise."""

from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from numpy.typing import NDArray
from PIL import Image

ENV_ID = "PixelPendulum-v0"
SIDE = 64
BRIGHTNESS = (0.6, 1.0)
"""Each frame is scaled by a factor drawn evenly from this range."""
NOISE = 12.0
"""The standard deviation of each value's noise, in grey levels."""

_ANGLES = 720
_ARROW_PIXELS = 500 / 4.4 / 2
"""Gymnasium draws the torque's arrow this many whole pixels wide for each newton metre."""

Frame = NDArray[np.float32]


@cache
def _canvas() -> PendulumEnv:
    return PendulumEnv(render_mode="rgb_array")


def rendered(angle: float, torque: float) -> Frame:
    """Return Gymnasium's own frame, averaged down to 64×64."""
    canvas: Any = _canvas()
    canvas.state, canvas.last_u = np.array([angle, 0.0]), torque
    small = Image.fromarray(canvas.render()).resize((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(small, np.float32)


def memoised(angle: float, torque: float) -> Frame:
    """Return nearly `rendered`, from remembered frames of the rod and of the arrow that dims it."""
    step = round(angle / (2 * np.pi) * _ANGLES) % _ANGLES
    return _rod(step) * _shade(int(torque * _ARROW_PIXELS))


@cache
def _rod(step: int) -> Frame:
    return rendered(2 * np.pi * step / _ANGLES, 0.0)


@cache
def _shade(width: int) -> Frame:
    red = rendered(0.0, (width + np.sign(width) / 2) / _ARROW_PIXELS)[..., :1]
    return np.repeat((red + 1) / (_rod(0)[..., :1] + 1), 3, axis=2)


class PixelPendulum(gym.ObservationWrapper[Any, Any, Any]):
    """Replace Pendulum's observation by a noisy frame."""

    metadata = PendulumEnv.metadata

    def __init__(self) -> None:
        super().__init__(PendulumEnv())
        self.observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)

    def observation(self, observation: Any) -> NDArray[np.uint8]:
        pendulum: Any = self.unwrapped
        frame = memoised(pendulum.state[0], float(pendulum.last_u or 0.0))
        frame *= self.np_random.uniform(*BRIGHTNESS)
        frame += NOISE * self.np_random.standard_normal(frame.shape, np.float32)
        return frame.round().clip(0, 255).astype(np.uint8)


gym.register(ENV_ID, f"{__name__}:PixelPendulum", max_episode_steps=200)
