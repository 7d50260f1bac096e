"""A fan of beams that measure the distance to the lane's two edges."""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from pfa_envs._rays import nearness
from pfa_envs.lane.car import Car
from pfa_envs.lane.road import LANE_WIDTH, Road

BEAMS = np.exp(1j * np.radians(np.linspace(90, -90, 37)))  # from left to right
MAX_RANGE = 50.0  # m


class Rangefinder:
    """Ranges with an error in proportion to the distance, and echoes that go missing."""

    def __init__(self, noise: float, dropout: float) -> None:
        self.space = spaces.Box(0, MAX_RANGE, BEAMS.shape, np.float32)
        self._noise, self._dropout = noise, dropout

    def reset(self, road: Road, rng: np.random.Generator) -> None:
        """Begin a road."""
        self._road, self._rng = road, rng

    def read(self, car: Car) -> NDArray[np.float32]:
        """Measure each beam's range in metres; a beam without an echo reads the maximum."""
        middle, tangents = self._road.view(car.distance, car.offset, car.heading)
        to_edge = 0.5j * LANE_WIDTH * tangents
        left, right = middle + to_edge, middle - to_edge
        starts, ends = (
            np.concatenate([left[1:], right[:-1]]),
            np.concatenate([left[:-1], right[1:]]),
        )
        near = nearness(BEAMS, starts, ends).max(axis=1)
        near *= np.exp(self._rng.normal(0, self._noise, len(BEAMS)))
        near[self._rng.random(len(BEAMS)) < self._dropout] = 0
        ranges: NDArray[np.float32] = (1 / np.maximum(near, 1 / MAX_RANGE)).astype(np.float32)
        return ranges
