"""The robot's sensors. They keep their compass bearing, so a reading depends only on place."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from pfa_envs._rays import nearness
from pfa_envs._types import Floats, Points
from pfa_envs.rooms.floor_plan import FloorPlan

LIDAR_BEAMS = 64
RAYS_PER_COLUMN = 4
EYE_HEIGHT, WALL_HEIGHT = 0.5, 2.5  # m
ELEVATIONS = (math.radians(60), math.radians(-30))  # at the top and the bottom of the panorama
CEILING, FLOOR = (225, 225, 220), (120, 100, 80)
PAINTS = np.array(
    [
        (200, 90, 80),
        (95, 150, 200),
        (225, 190, 95),
        (110, 170, 120),
        (160, 120, 185),
        (225, 145, 80),
        (90, 175, 175),
    ],
    dtype=np.float64,
)


def face_colours(plan: FloorPlan) -> Floats:
    """Return the RGB paint of each wall face; a few paints repeat."""
    return np.resize(PAINTS, (len(plan.starts), 3))


def bearings(count: int) -> Points:
    """Return evenly spaced unit vectors, anticlockwise from east."""
    return np.exp(2j * np.pi * np.arange(count) / count)


class Sensor(ABC):
    """Turns a position into a reading, with an error in proportion to each value."""

    space: spaces.Box

    def __init__(self, plan: FloorPlan) -> None:
        self.plan = plan

    @abstractmethod
    def ideal(self, position: complex) -> Floats:
        """Return the reading without noise."""

    def read(self, position: complex, noise: float, rng: np.random.Generator) -> NDArray[Any]:
        """Return a noisy reading within the sensor's space."""
        ideal = self.ideal(position)
        noisy = ideal * np.exp(rng.normal(0, noise, len(ideal)))
        return np.minimum(noisy.astype(np.float32), self.space.high)

    def signature(self, readings: NDArray[Any]) -> NDArray[Any]:
        """Return flat vectors whose Euclidean distance tells how alike readings are."""
        return readings

    def _nearness(self, position: complex, directions: Points) -> Floats:
        return nearness(directions, self.plan.starts - position, self.plan.ends - position)


class WallSensor(Sensor):
    """The exact share of the all-round view that each wall face takes."""

    def __init__(self, plan: FloorPlan) -> None:
        super().__init__(plan)
        self.space = spaces.Box(0, 1, plan.starts.shape, np.float32)

    def ideal(self, position: complex) -> Floats:
        # The face in view changes only at a corner, so one ray between each two corners is enough.
        corners = self.plan.starts - position
        angles = np.arctan2(corners.imag, corners.real)
        angles.sort()
        widths = np.concatenate([angles[1:], angles[:1] + math.tau]) - angles
        faces = self._nearness(position, np.exp(1j * (angles + widths / 2))).argmax(axis=1)
        return np.bincount(faces, widths, len(corners)) / math.tau

    def signature(self, readings: NDArray[Any]) -> NDArray[Any]:
        roots: NDArray[Any] = np.sqrt(np.maximum(readings, 0))  # small shares have small errors
        return roots


class Lidar(Sensor):
    """Metres to the nearest wall along each beam."""

    def __init__(self, plan: FloorPlan) -> None:
        super().__init__(plan)
        self.beams = bearings(LIDAR_BEAMS)
        self.space = spaces.Box(0, math.hypot(*plan.size), (LIDAR_BEAMS,), np.float32)

    def ideal(self, position: complex) -> Floats:
        ranges: Floats = 1 / self._nearness(position, self.beams).max(axis=1)
        return ranges

    def signature(self, readings: NDArray[Any]) -> NDArray[Any]:
        logarithms: NDArray[Any] = np.log(np.maximum(readings, 1e-3))
        return logarithms


class Panorama(Sensor):
    """A colour picture all round, clockwise from north, with equal angles in each pixel."""

    def __init__(self, plan: FloorPlan, shape: tuple[int, int]) -> None:
        super().__init__(plan)
        height, width = shape
        self.space = spaces.Box(0, 255, (height, width, 3), np.uint8)
        count = RAYS_PER_COLUMN * width
        self._rays = 1j * (bearings(count) * np.exp(1j * np.pi / count)).conj()
        self._paints = face_colours(plan)
        self._row_angle = (ELEVATIONS[0] - ELEVATIONS[1]) / height
        self._rows = np.arange(height)[:, None]
        self._heights = np.array([[[WALL_HEIGHT - EYE_HEIGHT]], [[-EYE_HEIGHT]]])

    def ideal(self, position: complex) -> Floats:
        near = self._nearness(position, self._rays)
        edges = (ELEVATIONS[0] - np.arctan(self._heights * near.max(axis=1))) / self._row_angle
        # The share of each pixel that lies above the wall's top, and above its foot.
        above = np.clip(edges - self._rows, 0, 1).reshape(2, len(self._rows), -1, RAYS_PER_COLUMN)
        paints = self._paints[near.argmax(axis=1)].reshape(-1, RAYS_PER_COLUMN, 3)
        walls = ((above[1] - above[0]).swapaxes(0, 1) @ paints).swapaxes(0, 1)
        ceiling, not_floor = above.dot(np.ones((RAYS_PER_COLUMN, 1)))
        picture: Floats = walls + ceiling * CEILING + (RAYS_PER_COLUMN - not_floor) * FLOOR
        return picture / RAYS_PER_COLUMN

    def read(self, position: complex, noise: float, rng: np.random.Generator) -> NDArray[Any]:
        noisy = self.ideal(position) + rng.normal(0.5, 255 * noise, self.space.shape)  # 0.5 rounds
        return np.ascontiguousarray(np.clip(noisy, 0, 255), dtype=np.uint8)

    def signature(self, readings: NDArray[Any]) -> NDArray[Any]:
        # Stable-Baselines3 stores pictures with their channels first, and hands them back so.
        rows = -3 if readings.shape[-3:] == self.space.shape else -2
        columns = readings.mean(axis=rows)
        columns = columns if rows == -3 else columns.swapaxes(-1, -2)
        flat: NDArray[Any] = columns.reshape(*columns.shape[:-2], -1)
        return flat


class PositionSensor(Sensor):
    """The true position in metres, without noise."""

    def __init__(self, plan: FloorPlan) -> None:
        super().__init__(plan)
        self.space = spaces.Box(np.zeros(2, np.float32), np.array(plan.size, np.float32))

    def ideal(self, position: complex) -> Floats:
        return np.array([position.real, position.imag])

    def read(self, position: complex, noise: float, rng: np.random.Generator) -> NDArray[Any]:
        return self.ideal(position).astype(np.float32)
