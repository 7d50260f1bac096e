"""Print each simulator's steps a second on one core, and optionally draw its picture.

Steps go through `gymnasium.make` with random actions; resets are counted in the time.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from pfa_envs import AddDistractors

LANE, ROOMS = "LaneKeeping-v0", "RoomNavigation-v0"
LANE_SENSORS = ("camera", "rangefinder", "state")
ROOM_SENSORS = ("walls", "lidar", "camera", "state")


def steps_per_second(env: gym.Env[Any, Any], steps: int) -> float:
    """Return the rate of `steps` random steps, by the process's CPU time."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    env.reset(seed=0)
    start = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return steps / (time.process_time() - start)


def save_pictures(folder: Path) -> None:
    """Write the manual's pictures of both simulators."""
    folder.mkdir(parents=True, exist_ok=True)
    lane = gym.make(LANE, render_mode="rgb_array")
    _, info = lane.reset(seed=2)
    while abs(info["state"][6]) < 0.011:  # drive on to a tight bend
        offset, heading, *_ = info["state"]
        _, _, terminated, truncated, info = lane.step([-0.4 * offset - 5 * heading])
        if terminated or truncated:
            _, info = lane.reset()
    Image.fromarray(np.asarray(lane.render())).save(folder / "env_lane.png")

    frames = []
    for sensor, layout in zip(ROOM_SENSORS, ("four_rooms", "two_rooms", "obstacle"), strict=False):
        rooms = gym.make(ROOMS, layout=layout, sensor=sensor, render_mode="rgb_array")
        rooms.reset(seed=0, options={"start": (1, 8)})
        for _ in range(12):
            rooms.step(np.array([0.7, -0.35]))
        frames.append(np.asarray(rooms.render()))
    Image.fromarray(np.hstack(frames)).save(folder / "env_rooms.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000, help="steps for each row")
    parser.add_argument("--pictures", type=Path, help="also write pictures to this folder")
    arguments = parser.parse_args()
    if arguments.steps < 100:
        parser.error(f"--steps must be 100 or more, got {arguments.steps}")

    envs = {f"{LANE}, {sensor}": gym.make(LANE, sensor=sensor) for sensor in LANE_SENSORS}
    for goal in ("fixed", "random"):
        for sensor in ROOM_SENSORS:
            envs[f"{ROOMS}, {sensor}, {goal} goal"] = gym.make(ROOMS, sensor=sensor, goal=goal)
    envs["CartPole-v1"] = gym.make("CartPole-v1")
    envs["CartPole-v1 with AddDistractors"] = AddDistractors(gym.make("CartPole-v1"))

    print("| Env | Steps a second |\n|---|---:|")
    with threadpool_limits(1):
        for name, env in envs.items():
            print(f"| {name} | {round(steps_per_second(env, arguments.steps), -2):,.0f} |")
    if arguments.pictures:
        save_pictures(arguments.pictures)


if __name__ == "__main__":
    main()
