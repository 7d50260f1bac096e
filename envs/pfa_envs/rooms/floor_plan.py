"""The geometry of a map: its wall faces, where the robot fits, and how walls stop it."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_envs._types import Points

CELL = 0.5  # m, the side of one character of a map
TILES_PER_CELL = 4
TILE = CELL / TILES_PER_CELL  # m
REACH = TILE  # m from the robot's centre to each side of its square body
MAX_FACES = 512


class FloorPlan:
    """Solid walls on a grid. The origin is the map's bottom left corner, and y points up.

    Attributes
    ----------
    floor : ndarray of bool, shape (rows, columns)
        Which cells are floor, bottom row first. Everything outside the map is wall.
    size : (float, float)
        Width and height in metres.
    starts, ends : ndarray of complex, shape (n_faces,)
        The ends of each straight wall face, with the floor on its left.
    tiles : ndarray of complex
        Centres of the small squares that make up the area where the robot's centre can be.
    corners : ndarray of complex
        Where the robot's centre is when it rounds each protruding corner.
    """

    def __init__(self, floor: NDArray[np.bool_]) -> None:
        self.floor = floor
        self.size = (floor.shape[1] * CELL, floor.shape[0] * CELL)
        walls = np.pad(~floor, 1, constant_values=True)
        self._walls = {(x - 1, y - 1) for y, x in np.argwhere(walls).tolist()}

        level = _faces(walls)
        upright = [(1j * end.conjugate(), 1j * start.conjugate()) for start, end in _faces(walls.T)]
        self.starts: Points = CELL * np.array([start for start, _ in level + upright])
        self.ends: Points = CELL * np.array([end for _, end in level + upright])
        if len(self.starts) > MAX_FACES:
            raise ValueError(
                f"The map has {len(self.starts)} straight wall faces, and the limit is "
                f"{MAX_FACES}. Draw it with fewer corners."
            )

        fine = np.pad(floor.repeat(TILES_PER_CELL, axis=0).repeat(TILES_PER_CELL, axis=1), 1)
        y, x = np.nonzero(np.lib.stride_tricks.sliding_window_view(fine, (3, 3)).all(axis=(2, 3)))
        self.tiles: Points = TILE * (x + 0.5 + 1j * (y + 0.5))

        around = np.lib.stride_tricks.sliding_window_view(walls, (2, 2))
        y, x = np.nonzero(around.sum(axis=(2, 3)) == 1)
        away = around[y, x].reshape(-1, 4) @ np.array([1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j])
        self.corners: Points = CELL * (x + 1j * y) + REACH * away

    def place(self, name: str, position: Any) -> complex:
        """Return an (x, y) pair as a point, or raise if the robot does not fit there."""
        if np.shape(position) != (2,):
            raise ValueError(f"{name} must be a position (x, y) in metres, got {position!r}.")
        x, y = map(float, position)
        if not (0 < x < self.size[0] and 0 < y < self.size[1]) or self._touches(x, y):
            raise ValueError(
                f"The robot does not fit at {name}=({x:g}, {y:g}). Choose a place on the floor of "
                f"the {self.size[0]:g} by {self.size[1]:g} m map, {REACH} m or more from walls."
            )
        return complex(x, y)

    def random_place(self, rng: np.random.Generator) -> complex:
        """Draw uniformly from the places where the robot fits."""
        tile, x, y = rng.random(3).tolist()
        return self.tiles.item(int(tile * len(self.tiles))) + TILE * complex(x - 0.5, y - 0.5)

    def move(self, start: complex, step: complex) -> tuple[complex, bool]:
        """Move by less than a cell, sliding along walls. Also return whether one was hit."""
        x, y = start.real + step.real, start.imag + step.imag
        if hit_x := self._touches(x, start.imag):
            x = _stop(x, step.real)
        if hit_y := self._touches(x, y):
            y = _stop(y, step.imag)
        return complex(x, y), hit_x or hit_y

    def _touches(self, x: float, y: float) -> bool:
        columns = math.floor((x - REACH) / CELL), math.ceil((x + REACH) / CELL) - 1
        rows = math.floor((y - REACH) / CELL), math.ceil((y + REACH) / CELL) - 1
        return not self._walls.isdisjoint(itertools.product(columns, rows))


def _stop(coordinate: float, step: float) -> float:
    """Back a coordinate out of the cell that the robot's leading side has entered."""
    if step > 0:
        return (math.ceil((coordinate + REACH) / CELL) - 1) * CELL - REACH
    return (math.floor((coordinate - REACH) / CELL) + 1) * CELL + REACH


def _faces(walls: NDArray[np.bool_]) -> list[tuple[complex, complex]]:
    """Return the faces that run along the rows of a padded grid, in cells."""
    faces = []
    for y, sides in enumerate(np.diff(walls.astype(int), axis=0).tolist()):
        x = -1
        for side, run in itertools.groupby(sides):
            start, x = x, x + len(list(run))
            if side:
                left, right = complex(start, y), complex(x, y)
                faces.append((left, right) if side < 0 else (right, left))
    return faces
