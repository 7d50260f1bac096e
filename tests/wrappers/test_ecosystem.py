"""Real algorithms, real envs and RL Zoo, each for a few steps."""

import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from pfa_gym import FeatureModel, PFAObservationWrapper, explore
from pfa_gym.wrappers.sb3 import VecPFA, load_agent, save_agent
from tests.wrappers.toys import QUICK, Goal, Spring, fresh, play, random_actions

OFF_POLICY = {"seed": 0, "buffer_size": 1000, "learning_starts": 100, "batch_size": 16}


def test_ppo_learns_cartpole():
    env = VecNormalize(VecPFA(make_vec_env("CartPole-v1", 8, seed=0), progress=False))
    agent = PPO("MlpPolicy", env, n_steps=64, batch_size=256, learning_rate=3e-3, seed=0).learn(
        6000
    )
    env.training = False
    assert evaluate_policy(agent, env, 8)[0] > 100  # A random policy gets about 22.


@pytest.mark.parametrize("vectorised", [False, True])
@pytest.mark.parametrize(
    ("algorithm", "keywords"),
    [
        (PPO, {"seed": 0, "n_steps": 64}),
        (A2C, {"seed": 0}),
        (SAC, OFF_POLICY),
        (TD3, OFF_POLICY),
        (DQN, OFF_POLICY),
    ],
)
def test_algorithms_train_on_features(algorithm, keywords, vectorised):
    def make():
        return Spring(gym.spaces.Discrete(3) if algorithm is DQN else None)

    if vectorised:
        env = VecNormalize(VecPFA(make_vec_env(make, 2), n_features=3, **QUICK))
    else:
        env = PFAObservationWrapper(make(), n_features=3, **QUICK)
    agent = algorithm("MlpPolicy", env, **keywords)
    before = agent.policy.parameters_to_vector()
    after = agent.learn(120).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).any()


def test_a_replay_buffer_holds_features_even_at_the_raw_width():
    env = VecPFA(make_vec_env(fresh(Spring), seed=0), n_features=3, **QUICK)
    agent = SAC("MlpPolicy", VecNormalize(env), **OFF_POLICY).learn(90)
    buffer = agent.replay_buffer
    twin = PFAObservationWrapper(Spring(), feature_model=env.feature_model)
    outputs = play(twin, buffer.actions[:90, 0], seed=0)
    assert buffer.dones[len(outputs) - 2]
    assert_allclose(buffer.next_observations[: len(outputs) - 1, 0], outputs[1:], atol=1e-4)


@pytest.mark.parametrize("vectorised", [False, True])
def test_sac_with_her(vectorised, tmp_path):
    env = (
        VecPFA(make_vec_env(Goal, 2), **QUICK)
        if vectorised
        else PFAObservationWrapper(Goal(), **QUICK)
    )
    agent = SAC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, **OFF_POLICY).learn(
        120
    )
    batch = agent.replay_buffer.sample(64)
    goals = batch.next_observations["achieved_goal"], batch.observations["desired_goal"]
    assert_allclose(
        batch.rewards[:, 0], Goal().compute_reward(*map(np.array, map(list, goals)), {})
    )
    assert (batch.rewards == 0).any()
    assert load_agent(save_agent(agent, tmp_path / "her"), Goal()).num_timesteps == 120


CLASSIC = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0"]


@pytest.mark.filterwarnings("ignore::pfa_gym.ChannelMovedWarning")
@pytest.mark.parametrize(
    ("name", "steps"),
    [(name, "auto") for name in [*CLASSIC, "Hopper-v5", "Reacher-v5"]]
    + [("Ant-v5", 1500), ("Humanoid-v5", 3000)],
)
def test_the_default_wrapper_fits_and_steps(name, steps):
    env = PFAObservationWrapper(gym.make(name), exploration_steps=steps, progress=False)
    outputs = play(env, random_actions(env.action_space, 30))
    assert all(output in env.observation_space for output in outputs)
    assert np.ptp(outputs, axis=0).max() > 0


@pytest.mark.parametrize("vectorised", [False, True])
def test_rl_zoo_trains_and_replays_from_the_documented_yaml(
    vectorised, tmp_path, monkeypatch, capsys
):
    from rl_zoo3.enjoy import enjoy
    from rl_zoo3.train import train

    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
    if vectorised:
        page = page.replace(" env_wrapper:", " vec_env_wrapper:")
        page = page.replace("pfa_gym.PFAObservationWrapper:", "pfa_gym.wrappers.sb3.VecPFA:")
    monkeypatch.chdir(tmp_path)
    Path("pfa.yml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    model = FeatureModel.fit(explore(gym.make("CartPole-v1"), 2000, progress=False))
    model.save("cartpole.pfa")
    commands = re.findall(r"python -m rl_zoo3\.(\w+ .*)", page)
    for program, command, brief in zip(
        (train, enjoy), commands, ("-n 256 --eval-freq 256", "-n 300 --no-render"), strict=True
    ):
        monkeypatch.setattr(sys, "argv", f"{command} {brief}".split())
        program()
    assert "Episode Reward" in capsys.readouterr().out
    assert PPO.load(next(tmp_path.rglob("CartPole-v1.zip"))).observation_space == model.output_space
