"""A random two-lane road, and its shape as seen from a car."""

import cmath

import numpy as np

from pfa_envs._types import Floats, Points

LENGTH = 450.0  # m
LANE_WIDTH = 3.5  # m
MAX_CURVATURE = 1 / 70  # 1/m
STRAIGHT_SHARE = 0.25
SECTION_LENGTH = (20.0, 70.0)  # m, of a straight or an arc
TRANSITION_LENGTH = (20.0, 40.0)  # m, of the clothoid between two sections
BEHIND, AHEAD = 10, 60  # m of road that are in view
DASH_LENGTH, DASH_PERIOD = 3.0, 12.0  # m

# The cross-section, in metres to the left of the middle of the car's lane.
ASPHALT = (-2.25, 5.75)
EDGE_LINES = (-1.75, 5.25)
DASHED_LINE = 1.75
LINE_WIDTH = 0.15


class Road:
    """Straights and arcs joined by clothoids, sampled every metre along the car's lane."""

    def __init__(self, rng: np.random.Generator) -> None:
        stations = np.arange(-BEHIND, LENGTH + AHEAD + BEHIND)
        sections = 4 + int(len(stations) / (SECTION_LENGTH[0] + TRANSITION_LENGTH[0]))
        shortest, longest = zip(SECTION_LENGTH, TRANSITION_LENGTH, strict=True)
        knots = rng.uniform(shortest, longest, (sections, 2)).cumsum()
        knots -= rng.uniform(0, knots[3])  # an episode may begin anywhere in a bend
        levels = rng.uniform(-MAX_CURVATURE, MAX_CURVATURE, sections)
        levels[rng.random(sections) < STRAIGHT_SHARE] = 0
        self._curvature = np.interp(stations, knots, np.roll(levels.repeat(2), -1))
        turns = (self._curvature[:-1] + self._curvature[1:]) / 2
        self._bearing = np.concatenate([[0.0], turns.cumsum()])
        self._tangents: Points = np.exp(1j * self._bearing)
        chords = (self._tangents[:-1] + self._tangents[1:]) / 2
        self._points: Points = np.concatenate([[0j], chords.cumsum()])
        self.dash_phase = rng.uniform(0, DASH_PERIOD)

    def curvature(self, distance: float) -> float:
        """Return the curvature in 1/m, positive to the left, `distance` metres along the road."""
        return _sample(self._curvature, distance)

    def bearing(self, distance: float) -> float:
        """Return the road's direction in rad, `distance` metres along it."""
        return _sample(self._bearing, distance)

    def view(self, distance: float, offset: float, heading: float) -> tuple[Points, Points]:
        """Return the lane's middle line and its tangents around a car: x ahead, y to its left."""
        index = int(distance)
        tangent = cmath.exp(1j * self.bearing(distance))
        foot = self._points.item(index + BEHIND) + (distance - index) * tangent
        to_car = cmath.exp(-1j * heading) / tangent
        visible = slice(index, index + BEHIND + AHEAD)
        position = foot + 1j * offset * tangent
        return (self._points[visible] - position) * to_car, self._tangents[visible] * to_car


def across_lane(view: tuple[Points, Points], ahead: Floats, left: Floats) -> Floats:
    """Return how far to the left of the lane's middle some points of the ground lie.

    `ahead`, of shape (n,), and `left`, of shape (n, m) or (m,), place rows of points in the
    car's frame. Rows beyond the road in view come out far off the road.
    """
    points, tangents = view
    middle = np.interp(ahead, points.real, points.imag, right=1e4)
    slant = np.interp(ahead, points.real, tangents.real)
    result: Floats = (left - middle[:, None]) * slant[:, None]
    return result


def _sample(values: Floats, distance: float) -> float:
    index = int(distance)
    before, after = values.item(index + BEHIND), values.item(index + BEHIND + 1)
    return before + (distance - index) * (after - before)
