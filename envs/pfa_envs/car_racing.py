"""Gymnasium's CarRacing at a quarter of the cost."""

from contextlib import nullcontext
from functools import partial
from math import dist
from typing import Any, SupportsFloat
from unittest.mock import patch

import gymnasium as gym

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
_IN_SIGHT, _LARGEST_SHAPE = 830, 25
"""From the car to beyond the window's far corner in pixels, and across a patch of grass."""


class QuickCarRacing(gym.Wrapper[Any, Any, Any, Any]):
    """CarRacing-v3 with each action held for four frames, of which only the last is drawn.

    It needs Box2D. Frames and rewards are Gymnasium's own.

    Parameters
    ----------
    patience : float
        Cut an episode off after so many steps in a row without a new tile of road, so that training
        spends little time on the grass. Use ``math.inf`` to judge an agent.
    render_mode : {None, "rgb_array"}
    """

    repeat = 4

    def __init__(self, patience: float = 25, render_mode: str | None = None) -> None:
        # The checker would object to the frames that are not drawn.
        super().__init__(
            gym.make("CarRacing-v3", render_mode=render_mode, disable_env_checker=True)
        )
        self._patience, self._idle = patience, 0
        race: Any = self.unwrapped
        race._draw_colored_polygon = partial(_draw_if_near, race)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Put the car on a new track."""
        self._idle = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        """Drive for four frames, and sum their rewards."""
        race: Any = self.unwrapped
        total = 0.0
        for left in reversed(range(self.repeat)):
            with patch.object(race, "_render", lambda _: None) if left else nullcontext():
                frame, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if left and (terminated or truncated):
                frame = race._render("state_pixels")
                break
        self._idle = 0 if total > 0 else self._idle + 1
        return frame, total, terminated, truncated or self._idle >= self._patience, info


def _draw_if_near(race: Any, *arguments: Any, clip: bool = True) -> None:
    """Spare Gymnasium turning the 700 shapes that are far out of sight."""
    _, shape, _, zoom, *_ = arguments
    if not clip or dist(shape[0], race.car.hull.position.tuple) < _IN_SIGHT / zoom + _LARGEST_SHAPE:
        type(race)._draw_colored_polygon(race, *arguments, clip=clip)
