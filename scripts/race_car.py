"""Teach Gymnasium's CarRacing car to drive from its camera. Leaves the agent and a GIF."""

import argparse
from math import inf
from typing import Any

from PIL import Image
from stable_baselines3 import SAC

from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import count, user_path
from pfa_agents.films import write_gif
from pfa_envs.car_racing import QuickCarRacing
from pfa_gym import PFAObservationWrapper
from pfa_gym.wrappers.sb3 import evaluation_env, learn

EXPLORATION_STEPS = 3000
UNSEEN_TRACK = 1_000_000


def main(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    steps = options.frames // QuickCarRacing.repeat
    explored = min(EXPLORATION_STEPS, steps // 2)
    env = PFAObservationWrapper(QuickCarRacing(), exploration_steps=explored, seed=options.seed)
    agent = SAC("MlpPolicy", env, 1e-3, batch_size=128, gamma=0.98, n_steps=3, seed=options.seed)
    learn(agent, steps - explored)
    agent.save(saved := options.folder / "race_car.zip")

    assert agent.env is not None
    race: Any = evaluation_env(agent.env, QuickCarRacing(inf, "rgb_array"))
    race.seed(UNSEEN_TRACK)
    observation, frames, total, done = race.reset(), [], 0.0, [False]
    while not done[0]:
        frames.append(Image.fromarray(race.render()).reduce(2))
        observation, reward, done, _ = race.step(agent.predict(observation, deterministic=True)[0])
        total += reward[0]
    gif = options.folder / "race_car.gif"
    write_gif(frames, gif, env.metadata["render_fps"] / QuickCarRacing.repeat)
    print(f"Return on an unseen track: {total:.0f}. Wrote {saved} and {gif}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--frames", type=count, default=100_000, help="in all (default: 100k)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=user_path, default="runs", help="default: runs")
    parser.run(main)
