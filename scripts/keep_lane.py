"""Keep the lane with ModelController: explore, fit, drive. Leaves the controller and a GIF."""

import argparse
from functools import partial
from statistics import mean

import gymnasium as gym

from pfa_agents import ModelController
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path
from pfa_agents.control.pictures import save_gif
from pfa_agents.control.trials import play

FILMED_STEPS = 100


def main(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    make = partial(gym.make, "pfa_envs:LaneKeeping-v0", sensor=options.sensor)
    env = make()
    driver = ModelController.from_env(env, options.steps, options.seed)
    driver.save(saved := options.folder / "keep_lane.controller")
    print(driver)

    trials = [play(driver, env, road) for road in range(options.roads)]
    print(
        f"Finished {sum(trial.succeeded for trial in trials)} of {options.roads} unseen roads, "
        f"with a mean return of {mean(trial.total_reward for trial in trials):.1f}."
    )

    filmed = make(render_mode="rgb_array", max_episode_steps=FILMED_STEPS)
    gif = options.folder / "keep_lane.gif"
    save_gif([play(driver, filmed, 0)], gif, filmed.metadata["render_fps"])
    print(f"Wrote {saved} and {gif}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--sensor", choices=["camera", "rangefinder", "state"], default="camera")
    parser.add_argument("--steps", type=count, default=10_000, help="to explore (default: 10k)")
    parser.add_argument("--roads", type=count, default=20, help="to test on (default: 20)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=user_path, default="runs", help="default: runs")
    parser.run(main)
