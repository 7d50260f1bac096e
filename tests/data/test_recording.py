"""Exploration records what an agent would see, and leaves the env fit for one."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.testing import assert_array_equal
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.atari_wrappers import EpisodicLifeEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import pfa_gym
from pfa_gym import Episodes, FeatureModel
from pfa_gym.data.layout import Layout

explore = partial(pfa_gym.explore, progress=False)
SAME_STEP = AutoresetMode.SAME_STEP
IN_PROCESS = {
    "single": lambda make: make(),
    "dummy": lambda make: DummyVecEnv([make] * 2),
    **{
        m.name: lambda make, m=m: SyncVectorEnv([make] * 2, autoreset_mode=m) for m in AutoresetMode
    },
}
REMOTE = {
    "subprocess": lambda make: SubprocVecEnv([make] * 2, start_method="fork"),
    "async": lambda make: AsyncVectorEnv([make] * 2, autoreset_mode=SAME_STEP),
}
FORMS = IN_PROCESS | REMOTE


class Clock(gym.Env):
    """Shows ``scale`` times its step count in one reused buffer, and pays 1 at its end, step 5."""

    action_space = spaces.Discrete(2)

    def __init__(self, dtype=np.float64, scale=1.0):
        self.observation_space = spaces.Box(0, 99, (1,), dtype)
        self.buffer, self.scale = np.zeros(1), scale
        self.ale = SimpleNamespace(lives=lambda: 3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.buffer[0] = 0
        return self.buffer, {}

    def step(self, action):
        self.time += 1
        self.buffer[0] = self.scale * self.time
        return self.buffer, float(self.time == 5), self.time == 5, False, {}


@pytest.mark.parametrize(
    ("dtype", "scale", "kept"),
    [(np.int32, 0.25, float), (np.uint8, -1, float), (np.float32, 0.1, float), (np.uint8, 2, "u1")],
)
def test_values_that_the_spaces_dtype_cannot_hold_are_kept(dtype, scale, kept):
    (seen,) = explore(Clock(dtype, scale), 5).observations
    assert_array_equal(seen[:, 0], scale * np.arange(6))
    assert seen.dtype == kept


@pytest.mark.parametrize("form", FORMS)
def test_a_reused_buffer_gives_no_false_last_observation(form):
    episodes = explore(env := FORMS[form](Clock), 41)
    env.close()
    assert episodes.n_steps == 41
    for rollout in episodes.rollouts[:6]:
        assert_array_equal(rollout.observations[:, 0], np.arange(5 if form in REMOTE else 6))
        assert (rollout.rewards[-1], rollout.terminated) == (1, True)


def test_an_autoreset_left_pending_before_exploring_is_no_step():
    env = AsyncVectorEnv([Clock] * 2, shared_memory=False)
    env.reset()
    for _ in range(5):
        env.step([0, 0])
    episodes = explore(env, 10)
    env.close()
    assert_array_equal(np.array(episodes.observations)[..., 0], [np.arange(6)] * 2)


def test_a_terminal_reward_survives_a_missing_last_observation():
    episodes = Episodes.from_arrays(
        [np.zeros((3, 1))] * 2,
        [[0, 0, 0]] * 2,
        [[1, 2, 100]] * 2,
        [True, False],
        observation_space=Clock().observation_space,
        action_space=Clock.action_space,
    )
    assert_array_equal(episodes.rewards, [[1, 102], [1, 2]])


class Masked(gym.Env):
    """Has a new mask on every step, tells it in the given way, and fails on an illegal action."""

    def __init__(self, way, action_space=None):
        self.way, self.action_space = way, action_space or spaces.Discrete(6)
        self.observation_space = spaces.Dict(x=spaces.Box(-1, 1, (1,)))
        if way == "observation":
            self.observation_space["action_mask"] = spaces.MultiBinary(6)
        if way == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(2, 6)
        return self.show()

    def step(self, action):
        assert action in self.action_space
        if isinstance(self.action_space, spaces.MultiBinary):
            assert self.mask.reshape(3, 2)[range(3), action].all()
        else:
            assert self.mask[spaces.flatten(self.action_space, action) == 1].all()
        self.left -= 1
        observation, info = self.show()
        return observation, 0.0, self.left == 0, False, info

    def show(self):
        self.mask = np.eye(2, dtype=np.int8)[self.np_random.integers(2, size=3)].ravel()
        told = {way: {"action_mask": self.mask} for way in [self.way]}
        return {"x": np.zeros(1, np.float32)} | told.get("observation", {}), told.get("info", {})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", ["method", "info", "observation"])
def test_only_legal_actions_are_taken_and_evenly(way, form):
    episodes = explore(env := FORMS[form](partial(Masked, way)), 300, "uniform")
    env.close()
    assert np.concatenate(episodes.actions).mean(axis=0) == pytest.approx(1 / 6, abs=0.07)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(6, start=-2),
        spaces.MultiDiscrete([2, 4], start=[1, 5]),
        spaces.MultiBinary(3),
    ],
)
def test_every_kind_of_choice_is_masked(space):
    assert explore(Masked("method", space), 100).n_steps == 100


def test_a_maskable_agent_is_given_the_mask():
    agent = MaskablePPO("MultiInputPolicy", Masked("method"), policy_kwargs={"net_arch": []})
    assert explore(Masked("info"), 40, agent).n_steps == 40


@pytest.mark.parametrize("algorithm", [PPO, partial(SAC, buffer_size=1)])
def test_a_gsde_agent_does_not_repeat_one_noise(algorithm):
    def still():
        return gym.wrappers.TransformObservation(gym.make("Pendulum-v1"), np.ones_like, None)

    agent = algorithm("MlpPolicy", still(), use_sde=True, sde_sample_freq=4, seed=0)
    (actions,) = explore(still(), 40, agent).actions
    assert len(np.unique(actions)) > 5
    assert_array_equal(actions[::4], actions[3::4])


@pytest.mark.parametrize("form", ["single", "dummy", "subprocess"])
def test_the_game_starts_anew_after_exploring_an_atari_stack(form):
    env = FORMS[form](lambda: EpisodicLifeEnv(Monitor(Clock())))
    for _ in range(2):
        assert explore(env, 4).observations[0][0, 0] == 0
    assert env.reset()[0][0] == 0
    env.close()


@pytest.mark.parametrize("form", FORMS)
def test_an_inner_normalize_reward_does_not_count_exploration(form):
    env = FORMS[form](lambda: gym.wrappers.NormalizeReward(Clock()))
    explore(env, 30)
    statistics = [env.return_rms] if form == "single" else env.get_attr("return_rms")
    env.close()
    assert all(each.count < 1 for each in statistics)


def test_goals_that_are_dicts_stay_dicts():
    goal = spaces.Dict(at=spaces.Box(-1, 1, (2,)), held=spaces.Tuple([spaces.Discrete(2)]))
    space = spaces.Dict(observation=spaces.Box(-1, 1, (2,)), achieved_goal=goal, desired_goal=goal)
    layout, observation = Layout(space), space.sample()
    output = layout.with_goals(np.zeros(1, np.float32), observation)
    assert output in layout.output_space(1, "")
    assert_array_equal(output["desired_goal"]["at"], observation["desired_goal"]["at"])


def test_errors_advise_what_works():
    with pytest.raises(ValueError, match=r"is inf.*numpy\.clip"):
        explore(Clock(scale=np.inf), 5)
    with pytest.raises(ValueError, match=r"constant.*exploration_policy"):
        FeatureModel.fit(explore(Clock(scale=0), 600))
