"""A grey forward camera: a perspective view of the road, with a real camera's nuisances."""

import math

import numpy as np
from gymnasium import spaces

from pfa_envs._types import Floats, Image
from pfa_envs.lane import road as roads
from pfa_envs.lane.car import TIME_STEP, Car
from pfa_envs.lane.road import Road

MOUNT_HEIGHT = 1.4  # m
FIELD_OF_VIEW = math.radians(70)  # across; the picture covers half as much from top to bottom
HORIZON = 0.25  # share of the picture's height that is sky
SCANS = 2  # scan lines averaged into a row of pixels
VISIBILITY = 150.0  # m at which haze leaves 1/e of the contrast
SKY, VERGE, ASPHALT, PAINT = 0.7, 0.4, 0.25, 0.85  # brightness, of full scale
FLICKER_MEMORY = math.exp(-TIME_STEP / 0.2)  # exposure errors last about 0.2 s
STREAKS = 8  # of rain, in each frame
GLARE_SIZE, STREAK_SIZE = (0.3, 0.15), (0.15, 0.015)  # σ, as shares of the height and the width


class Camera:
    """Renders each pixel as the mean brightness of the ground that it covers.

    The arguments are those of `LaneKeepingEnv`.
    """

    def __init__(
        self, shape: tuple[int, int], pixel_noise: float, flicker: float, glare: float, rain: float
    ) -> None:
        height, width = shape
        self.space = spaces.Box(0, 255, (height, width, 1), np.uint8)
        self._pixel_noise, self._flicker = pixel_noise, flicker

        half_width = math.tan(FIELD_OF_VIEW / 2)
        scan_edges = np.linspace(-HORIZON, 1 - HORIZON, SCANS * height + 1) * half_width
        first = int(HORIZON * SCANS * height + 0.5)
        dips = scan_edges[first:]
        self._ahead = 2 * MOUNT_HEIGHT / (dips[:-1] + dips[1:])
        self._scan_limits = MOUNT_HEIGHT / np.maximum(dips, MOUNT_HEIGHT / (2 * roads.AHEAD))
        self._scan_depths = np.minimum(np.diff(self._scan_limits), -1e-9)
        self._left = np.outer(self._ahead, np.linspace(half_width, -half_width, width + 1))
        to_rows = np.repeat(np.eye(height), SCANS, axis=1)[:, first:] / SCANS
        self._to_rows = to_rows * np.exp(-self._ahead / VISIBILITY)
        self._haze = SKY * (1 - self._to_rows.sum(axis=1, keepdims=True))

        # The sun and the streaks of rain are Gaussian spots; the sun comes first.
        self._rows = (np.arange(height)[:, None] + 0.5) / height
        self._columns = (np.arange(width)[:, None] + 0.5) / width
        self._spot_brightness = np.array([glare] + STREAKS * [rain])
        self._spot_falloff = -0.5 / np.array([GLARE_SIZE] + STREAKS * [STREAK_SIZE]).T ** 2

    def reset(self, road: Road, rng: np.random.Generator) -> None:
        """Begin a road, with a low sun somewhere in front."""
        self._road, self._rng = road, rng
        self._exposure = rng.standard_normal()
        self._sun = road.bearing(0) + rng.uniform(-math.pi / 2, math.pi / 2)

    def read(self, car: Car) -> Image:
        """Take the next frame."""
        frame = self._scene(car)
        frame += self._spots(car)
        change = math.sqrt(1 - FLICKER_MEMORY**2) * self._rng.standard_normal()
        self._exposure = FLICKER_MEMORY * self._exposure + change
        frame *= 255 * math.exp(self._flicker * self._exposure)
        frame += self._rng.normal(0.5, 255 * self._pixel_noise, frame.shape)  # 0.5 rounds
        image: Image = np.minimum(np.maximum(frame, 0), 255).astype(np.uint8)
        return image[:, :, None]

    def _scene(self, car: Car) -> Floats:
        view = self._road.view(car.distance, car.offset, car.heading)
        across = roads.across_lane(view, self._ahead, self._left)
        phase = (car.distance + self._road.dash_phase) % roads.DASH_PERIOD
        painted = np.interp(self._scan_limits + phase, *_DASH_INTEGRAL)
        dash_share = (painted[1:] - painted[:-1]) / self._scan_depths
        integral = np.interp(across, *_SOLID_INTEGRAL)
        integral += dash_share[:, None] * np.interp(across, *_LINE_INTEGRAL)
        scans = (integral[:, 1:] - integral[:, :-1]) / (across[:, 1:2] - across[:, :1])
        scene: Floats = self._to_rows.dot(scans + VERGE) + self._haze
        return scene

    def _spots(self, car: Car) -> Floats:
        centres = self._rng.random((2, 1 + STREAKS))
        sun = math.remainder(self._sun - self._road.bearing(car.distance) - car.heading, math.tau)
        centres[:, 0] = HORIZON / 2, 0.5 - sun / FIELD_OF_VIEW
        down = np.exp((self._rows - centres[0]) ** 2 * self._spot_falloff[0])
        along = np.exp(np.maximum((self._columns - centres[1]) ** 2 * self._spot_falloff[1], -50))
        spots: Floats = (down * self._spot_brightness).dot(along.T)
        return spots


def _integral(bands: list[tuple[float, float, float]]) -> tuple[Floats, Floats]:
    """Tabulate the running integral of (start, end, level) bands, which add where they overlap."""
    starts, ends, levels = np.array(bands).T
    knots = np.unique([starts, ends])
    return knots, (np.clip(knots[:, None], starts, ends) - starts) @ levels


def _line(middle: float) -> tuple[float, float, float]:
    return middle - roads.LINE_WIDTH / 2, middle + roads.LINE_WIDTH / 2, PAINT - ASPHALT


# A difference of a running integral is the exact mean over a pixel, however thin a line is.
_SOLID_INTEGRAL = _integral([(*roads.ASPHALT, ASPHALT - VERGE), *map(_line, roads.EDGE_LINES)])
_LINE_INTEGRAL = _integral([_line(roads.DASHED_LINE)])
_DASH_INTEGRAL = _integral(
    [
        (start, start + roads.DASH_LENGTH, 1)
        for start in np.arange(0, 3 * roads.AHEAD, roads.DASH_PERIOD).tolist()
    ]
)
