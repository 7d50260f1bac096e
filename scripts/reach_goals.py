"""Reach random goals with GoalNavigator. Leaves the navigator, its feature maps and a GIF."""

import argparse
from functools import partial
from statistics import mean

import gymnasium as gym

from pfa_agents import GoalNavigator
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path
from pfa_agents.control.pictures import plot_features, save_gif
from pfa_agents.control.trials import path_ratio, play
from pfa_envs.rooms.layouts import LAYOUTS

FILMED = 6


def main(options: argparse.Namespace) -> None:
    layout = options.map.read_text(encoding="utf-8") if options.map else options.layout
    make = partial(
        gym.make, "pfa_envs:RoomNavigation-v0", layout=layout, sensor=options.sensor, goal="random"
    )
    env = make()
    options.folder.mkdir(parents=True, exist_ok=True)
    navigator = GoalNavigator.from_env(env, options.steps, options.seed)
    navigator.save(saved := options.folder / "reach_goals.controller")
    print(navigator)

    trials = [play(navigator, env, goal) for goal in range(options.goals)]
    ratios = [path_ratio(trial, env) for trial in trials if trial.succeeded]
    paths = f", on paths of {mean(ratios):.2f} times the shortest" if ratios else ""
    print(f"Reached {len(ratios)} of {options.goals} random goals{paths}.")

    maps, gif = options.folder / "reach_goals.png", options.folder / "reach_goals.gif"
    plot_features(navigator, env).savefig(maps)
    filmed = make(render_mode="rgb_array")
    journeys = [play(navigator, filmed, goal) for goal in range(min(options.goals, FILMED))]
    save_gif(journeys, gif, filmed.metadata["render_fps"])
    print(f"Wrote {saved}, {maps} and {gif}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    floor = parser.add_mutually_exclusive_group()
    floor.add_argument("--layout", choices=LAYOUTS, default="four_rooms")
    floor.add_argument("--map", type=user_path, help="a text file of '#' (wall) and '.' (floor)")
    parser.add_argument("--sensor", choices=["walls", "lidar", "camera", "state"], default="walls")
    parser.add_argument("--steps", type=count, default=50_000, help="to explore (default: 50k)")
    parser.add_argument("--goals", type=count, default=100, help="to test on (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=user_path, default="runs", help="default: runs")
    parser.run(main)
