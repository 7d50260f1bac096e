import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from pfa_agents import REPRESENTATIONS, Task, evaluate, train
from pfa_agents.training.baselines import true_state
from pfa_agents.training.experiments import EVALUATION_SEED, TRAINING_SEED, Run
from pfa_agents.training.representations import prepare
from pfa_agents.training.runs import train_run
from tests.agents.toys import TOY, Toy, tiny


def test_the_agent_learns_what_plain_stable_baselines3_does():
    experiment = tiny(steps=512)
    ours = train(experiment, "raw", progress=False).agent
    env = VecNormalize(make_vec_env(Toy, 8), gamma=0.98)
    plain = PPO("MlpPolicy", env, seed=TRAINING_SEED, **experiment.agent_settings).learn(512)
    torch.testing.assert_close(ours.policy.state_dict(), plain.policy.state_dict())
    assert torch.distributions.Distribution._validate_args


@pytest.mark.parametrize("name", REPRESENTATIONS)
def test_exploration_counts_against_the_budget_and_on_the_curve(name):
    result = train(tiny(), name, progress=False).result
    explores = name in ("pca", "sklearn-sfa") or name.startswith(("pfa", "sfa"))
    explored, total = (600, 600 + 2 * 128) if explores else (0, 7 * 128)
    assert (result.exploration_steps, result.total_steps) == (explored, total)
    assert result.episode_ends[0] == explored + 8 * 10
    assert (result.random_return is None) == (name != "state")


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "ppo", "steps": 3000, "agent_kwargs": {"n_steps": 32, "n_epochs": 5}},
        {"algorithm": "sac", "steps": 1200, "agent_kwargs": {"learning_rate": 5e-3}},
    ],
)
def test_agents_learn_from_features(settings):
    random = train(tiny(), "state", progress=False).result.random_return
    assert train(tiny(**settings), "pfa", progress=False).result.final_return > random / 2


def test_a_goal_env_trains_on_features_and_on_projections():
    task = Task("pfa_envs:RoomNavigation-v0", {"layout": "open", "goal": "random"})
    experiment = tiny(task=task, evaluation_episodes=1, fit_kwargs={"expansion": None})
    goal = task.make().observation_space["desired_goal"].shape[0]
    assert "desired_goal" in train(experiment, "pfa", progress=False).env.observation_space.spaces
    pca = train(experiment, "pca", progress=False)
    assert pca.env.observation_space.shape == (pca.result.n_features + 2 * goal,)
    assert true_state(task.make()).observation_space.shape == (2 + goal,)


def test_evaluation_plays_the_asked_number_of_unseen_episodes():
    played = evaluate(lambda rows: np.zeros((4, 1)), VecMonitor(DummyVecEnv([Toy] * 4)), 3, seed=2)
    expected = []
    for index in (1, 2, 3):
        start = gym.make(TOY).reset(seed=EVALUATION_SEED + 2 * 4 + index)[0][0]
        expected.append(-abs(start) * np.sum(0.9 ** np.arange(1, 11)))
    np.testing.assert_allclose(played.returns, expected, rtol=1e-5)
    assert len(played.successes) == 3


def test_a_mark_extends_training_without_changing_the_evaluation():
    experiment = tiny(representations=("state", "raw"), steps=256, raw_limit=3000)

    def result(mark):
        run = Run(experiment, "raw", 0, mark)
        return train_run(run, prepare(run), progress=False).result

    plain, unreachable = result(None), result(1.0)
    assert result(-1e9).total_steps == plain.total_steps == 256
    assert unreachable.total_steps == 2944
    assert unreachable.final_return == plain.final_return

    mark = unreachable.curve()[19:150].max() - 1e-6
    stopped = result(mark)
    assert 256 < stopped.total_steps == stopped.steps_to(mark) < 2944
