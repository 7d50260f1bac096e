import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from threadpoolctl import threadpool_limits

from pfa_envs import AddDistractors

ACTION_SPACES = [
    spaces.Box(-2, 5, (2, 2)),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([2, 3]),
    spaces.MultiBinary(3),
]


class Dice(gym.Env):
    """Observes a tiny channel, a large one and two constant ones."""

    observation_space = spaces.Box(-np.inf, np.inf, (2, 2), np.float64)

    def __init__(self, action_space=None):
        self.action_space = copy.deepcopy(action_space or spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action):
        small, large = self.np_random.standard_normal(2)
        return np.array([[1e-8 * small, 50 + 1e4 * large], [0.1, 0.0]]), 0.0, False, False, {}


def channels(env, actions, seed=0):
    """The unmixed channels of one episode."""
    rows = [env.reset(seed=seed)[0]] + [env.step(action)[0] for action in actions]
    return np.array(rows) @ env.rotation.T


def test_each_kind_of_channel_behaves_as_documented():
    env = AddDistractors(Dice(), white=3, drifting=20, constant=2, oscillating=4)
    state, white, drifting, constant, waves = np.split(
        channels(env, [0] * 4000), [4, 7, 27, 29], axis=1
    )
    np.testing.assert_allclose(state.std(axis=0), [1, 1, 0.02, 0.02], rtol=0.08)
    np.testing.assert_allclose(state.mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(np.cov(np.hstack([white[1:], white[:-1]]).T), np.eye(6), atol=0.08)
    assert drifting.std() == pytest.approx(1, abs=0.15)
    assert (drifting[1:] - 0.995 * drifting[:-1]).std() == pytest.approx(0.1, rel=0.02)
    assert np.ptp(constant, axis=0).max() < 1e-4
    np.testing.assert_allclose(waves.std(axis=0), 1, rtol=0.02)
    for wave in waves.T:  # a sinusoid obeys x[t+1] + x[t-1] = 2 cos(w) x[t]
        (factor,), (residual,), *_ = np.linalg.lstsq(wave[1:-1, None], wave[2:] + wave[:-2])
        assert residual < 1e-4
        assert 0.05 <= np.arccos(factor / 2) <= 1
    next_episode = channels(env, [], seed=None)[0]
    assert np.abs(next_episode[27:] - np.r_[constant[0], waves[0]]).min() > 1e-3


@pytest.mark.parametrize("action_space", ACTION_SPACES, ids=str)
def test_controlled_channels_follow_actions_with_unit_variance(action_space):
    env = AddDistractors(Dice(action_space), 0, 0, 0, controlled=8)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(2000)]
    levels = channels(env, actions)[:, 4:]
    assert levels.std() == pytest.approx(1, abs=0.2)
    codes = np.array([np.r_[spaces.flatten(action_space, action), 1] for action in actions])
    decays = []
    for level in levels.T:
        inputs = np.c_[level[:-1], codes]
        weights = np.linalg.lstsq(inputs, level[1:])[0]
        unexplained = (level[1:] - inputs @ weights).std()
        assert unexplained / np.sqrt(1 - weights[0] ** 2) == pytest.approx(0.1, rel=0.15)
        decays.append(weights[0])
    assert np.ptp(decays) > 0.1


def test_the_wrapped_envs_episodes_are_unchanged():
    bare, env = gym.make("CartPole-v1"), AddDistractors(gym.make("CartPole-v1"), controlled=2)
    for seed in (3, None):
        np.testing.assert_array_equal(env.reset(seed=seed)[1]["state"], bare.reset(seed=seed)[0])
        *ours, info = env.step(1)
        theirs = bare.step(1)
        np.testing.assert_array_equal(info["state"], theirs[0])
        assert tuple(ours[1:]) == theirs[1:4]


def test_seed_fixes_the_mixing_and_reset_fixes_the_noise():
    first, second, other = (AddDistractors(Dice(), seed=seed) for seed in (0, 0, 1))
    channels(second, [0] * 7, seed=9)
    np.testing.assert_array_equal(channels(first, [0] * 99), channels(second, [0] * 99))
    assert not np.allclose(first.reset(seed=1)[0], second.reset(seed=2)[0])
    assert not np.allclose(first.rotation, other.rotation)


def test_the_number_of_threads_changes_no_bit():
    def observations(threads):
        with threadpool_limits(threads):
            env = AddDistractors(gym.make("CartPole-v1"), white=401, drifting=99, controlled=5)
            return [env.rotation[0], env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(5))]

    assert np.array_equal(observations(1), observations(2))


def test_calibration_leaves_no_trace():
    env, untouched = Dice(spaces.Discrete(10**6)), Dice(spaces.Discrete(10**6))
    for each in (env, untouched):
        each.reset(seed=5)
        each.action_space.seed(6)
    wrapped = AddDistractors(env)
    assert wrapped.action_space.sample() == untouched.action_space.sample()
    np.testing.assert_array_equal(wrapped.reset()[1]["state"], untouched.reset()[0])


def test_unseeded_envs_differ_even_after_an_outer_wrapper_has_calibrated_on_them():
    envs = [AddDistractors(AddDistractors(Dice(), 4, 0, 0), 0, 0, 0, sensor_noise=0) for _ in "ab"]
    first, second = (channels(env.env, [], seed=None)[0] for env in envs)
    assert not np.allclose(first[:2], second[:2], atol=1e-3)
    assert not np.allclose(first[4:], second[4:], atol=1e-3)


def test_calibration_opens_no_window():
    env = AddDistractors(gym.make("CartPole-v1", render_mode="human"))
    assert env.unwrapped.screen is None
    assert env.render_mode == "human"


def test_spec_rebuilds_the_same_env_through_json():
    env = AddDistractors(gym.make("Pendulum-v1"), white=np.int64(5), controlled=2, seed=3)
    twin = gym.make(EnvSpec.from_json(env.spec.to_json()))
    np.testing.assert_array_equal(env.reset(seed=1)[0], twin.reset(seed=1)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"white": -1}, "white must be a whole number of 0 or more, got -1"),
        ({"controlled": 1.5}, "controlled must be a whole number"),
        ({"sensor_noise": np.nan}, "sensor_noise must be a finite number"),
        ({"white": 10**9}, "limit is 8192"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        AddDistractors(Dice(), **arguments)


def test_other_observation_spaces_are_refused():
    with pytest.raises(TypeError, match="FlattenObservation"):
        AddDistractors(gym.make("FrozenLake-v1"))
