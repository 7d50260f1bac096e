import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_discrete_are

from pfa_gym import Episodes, FeatureModel, explore
from pfa_gym.dynamics import fit_dynamics
from tests.dynamics.plants import JOLT, OSCILLATOR, error, noisy, rollouts, run, simulate

NOISE = 0.4


@pytest.fixture(scope="module")
def dynamics():
    states, actions = simulate()
    return fit_dynamics(rollouts(noisy(states), actions))[0]


@pytest.fixture(scope="module")
def unseen():
    return simulate(seed=5)


def test_the_error_is_near_that_of_the_true_kalman_filter(dynamics, unseen):
    states, actions = unseen
    sensor = NOISE**2 * np.eye(2)
    prior = solve_discrete_are(OSCILLATOR, np.eye(2), JOLT**2 * np.eye(2), sensor)
    best = np.trace(np.linalg.inv(np.linalg.inv(prior) + np.linalg.inv(sensor))) / 2
    outputs = run(dynamics, noisy(states, seed=6), actions)
    assert dynamics.degree == 1
    assert error(outputs[:, 20:], states[:, 20:]) < 1.4 * best < NOISE**2 / 4


def test_no_step_after_a_reset_is_worse_than_its_reading(dynamics):
    states, actions = simulate(episodes=500, steps=10, seed=7)
    outputs = run(dynamics, noisy(states, seed=8), actions)
    by_age = np.mean((outputs[..., :2] - states) ** 2, axis=(0, 2)) / NOISE**2
    assert by_age[0] < 1
    assert by_age[2:].max() < 0.75


def test_where_the_model_is_wrong_the_features_go_back_to_the_readings(dynamics):
    states, actions = simulate(OSCILLATOR.T, seed=9)
    states = 2 * states + 3
    assert error(run(dynamics, noisy(states), actions), states) < 1.3 * NOISE**2


@pytest.mark.parametrize("fault", ["glitch", "held"])
def test_a_glitch_or_a_held_sample_is_ridden_out(dynamics, unseen, fault):
    states, actions = unseen
    readings = noisy(states)
    usual = error(run(dynamics, readings, actions)[:, 50:60], states[:, 50:60])
    if fault == "glitch":
        readings[:, 50, 1] = 20
    else:
        readings[:, 50:55] = readings[:, 49:50]
    assert error(run(dynamics, readings, actions)[:, 50:60], states[:, 50:60]) < 1.5 * usual


def test_a_jump_that_lasts_is_followed_one_step_late(dynamics, unseen):
    states, actions = unseen
    states = states + 8.0 * (np.arange(101) >= 50)[:, None]
    outputs = run(dynamics, noisy(states), actions)
    assert error(outputs[:, 51:60], states[:, 51:60]) < 1.3 * NOISE**2


@pytest.mark.parametrize("seed", range(8))
def test_a_clean_state_that_is_jolted_at_random_is_not_taken_for_noise(seed):
    rng = np.random.default_rng(seed)
    motion = rng.normal(size=(seed + 1, seed + 1)) + np.eye(seed + 1)
    motion *= rng.uniform(0.5, 0.98) / np.abs(np.linalg.eigvals(motion)).max()
    states, actions = simulate(motion, 0.2 * rng.normal(size=(2, seed + 1)), 0.4, seed=seed)
    dynamics, _ = fit_dynamics(rollouts(states, actions))
    assert_array_equal(run(dynamics, states, actions)[..., : seed + 1], states)


def test_a_clean_channel_and_a_white_cue_pass_beside_noisy_ones():
    states, actions = simulate()
    clean = simulate(0.9 * np.eye(1), np.zeros((1, 1)), 0.4, seed=2)[0]
    readings = np.dstack([noisy(states), clean, noisy(0 * clean, 1.0, seed=3)])
    dynamics, summary = fit_dynamics(rollouts(readings, actions))
    assert summary["dynamics"]["filtered"] == [0, 1]
    assert_array_equal(run(dynamics, readings, actions)[..., 2:4], readings[..., 2:])


@pytest.mark.parametrize(("paid", "filtered"), [([0], [1]), ([1], [0]), ([0, 1], [])])
def test_what_looks_like_noise_stays_where_the_reward_follows_it(paid, filtered):
    states, actions = simulate()
    readings = noisy(states)
    rewards = readings[:, :-1, paid].sum(axis=2) * actions[..., 0]
    dynamics, summary = fit_dynamics(rollouts(readings, actions, rewards))
    assert summary["dynamics"]["filtered"] == filtered
    assert_array_equal(run(dynamics, readings, actions)[..., paid], readings[..., paid])


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "Walker2d-v5", "FrozenLake-v1"])
def test_clean_envs_pass_as_they_are(env_id):
    episodes = explore(gym.make(env_id), 2500, progress=False)
    model = FeatureModel.fit(episodes)
    rows = np.concatenate(episodes.observations)
    features = np.concatenate(model.outputs(episodes))[:, : model.n_features]
    assert_array_equal(features, model.transform(rows))
    assert model.n_outputs == model.n_features * (2 if env_id == "Pendulum-v1" else 1)


def test_a_noisy_pendulum_is_filtered_by_a_polynomial_unless_that_is_turned_off():
    clean = explore(gym.make("Pendulum-v1"), 2200, progress=False)
    states = np.array(clean.observations) / [0.7, 0.7, 3.5]
    episodes = Episodes.from_arrays(
        noisy(states),
        clean.actions,
        observation_space=gym.spaces.Box(-np.inf, np.inf, (3,)),
        action_space=clean.action_space,
    )
    model, plain = FeatureModel.fit(episodes), FeatureModel.fit(episodes, filter=False)
    true, read = (model.transform(np.concatenate(each)) for each in (states, episodes.observations))
    assert model.summary["dynamics"]["degree"] > 1
    assert error(np.concatenate(model.outputs(episodes)), true) < 0.3 * error(read, true)
    assert_allclose(np.concatenate(plain.outputs(episodes))[:, :3], read, atol=1e-6)
