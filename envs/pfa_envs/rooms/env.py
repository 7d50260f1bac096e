"""The room-navigation task."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from pfa_envs._checks import check_action, check_amount, check_camera_shape, check_choice
from pfa_envs._types import Image
from pfa_envs.rooms import rendering
from pfa_envs.rooms.building import shared_building
from pfa_envs.rooms.floor_plan import CELL
from pfa_envs.rooms.paths import DistanceField

TIME_STEP = 0.25  # s
MAX_SPEED = 1.0  # m/s
GOAL_RADIUS = 0.4  # m
FIXED_GOAL = (0.8, 0.2)  # shares of the map's width and height
MIN_SEPARATION, DRAWS = 1.0, 50  # m from start to goal, and how many draws may look for it
GOAL_BONUS, TIME_COST, COLLISION_COST = 5.0, 0.05, 0.05
GOAL_KEYS = ("observation", "achieved_goal", "desired_goal")


class RoomNavigationEnv(gym.Env[Any, NDArray[np.float32]]):
    """Drive a robot through rooms to a goal.

    ## Description

    A square, omnidirectional robot, 0.25 m wide, moves among solid walls and slides along them.
    A step is 0.25 s. A character of the map is 0.5 m; x runs right and y up from its bottom left
    corner. `info["state"]` and `info["goal"]` hold the true positions, for evaluation.

    ## Action Space

    `Box(-1, 1, (2,))`: the velocity east and north in m/s. The speed is capped at 1 m/s.

    ## Observation Space

    | `sensor` | Space | Content |
    |---|---|---|
    | `"walls"` | `float32 (n_faces,)` | Each wall face's share of the all-round view. |
    | `"lidar"` | `float32 (64,)` | Metres to the nearest wall, anticlockwise from east. |
    | `"camera"` | `uint8 (8, 32, 3)` | A panorama, clockwise from north. |
    | `"state"` | `float32 (2,)` | The true position. |

    With `goal="random"` it is a Dict: `observation` and `achieved_goal` are the present reading,
    and `desired_goal` is the reading at the goal, without noise.

    ## Rewards

    The sum of `info["reward_terms"]`. Dense: `progress`, the metres by which the shortest path
    to the goal shrank; `goal`, 5 on arrival; `time`, −0.05; `collision`, −0.05 for hitting a
    wall. Sparse: `time`, −1 for each step but the one that arrives.

    ## Starting State

    Uniform over the floor, at least 1 m from the goal where the map has room for that.

    ## Episode End

    Terminated, with `info["is_success"]`, within 0.4 m of the goal. With a random goal, that
    distance is between the places that best explain the two readings, and
    `compute_reward(achieved_goal, desired_goal, info)` gives the reward for one pair or a batch.
    Truncated after 200 steps, or `gymnasium.make`'s `max_episode_steps`.

    ## Arguments

    Parameters
    ----------
    layout : str
        "open", "obstacle", "two_rooms", "four_rooms", or a text map of '#' (wall) and '.' (floor).
    sensor : {"walls", "lidar", "camera", "state"}
    goal : "fixed", "random" or (x, y)
        "fixed" is a place towards the bottom right of the map.
    reward : {"dense", "sparse"}, optional
        Dense by default. A random goal allows only the sparse one.
    sensor_noise : float
        Relative error of the wall sensor and the lidar; for the camera, a share of full scale.
    slip : float
        Standard deviation of the error in each axis of a move, as a share of the move's length.
    camera_shape : (int, int)
        Height and width in pixels.
    render_mode : {None, "rgb_array"}
        `gymnasium.make` adds "human".

    Examples
    --------
    >>> env = gym.make("pfa_envs:RoomNavigation-v0", layout="open", sensor="state", goal="random")
    >>> observation, info = env.reset(seed=0, options={"start": (1, 1), "goal": (4, 5)})
    >>> env.unwrapped.shortest_path_length(info["state"], info["goal"])
    5.0
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012

    def __init__(
        self,
        layout: str = "four_rooms",
        sensor: str = "walls",
        goal: str | Sequence[float] = "fixed",
        *,
        reward: str | None = None,
        sensor_noise: float = 0.01,
        slip: float = 0.1,
        camera_shape: tuple[int, int] = (8, 32),
        render_mode: str | None = None,
    ) -> None:
        check_choice("sensor", sensor, ("walls", "lidar", "camera", "state"))
        check_choice("reward", reward, (None, "dense", "sparse"))
        check_choice("render_mode", render_mode, (None, "rgb_array"))
        if not isinstance(layout, str):
            raise TypeError(
                f"layout must be a name or a text map, got {type(layout).__name__}. "
                "For a file, pass path.read_text(encoding='utf-8')."
            )
        self.sensor, self.render_mode = sensor, render_mode
        self._noise = check_amount("sensor_noise", sensor_noise, 1)
        self._slip = check_amount("slip", slip, 1)
        self._building = shared_building(layout, sensor, check_camera_shape(camera_shape))
        self.floor_plan = self._building.plan
        self._fixed_goal = self._choose_goal(goal)

        self._field = None
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        space = self._building.sensor.space
        if self._fixed_goal is None:
            if reward == "dense":
                raise ValueError("goal='random' has only reward='sparse'; or use goal='fixed'.")
            self.observation_space = spaces.Dict({key: copy.deepcopy(space) for key in GOAL_KEYS})
            # Stable-Baselines3 takes any env with this attribute for a goal env.
            self.compute_reward = self._goal_reward
        else:
            self.observation_space = copy.deepcopy(space)
            if reward != "sparse":
                self._field = DistanceField(self._building.paths, self._fixed_goal)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. `options` may set "start", and a random goal's "goal", as (x, y)."""
        super().reset(seed=seed)
        places = {
            name: self.floor_plan.place(name, options[name])
            for name in ("start", "goal")
            if options and name in options
        }
        if self._fixed_goal is not None:
            if "goal" in places:
                raise ValueError(
                    "options['goal'] needs goal='random'; or pass goal=(x, y) to make."
                )
            places["goal"] = self._fixed_goal
        self._goal = places.get("goal") or self._place_away_from(places.get("start"))
        self._trail = [places.get("start") or self._place_away_from(self._goal)]
        self._sensor_rng = np.random.default_rng(self.np_random.integers(2**63))
        if self._fixed_goal is None:
            self._goal_reading = self._building.sensor.read(self._goal, 0, self._sensor_rng)
            self._goal_located = self._building.localiser.locate(self._goal_reading)
        if self._field:
            self._distance = self._field(self._trail[0])
        return self._observe()

    def step(self, action: NDArray[np.float32]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Drive for 0.25 s."""
        velocity = complex(*check_action(action, 2))
        move = TIME_STEP * MAX_SPEED * velocity / max(abs(velocity), 1)
        move *= 1 + self._slip * complex(*self.np_random.standard_normal(2).tolist())
        move /= max(abs(move) / (0.99 * CELL), 1)  # however wild the slip, never through a wall
        position, collided = self.floor_plan.move(self._trail[-1], move)
        self._trail.append(position)
        observation, info = self._observe()

        arrived = self._arrived(position)
        if self._field:
            before, self._distance = self._distance, self._field(position)
            terms = {
                "progress": before - self._distance,
                "goal": GOAL_BONUS * arrived,
                "time": -TIME_COST,
                "collision": -COLLISION_COST * collided,
            }
        else:
            terms = {"time": arrived - 1.0}
        info.update(is_success=arrived, reward_terms=terms)
        return observation, sum(terms.values()), arrived, False, info

    def _goal_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any) -> Any:
        """Return the sparse reward for one pair of readings, or for a batch, as HER asks.

        Each reading is matched to a survey of the floor at 0.125 m spacing. The reward is 0 if
        the two places lie within 0.4 m, and −1 otherwise. `info` is not used.
        """
        locate = self._building.localiser.locate
        return (np.abs(locate(achieved_goal) - locate(desired_goal)) <= GOAL_RADIUS) - 1.0

    def shortest_path_length(self, start: ArrayLike, end: ArrayLike) -> float:
        """Return the robot's exact shortest path between two (x, y) in metres, for evaluation."""
        place = self.floor_plan.place
        return self._building.paths.length(place("start", start), place("end", end))

    def render(self) -> Image | None:
        """Draw the map, the robot's trail, the goal and what the sensor reports."""
        if self.render_mode is None:
            return None
        sensor = self._building.sensor
        return rendering.render(sensor, self._reading, self._trail, self._goal, GOAL_RADIUS)

    def _choose_goal(self, goal: str | Sequence[float]) -> complex | None:
        if not isinstance(goal, str):
            return self.floor_plan.place("goal", goal)
        check_choice("goal", goal, ("fixed", "random"))
        if goal == "random":
            return None
        rows, columns = np.nonzero(self.floor_plan.floor)
        centres = CELL * (columns + 0.5 + 1j * (rows + 0.5))
        wanted = complex(*np.multiply(FIXED_GOAL, self.floor_plan.size).tolist())
        return complex(centres[np.abs(centres - wanted).argmin()])

    def _place_away_from(self, other: complex | None) -> complex:
        draws = []
        for _ in range(DRAWS):
            draws.append(self.floor_plan.random_place(self.np_random))
            if other is None or abs(draws[-1] - other) >= MIN_SEPARATION:
                return draws[-1]
        return max(draws, key=lambda place: abs(place - (other or 0)))

    def _arrived(self, position: complex) -> bool:
        if self._fixed_goal is None:
            located = self._building.localiser.locate(self._reading)
            return bool(np.abs(located - self._goal_located) <= GOAL_RADIUS)
        return (
            abs(position - self._goal) <= GOAL_RADIUS
            and self._building.paths.length(position, self._goal) <= GOAL_RADIUS
        )

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        position, goal = self._trail[-1], self._goal
        self._reading = self._building.sensor.read(position, self._noise, self._sensor_rng)
        info = {
            "state": np.array([position.real, position.imag], dtype=np.float32),
            "goal": np.array([goal.real, goal.imag], dtype=np.float32),
        }
        if self._fixed_goal is not None:
            return self._reading.copy(), info
        readings = self._reading, self._reading, self._goal_reading
        return {key: each.copy() for key, each in zip(GOAL_KEYS, readings, strict=True)}, info
