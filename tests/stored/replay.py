"""What each kind of stored file gives for recorded inputs, by the documented interface alone.

The release that wrote the files ran these functions too, and ``expected.npz`` holds its results.
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pfa_agents import GoalNavigator, ModelController
from pfa_gym import Episodes, FeatureModel, PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers.sb3 import load_agent

FILES = Path(__file__).parent / "files"
EPISODE_STEPS = 7


class Replay(gym.Env):
    """Shows flat rows one after another, whatever the action, in episodes of `EPISODE_STEPS`."""

    def __init__(self, owner, rows):
        self.observation_space, self.action_space = owner.observation_space, owner.action_space
        self.rows = iter(np.resize(rows, (2 * len(rows), rows.shape[1])))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return spaces.unflatten(self.observation_space, next(self.rows)), {}

    def step(self, action):
        self.age += 1
        observation = spaces.unflatten(self.observation_space, next(self.rows))
        return observation, 0.0, False, self.age == EPISODE_STEPS, {}


def model_outputs(path, observations, actions):
    model = FeatureModel.load(path)
    wrapper = PFAObservationWrapper if model.method == "pfa" else SFAObservationWrapper
    env = wrapper(Replay(model, observations), feature_model=model)
    seen, ended = [], True
    for action in actions:
        if ended:
            seen.append(env.reset()[0])
        output, _, _, ended, _ = env.step(spaces.unflatten(env.action_space, action))
        seen.append(output)
    return {
        "fingerprint": model.fingerprint,
        "features": model.transform(observations),
        "outputs": [spaces.flatten(env.observation_space, output) for output in seen],
    }


def episode_outputs(path):
    episodes = Episodes.load(path)
    arrays = ("observations", "actions", "rewards")
    return {name: np.concatenate(getattr(episodes, name)) for name in arrays} | {
        "lengths": [len(rewards) for rewards in episodes.rewards],
        "terminations": episodes.terminations,
        "described": f"{episodes.env_name} {episodes.observation_space} {episodes.action_space}",
    }


def controller_outputs(path, observations):
    controller = (GoalNavigator if path.suffix == ".navigator" else ModelController).load(path)
    state, taken = None, []
    for step, row in enumerate(observations):
        observation = spaces.unflatten(controller.observation_space, row)
        action, state = controller.predict(observation, state, step == EPISODE_STEPS + 1)
        taken.append(action)
    return {"actions": taken, "planner": getattr(controller, "planner", "none")}


def agent_outputs(path, observations):
    return played(load_agent(path, Replay(FeatureModel.load(path), observations)))


def played(agent):
    venv = agent.get_env()
    seen, taken = [venv.reset()], []
    for _ in range(2 * EPISODE_STEPS):
        taken.append(agent.predict(seen[-1], deterministic=True)[0])
        seen.append(venv.step(taken[-1])[0])
    return {"seen": seen, "actions": taken}


OUTPUTS = {
    ".pfa": model_outputs,
    ".episodes": episode_outputs,
    ".controller": controller_outputs,
    ".navigator": controller_outputs,
    ".zip": agent_outputs,
}
