import re
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import pfa_gym
from pfa_gym import Episodes, FeatureMismatchWarning, PFAObservationWrapper
from tests.wrappers.test_spaces import ACTIONS
from tests.wrappers.toys import QUICK, Faulty, Spring

explore = partial(pfa_gym.explore, progress=False)


class Counter(gym.Env):
    """Shows its step count, its last action and its episode's length. Even lengths terminate."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float32)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, int(self.np_random.integers(2, 9))
        return np.float32([0, 0, self.length]), {}

    def step(self, action):
        self.time += 1
        ended, odd = self.time == self.length, bool(self.length % 2)
        seen = np.float32([self.time, action[0], self.length])
        return seen, float(self.time), ended and not odd, ended and odd, {}


FORMS = {
    "single": Counter,
    "autoreset": lambda: gym.wrappers.Autoreset(Counter()),
    **{
        mode.name: partial(SyncVectorEnv, [Counter] * 3, autoreset_mode=mode, copy=False)
        for mode in AutoresetMode
    },
    "async": partial(AsyncVectorEnv, [Counter] * 2, shared_memory=False),
    "dummy": partial(DummyVecEnv, [Counter] * 3),
    "subprocess": partial(SubprocVecEnv, [Counter] * 2, start_method="fork"),
}


@pytest.mark.parametrize("form", FORMS)
def test_episodes_hold_true_transitions_only(form):
    env = FORMS[form]()
    episodes, again = explore(env, 200), explore(env, 200)
    env.close()
    assert (episodes.n_steps, episodes.env_name) == (200, "Counter")
    assert_array_equal(np.concatenate(episodes.observations), np.concatenate(again.observations))
    whole = 0
    for rollout in episodes.rollouts:
        times, pushes, lengths = rollout.observations.T
        assert_array_equal(times, np.arange(len(rollout) + 1))
        assert_array_equal(rollout.rewards, times[1:])
        assert_array_equal(rollout.actions[:, 0], pushes[1:])
        assert rollout.terminated == (len(rollout) == lengths[0] and lengths[0] % 2 == 0)
        whole += len(rollout) == lengths[0]
    assert whole >= len(episodes) - 3


def test_a_reused_buffer_does_not_spoil_an_episodes_last_observation():
    copied = gym.wrappers.TransformObservation(Spring(), np.copy, None)
    assert_array_equal(
        *(np.concatenate(explore(env, 99).observations) for env in (Spring(), copied))
    )


@pytest.mark.parametrize("steps", range(20, 26))
def test_no_autoreset_stays_pending_in_an_async_env(steps):
    env = FORMS["async"]()
    explore(env, steps)
    env.reset()
    assert_array_equal(env.step(np.zeros((2, 1)))[0][:, 0], 1)
    env.close()


@pytest.mark.parametrize("name", ACTIONS)
@pytest.mark.parametrize("policy", ["uniform", "correlated"])
def test_random_actions_are_in_their_space_and_spread_as_its_samples(name, policy):
    space, taken = ACTIONS[name], []
    env = gym.wrappers.TransformAction(Spring(space), lambda a: taken.append(a) or a, None)
    flat = np.concatenate(explore(env, 1500, policy).actions)
    assert all(action in space for action in taken[:100])
    space.seed(0)
    samples = np.array([spaces.flatten(space, space.sample()) for _ in range(500)])
    assert_allclose(flat.mean(axis=0), samples.mean(axis=0), atol=0.3)
    assert_allclose(flat.std(axis=0), samples.std(axis=0), rtol=0.3)
    correlation = np.corrcoef(flat[1:, 0], flat[:-1, 0])[0, 1]
    assert correlation > 0.7 if policy == "correlated" else abs(correlation) < 0.1


def test_the_mixture_has_episodes_of_both_kinds():
    actions = explore(gym.make("Pendulum-v1"), 2000, "mixed").actions
    correlations = np.array([np.corrcoef(each[1:, 0], each[:-1, 0])[0, 1] for each in actions])
    assert set(np.digitize(correlations, [0.3, 0.7])) == {0, 2}


@pytest.mark.parametrize("form", ["single", "NEXT_STEP", "dummy"])
def test_a_function_sees_one_observation_and_its_action_is_recorded_clipped(form):
    for rollout in explore(FORMS[form](), 60, lambda seen: seen[:1] / 2).rollouts:
        assert_array_equal(rollout.actions[:, 0], np.minimum(np.arange(len(rollout)) / 2, 1))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_an_agent_explores_repeatably_and_leaves_torch_alone(algorithm):
    agent = algorithm("MlpPolicy", "CartPole-v1")
    state = torch.get_rng_state()
    first, second = (explore(gym.make("CartPole-v1"), 60, agent) for _ in range(2))
    assert_array_equal(np.concatenate(first.actions), np.concatenate(second.actions))
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(ValueError, match="raw observations"):
        explore(gym.make("Acrobot-v1"), 60, agent)


def test_a_time_limit_ends_exploration(monkeypatch):
    env = Spring()
    monkeypatch.setattr(time, "monotonic", lambda: float(env.total_steps))
    with pytest.warns(FeatureMismatchWarning, match="time limit ended exploration after 500"):
        wrapped = PFAObservationWrapper(env, exploration_seconds=500, **QUICK)
    assert wrapped.feature_model.summary["steps"] == 500


@pytest.mark.parametrize(("terminal", "disable"), [(True, ""), (True, "1"), (False, "")])
def test_the_progress_bar_is_for_terminals(terminal, disable, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TQDM_DISABLE", disable)
    pfa_gym.explore(Spring(), 50)
    assert ("Exploring" in capsys.readouterr().err) == (terminal and not disable)


class OwnNoise(gym.ObservationWrapper):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.noise = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def observation(self, observation):
        return self.noise.normal(size=6).astype(np.float32)


@pytest.mark.parametrize(
    "make",
    [
        Spring,
        lambda: OwnNoise(Spring()),
        partial(SyncVectorEnv, [Spring]),
        partial(DummyVecEnv, [Spring]),
        partial(SubprocVecEnv, [Spring], start_method="fork"),
    ],
)
def test_unseeded_envs_still_differ(make):
    envs = make(), make()
    for env in envs:
        explore(env, 30)
    assert not np.array_equal(*(env.reset()[0] for env in envs))
    assert not np.array_equal(*(env.action_space.sample() for env in envs))
    for env in envs:
        env.close()


def test_a_seeded_env_goes_on_as_if_unexplored():
    explored, untouched = Spring(), Spring()
    for env in (explored, untouched):
        env.reset(seed=7), env.action_space.seed(7)
    PFAObservationWrapper(explored, **QUICK)
    assert explored.np_random_seed == 7
    assert_array_equal(explored.reset()[0], untouched.reset()[0])
    assert_array_equal(explored.action_space.sample(), untouched.action_space.sample())


def test_queued_seeds_and_monitors_are_left_alone():
    explored, untouched = (make_vec_env(Spring, 2, seed=5) for _ in range(2))
    explore(explored, 200)
    assert explored.env_method("get_total_steps") == [0, 0]
    assert_array_equal(explored.reset(), untouched.reset())


def test_recorders_anywhere_in_the_stack_see_nothing():
    monitor = Monitor(Spring(), allow_early_resets=False)
    statistics = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(monitor, 10))
    env = PFAObservationWrapper(statistics, **QUICK)
    assert (monitor.total_steps, statistics.episode_count) == (0, 0)
    env.reset(), env.step(np.zeros(2))
    assert monitor.total_steps == 1


def test_nothing_is_drawn_on_screen():
    env = gym.make("CartPole-v1", render_mode="human")
    explore(env, 30)
    assert (env.unwrapped.screen, env.render_mode) == (None, "human")


def rescued(caught):
    path = re.search(r"Episodes\.load\('(.*)'\)", caught.value.__notes__[-1])[1]
    assert Episodes.load(Path(path)).n_steps == caught.value.episodes.n_steps
    return caught.value.episodes


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError("motor"), OSError, "motor"),
        (np.nan, ValueError, "exploration step 100 is not finite: channel 4"),
    ],
)
def test_episodes_outlive_a_fault(fault, error, message):
    with pytest.raises(error, match=message) as caught:
        PFAObservationWrapper(Faulty(Spring(), 100, fault), **QUICK)
    assert rescued(caught).n_steps == 99


def test_episodes_outlive_a_failed_fit():
    two_sensors = gym.wrappers.TransformObservation(Spring(), lambda x: x[[0, 1] * 3], None)
    with pytest.raises(ValueError, match="n_features=3 is more than the 2 independent") as caught:
        PFAObservationWrapper(two_sensors, n_features=3, **QUICK)
    assert pfa_gym.FeatureModel.fit(rescued(caught), n_features=2).summary["steps"] == 600
