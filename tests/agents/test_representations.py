from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles

from pfa_agents import REPRESENTATIONS, Task
from pfa_agents.training import baselines
from pfa_agents.training.experiments import Run
from pfa_agents.training.representations import prepare
from pfa_gym import PFAObservationWrapper, SFAObservationWrapper
from tests.agents.toys import TOY, Toy, tiny


def play(env, steps=3):
    env.action_space.seed(0)
    first = env.reset(seed=0)[0]
    return np.array([first, *(env.step(env.action_space.sample())[0] for _ in range(steps))])


def test_hidden_channels_are_removed_and_the_true_state_has_them_back():
    task = Task("CartPole-v1", hidden=[1, 3])
    whole = play(gym.make("CartPole-v1"))
    np.testing.assert_array_equal(play(task.make()), whole[:, [0, 2]])
    np.testing.assert_array_equal(play(baselines.true_state(task.unobscured().make())), whole)


@pytest.mark.parametrize("env", [Toy, "tests.agents.toys:build", TOY, lambda: gym.make(TOY)])
def test_a_task_takes_ids_functions_and_wrappers_in_order(env):
    wrappers = [
        "gymnasium.wrappers:FlattenObservation",
        (gym.wrappers.FrameStackObservation, {"stack_size": 2}),
        "gymnasium.wrappers.FlattenObservation",
    ]
    task, plain = Task(env, wrappers=wrappers, hidden=[0]), play(Toy())
    np.testing.assert_array_equal(play(task.make())[1:], np.c_[plain[:-1, 1:], plain[1:]])
    assert task.unobscured().make().observation_space.shape == (8,)


def test_pca_stack_is_the_last_four_projections():
    single, stacked = (
        play(prepare(Run(tiny(), name, 0)).wrap(Toy())) for name in ("pca", "pca-stack")
    )
    np.testing.assert_array_equal(stacked[-1], single.ravel())


def test_sensor_noise_is_a_share_of_each_channels_spread():
    quiet, noisy = (
        play(Task("Pendulum-v1", sensor_noise=noise).make(), 199) for noise in (1e-9, 0.1)
    )
    assert (noisy - quiet).std() == pytest.approx(0.1, rel=0.1)


def test_history_baselines_and_the_reported_state():
    raw = play(gym.make(TOY))
    changes = np.diff(raw, axis=0, prepend=raw[:1])
    np.testing.assert_allclose(play(baselines.differences(gym.make(TOY))), np.c_[raw, changes])
    np.testing.assert_array_equal(play(baselines.frame_stack(gym.make(TOY)))[-1], raw.ravel())
    np.testing.assert_array_equal(play(baselines.true_state(gym.make(TOY))), raw[:, :1])


def test_projections_solve_their_eigenproblems_even_with_a_redundant_channel():
    rng = np.random.default_rng(0)
    series = [
        np.c_[rng.normal(size=(30, 1)).cumsum(0), rng.normal(size=(30, 3)) * [30, 2, 1]] + 5
        for _ in range(20)
    ]
    rows, changes = np.concatenate(series), np.concatenate([np.diff(s, axis=0) for s in series])
    largest = eigh(np.cov(rows.T))[1][:, -1:]
    assert subspace_angles(baselines.pca(series, 1, 0).matrix, largest)[0] < 1e-4

    slowest = rows @ eigh(changes.T @ changes, np.cov(rows.T))[1][:, 0]
    redundant = [np.c_[each, each.sum(axis=1)] for each in series]
    found = baselines.sklearn_sfa(redundant, 1, 0)(np.concatenate(redundant))[:, 0]
    assert abs(np.corrcoef(found, slowest)[0, 1]) > 1 - 1e-9


@pytest.mark.parametrize(
    ("name", "wrapper", "keywords"),
    [
        ("pfa", PFAObservationWrapper, {}),
        ("pfa-no-relevance", PFAObservationWrapper, {"relevance": False}),
        ("pfa-no-actions", PFAObservationWrapper, {"use_actions": False}),
        ("pfa-no-predictions", PFAObservationWrapper, {"predictions": ()}),
        ("pfa-no-filter", PFAObservationWrapper, {"filter": False}),
        ("sfa", SFAObservationWrapper, {}),
        ("sfa-no-relevance", SFAObservationWrapper, {"relevance": False}),
    ],
)
def test_features_are_those_that_a_users_wrapper_gets(name, wrapper, keywords):
    inputs = prepare(Run(tiny(exploration_steps="auto"), name, 3))
    with closing(wrapper(gym.make(TOY), seed=3, progress=False, **keywords)) as env:
        assert inputs.fingerprint == env.feature_model.fingerprint
        assert inputs.exploration_steps == env.feature_model.summary["steps"]


@pytest.mark.parametrize(
    ("name", "explored"), [("pca", 600), ("sklearn-sfa", 600), ("random-projection", 0)]
)
def test_projections_get_pfas_width_and_its_passed_through_channels(name, explored):
    inputs = prepare(Run(tiny(fit_kwargs={"n_features": 2, "passthrough": [1]}), name, 0))
    seen = play(inputs.wrap(gym.make(TOY)))
    assert (inputs.n_features, inputs.exploration_steps, seen.shape) == (2, explored, (4, 3))
    np.testing.assert_array_equal(seen[:, 2], [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"representations": ["pfaa"]}, ", ".join(REPRESENTATIONS)),
        ({"representations": "pfa"}, "must list"),
        ({"seeds": [-1]}, "from 0"),
        ({"steps": 0}, "from 1"),
        ({"algorithm": "td3"}, "ppo, sac, dqn"),
        ({"learning_rates": [1e-3]}, "either"),
        ({"learning_rates": [0], "agent_kwargs": {}}, "positive numbers"),
        ({"fit_kwargs": {"n_feature": 2}}, "Did you mean 'n_features'"),
        ({"raw_limit": 5000}, 'needs "state"'),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tiny(**changes)
