from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pfa_agents import REPRESENTATIONS, Task, evaluate, train
from pfa_agents.training.baselines import true_state
from pfa_agents.training.experiments import EVALUATION_SEED, TRAINING_SEED, Run
from pfa_agents.training.representations import REFITTED, prepare
from pfa_agents.training.runs import train_run
from tests.agents.toys import TINY_AGENT, TOY, Lamp, Toy, tiny


def test_the_agent_learns_what_plain_stable_baselines3_does():
    experiment = tiny(steps=512)
    ours = train(experiment, "raw", progress=False).agent
    env = VecNormalize(make_vec_env(Toy, 8), gamma=0.98)
    plain = PPO("MlpPolicy", env, seed=TRAINING_SEED, **experiment.agent_settings).learn(512)
    torch.testing.assert_close(ours.policy.state_dict(), plain.policy.state_dict())
    assert torch.distributions.Distribution._validate_args


@pytest.mark.parametrize(
    "name", [name for name in REPRESENTATIONS if name not in ("cnn", *REFITTED)]
)
def test_exploration_counts_against_the_budget_and_on_the_curve(name):
    result = train(tiny(), name, progress=False).result
    explores = name.startswith(("pca", "sklearn-sfa", "pfa", "sfa"))
    explored, total = (600, 600 + 2 * 128) if explores else (0, 7 * 128)
    assert (result.exploration_steps, result.total_steps) == (explored, total)
    assert result.episode_ends[0] == explored + 8 * 10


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


@pytest.mark.parametrize("name", ["raw", "frame-stack", "cnn"])
@pytest.mark.parametrize(("dtype", "high"), [("uint8", 255), ("bool", 1)])
def test_an_integer_env_and_its_float_twin_give_the_same_run(name, dtype, high):
    def weights(dtype):
        task = Task(Lamp, {"dtype": dtype, "high": high})
        return train(tiny(task=task, steps=256), name, progress=False).agent.policy.state_dict()

    torch.testing.assert_close(weights(dtype), weights("float32"), rtol=0, atol=0)


def test_learn_is_the_raw_run_until_it_takes_a_fit():
    experiment = tiny(task=Task(Lamp), steps=256)
    raw, refitted = (train(experiment, name, progress=False) for name in ("raw", "pfa-learn"))
    assert replace(refitted.result, seconds=0) == replace(raw.result, seconds=0)


@pytest.mark.parametrize(("name", "method"), REFITTED.items())
def test_learn_spends_no_step_on_exploring_and_ends_on_features(name, method):
    trained = train(
        tiny(task=Task(TOY, distractors={"white": 20}), steps=4096), name, progress=False
    )
    assert (trained.result.exploration_steps, trained.result.total_steps) == (0, 4096)
    assert trained.feature_model.method == method
    assert trained.result.n_features == trained.feature_model.n_features < 10
    assert trained.result.final_return > trained.result.random_return


def test_integer_goals_reach_the_buffer_as_floats():
    def build():
        env, goal = Toy(), gym.spaces.Box(0, 10, (1,), np.uint8)
        parts = {"observation": env.observation_space, "achieved_goal": goal, "desired_goal": goal}

        def observe(row):
            time = row[1:2].astype(np.uint8)
            return {"observation": row, "achieved_goal": time, "desired_goal": time}

        return gym.wrappers.TransformObservation(env, observe, gym.spaces.Dict(parts))

    buffer = train(tiny(task=Task(build)), "pfa", progress=False).agent.rollout_buffer
    goals = buffer.observations["desired_goal"]
    assert -2 < goals.min() < -1 < 1 < goals.max() < 2  # ten evenly spaced values, standardised


@pytest.mark.parametrize(("algorithm", "name"), [("dqn", "raw"), ("ppo", "cnn")])
def test_agents_learn_from_an_image(algorithm, name):
    agent = {**TINY_AGENT, "n_epochs": 5} if algorithm == "ppo" else {}
    experiment = tiny(task=Task(Lamp), algorithm=algorithm, agent_kwargs=agent, steps=700)
    assert train(experiment, name, progress=False).result.final_return == 1


@pytest.mark.parametrize(
    ("shape", "seen"),
    [((6, 8), (1, 6, 8)), ((4, 36, 40), (4, 36, 40)), ((2, 36, 40, 3), (6, 36, 40))],
)
def test_the_cnn_takes_grey_images_and_stacks(shape, seen):
    settings = {"steps": 16, "agent_kwargs": {"n_steps": 2, "batch_size": 16, "n_epochs": 1}}
    agent = train(tiny(task=Task(Lamp, {"shape": shape}), **settings), "cnn", progress=False).agent
    assert agent.observation_space == gym.spaces.Box(0, 255, seen, np.uint8)


def test_tensorboard_gets_each_runs_returns(tmp_path):
    experiment = tiny(steps=256, agent_kwargs={**TINY_AGENT, "tensorboard_log": str(tmp_path)})
    result = train(experiment, "raw", progress=False).result
    logged = EventAccumulator(str(tmp_path / "toy-v0-raw-seed-0_1")).Reload()
    last = logged.Scalars("rollout/ep_rew_mean")[-1]
    assert (last.step, last.value) == pytest.approx((256, np.mean(result.episode_returns)))


def test_an_endless_evaluation_is_an_error(monkeypatch):
    monkeypatch.setattr("pfa_agents.training.evaluation.LONGEST_EPISODE", 9)
    with pytest.raises(ValueError, match="TimeLimit"):
        evaluate(lambda rows: np.zeros((1, 1)), VecMonitor(DummyVecEnv([Toy])), 1)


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
