"""Exact shortest paths for the robot's body, on the visibility graph of a plan's corners."""

import numpy as np
from numpy.typing import NDArray

from pfa_envs._types import Floats, Points
from pfa_envs.rooms.floor_plan import REACH, TILE, FloorPlan

GRAZE = 1e-7  # m: a path may run along a wall


class PathFinder:
    """Measures paths, which are straight except where they round a corner."""

    def __init__(self, plan: FloorPlan) -> None:
        self._corners = plan.corners
        self._centres = (plan.starts + plan.ends) / 2
        half = (plan.ends - plan.starts) / 2
        self._half_x = np.abs(half.real) + REACH - GRAZE
        self._half_y = np.abs(half.imag) + REACH - GRAZE
        between = np.array([self._straight(corner, plan.corners) for corner in plan.corners])
        for via in range(len(between)):  # Floyd-Warshall
            between = np.minimum(between, between[:, via, None] + between[via])
        self._between: Floats = between.reshape(len(between), len(between))

    def length(self, start: complex, end: complex) -> float:
        """Return the length in metres of the shortest path."""
        return self.length_to(start, *self.routes_to(end))

    def routes_to(self, end: complex) -> tuple[Points, Floats]:
        """Return the points that a path to `end` may head for first, and what is left from each."""
        left = (self._between + self._straight(end, self._corners)).min(axis=1, initial=np.inf)
        return np.append(self._corners, end), np.append(left, 0)

    def length_to(self, start: complex, waypoints: Points, left: Floats) -> float:
        """Return the length of the shortest path, given the result of `routes_to`."""
        return float((self._straight(start, waypoints) + left).min())

    def _straight(self, start: complex, ends: Points) -> Floats:
        """Return the distance to each of `ends`, or infinity where a wall is in the way."""
        # A segment crosses a face, widened by the robot's reach, unless an axis separates them.
        half = (ends[:, None] - start) / 2
        gap = self._centres - start - half
        x, y = np.abs(half.real), np.abs(half.imag)
        blocked: NDArray[np.bool_] = (
            (np.abs(gap.real) < self._half_x + x)
            & (np.abs(gap.imag) < self._half_y + y)
            & (np.abs((half.conj() * gap).imag) <= self._half_x * y + self._half_y * x)
        )
        return np.where(blocked.any(axis=1), np.inf, np.abs(ends - start))


class DistanceField:
    """A quick estimate of the path length to one goal, interpolated between tile corners."""

    def __init__(self, finder: PathFinder, goal: complex) -> None:
        self._finder, self._routes = finder, finder.routes_to(goal)
        self._known: dict[tuple[int, int], float] = {}

    def __call__(self, position: complex) -> float:
        """Return the distance in metres from a place where the robot fits."""
        (column, x), (row, y) = divmod(position.real / TILE, 1), divmod(position.imag / TILE, 1)
        weights = (1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y
        return sum(
            weight * self._exact(int(column) + index % 2, int(row) + index // 2)
            for index, weight in enumerate(weights)
            if weight > GRAZE  # against a wall, the corners without weight lie inside it
        )

    def _exact(self, column: int, row: int) -> float:
        if (column, row) not in self._known:
            point = TILE * complex(column, row)
            self._known[column, row] = self._finder.length_to(point, *self._routes)
        return self._known[column, row]
