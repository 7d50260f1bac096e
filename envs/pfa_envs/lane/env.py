"""The lane-keeping task."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from pfa_envs._checks import check_action, check_amount, check_camera_shape, check_choice
from pfa_envs._types import Image
from pfa_envs.lane import rendering
from pfa_envs.lane.camera import Camera
from pfa_envs.lane.car import TIME_STEP, Car
from pfa_envs.lane.rangefinder import Rangefinder
from pfa_envs.lane.road import LANE_WIDTH, LENGTH, Road

START_OFFSET, START_HEADING = 0.6, 0.04  # m and rad, at most
MAX_WIND = 40.0  # m/s
WIND_MEMORY = math.exp(-TIME_STEP / 3.0)  # a gust lasts about 3 s
PREVIEW = 15.0  # m ahead at which the state gives a second curvature
STEERING_COST = 0.1
STATE_LIMITS = np.array([4, math.pi / 2, 10, 2, 0.2, MAX_WIND, 0.02, 0.02], dtype=np.float32)


class LaneKeepingEnv(gym.Env[NDArray[Any], NDArray[np.float32]]):
    """Steer a car along a winding road, in a gusty side wind.

    ## Description

    A dynamic bicycle model with linear tyres drives at 15 m/s in the right lane of a two-lane
    road. A step is 0.1 s. Every episode has a new road of 450 m, with bends down to a radius of
    70 m. Units are SI, and left is positive. One seed gives the same road and wind with every
    sensor.

    ## Action Space

    `Box(-1, 1, (1,))`: the wheel angle asked for, as a share of 0.1 rad. The wheels follow with
    a lag of 0.2 s.

    ## Observation Space

    | `sensor` | Space | Content |
    |---|---|---|
    | `"camera"` | `uint8 (16, 32, 1)` | A grey forward view, 70° wide. |
    | `"rangefinder"` | `float32 (37,)` | Metres to the lane's edge, every 5° from left to right. |
    | `"state"` | `float32 (8,)` | The true state, which is always in `info["state"]`. |

    The state is: offset from the lane's middle, heading relative to the road, lateral speed,
    yaw rate, wheel angle, side wind, and the road's curvature here and 15 m ahead.

    ## Rewards

    The sum of `info["reward_terms"]`: `centring`, 1 − (offset / 1.75 m)² and at least 0, and
    `steering`, −0.1 action².

    ## Starting State

    Cornering steadily, up to 0.6 m and 0.04 rad off the middle of the lane.

    ## Episode End

    Terminated when the car's centre crosses an edge of the lane. Truncated, with
    `info["is_success"]`, at the end of the road, after about 300 steps.

    ## Arguments

    Parameters
    ----------
    sensor : {"camera", "rangefinder", "state"}
    wind : float
        Standard deviation of the side wind, in m/s.
    camera_shape : (int, int)
        Height and width in pixels. The field of view stays the same.
    pixel_noise : float
        Standard deviation of each pixel's noise, as a share of full scale.
    flicker : float
        Standard deviation of the logarithm of the exposure.
    glare, rain : float
        Peak brightness of the low sun and of the streaks of rain, as shares of full scale.
    range_noise : float
        The rangefinder's relative error.
    dropout : float
        The chance that a beam gets no echo, and reads the maximum of 50 m.
    render_mode : {None, "rgb_array"}
        `gymnasium.make` adds "human".

    Examples
    --------
    >>> env = gym.make("pfa_envs:LaneKeeping-v0")
    >>> observation, info = env.reset(seed=0)
    >>> observation.shape, info["state"].shape
    ((16, 32, 1), (8,))
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / TIME_STEP)}  # noqa: RUF012

    def __init__(
        self,
        sensor: str = "camera",
        *,
        wind: float = 5.0,
        camera_shape: tuple[int, int] = (16, 32),
        pixel_noise: float = 0.04,
        flicker: float = 0.15,
        glare: float = 0.3,
        rain: float = 0.15,
        range_noise: float = 0.05,
        dropout: float = 0.02,
        render_mode: str | None = None,
    ) -> None:
        check_choice("sensor", sensor, ("camera", "rangefinder", "state"))
        check_choice("render_mode", render_mode, (None, "rgb_array"))
        self.sensor, self.render_mode = sensor, render_mode
        self._wind_deviation = check_amount("wind", wind, MAX_WIND / 2)
        camera = Camera(
            check_camera_shape(camera_shape),
            check_amount("pixel_noise", pixel_noise, 1),
            check_amount("flicker", flicker, 1),
            check_amount("glare", glare, 1),
            check_amount("rain", rain, 1),
        )
        rangefinder = Rangefinder(
            check_amount("range_noise", range_noise, 1), check_amount("dropout", dropout, 1)
        )
        devices: dict[str, Camera | Rangefinder] = {"camera": camera, "rangefinder": rangefinder}
        self._device = devices.get(sensor)
        self.action_space = spaces.Box(-1, 1, (1,), np.float32)
        self.observation_space = (
            self._device.space if self._device else spaces.Box(-STATE_LIMITS, STATE_LIMITS)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Put the car on a new road."""
        super().reset(seed=seed)
        rng = self.np_random
        self._road = Road(rng)
        self._car = Car(START_OFFSET * rng.uniform(-1, 1), START_HEADING * rng.uniform(-1, 1))
        self._car.settle_into(self._road.curvature(0))
        self._wind = 0.0
        self._blow(memory=0)
        self._ended = False
        sensor_seed = rng.integers(2**63)
        if self._device:
            self._device.reset(self._road, np.random.default_rng(sensor_seed))
        return self._observe()

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Drive for 0.1 s. Once the episode has ended, the car stays where it is."""
        (command,) = check_action(action, 1)
        if not self._ended:
            self._car.drive(command, self._wind, self._road)
            self._blow(WIND_MEMORY)
        deviation = abs(self._car.offset) / (LANE_WIDTH / 2)
        left_lane = deviation > 1
        finished = self._car.distance >= LENGTH and not left_lane
        self._ended = left_lane or finished
        terms = {"centring": max(1 - deviation**2, 0.0), "steering": -STEERING_COST * command**2}
        observation, info = self._observe()
        info.update(is_success=finished, reward_terms=terms)
        return observation, sum(terms.values()), left_lane, finished, info

    def render(self) -> Image | None:
        """Draw the road, the car and what its sensor reports."""
        if self.render_mode is None:
            return None
        return rendering.render(self._road, self._car, self._wind, self.sensor, self._observation)

    def _blow(self, memory: float) -> None:
        gust = self._wind_deviation * math.sqrt(1 - memory**2) * self.np_random.standard_normal()
        self._wind = min(max(memory * self._wind + gust, -MAX_WIND), MAX_WIND)

    def _observe(self) -> tuple[NDArray[Any], dict[str, Any]]:
        car, road = self._car, self._road
        motion = car.offset, car.heading, car.lateral_speed, car.yaw_rate, car.steering
        bends = road.curvature(car.distance), road.curvature(car.distance + PREVIEW)
        state = np.array([*motion, self._wind, *bends], dtype=np.float32)
        self._observation: NDArray[Any] = self._device.read(car) if self._device else state
        return self._observation.copy(), {"state": state}
