"""What Gymnasium and Stable-Baselines3 expect of every env."""

import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from pfa_envs import AddDistractors

LANE, ROOMS = "LaneKeeping-v0", "RoomNavigation-v0"
ENVS = [(LANE, {"sensor": sensor}) for sensor in ("camera", "rangefinder", "state")] + [
    (ROOMS, {"sensor": sensor, "goal": goal})
    for sensor in ("walls", "lidar", "camera", "state")
    for goal in ("fixed", "random")
]


@pytest.mark.filterwarnings("ignore:The minimal resolution")  # of SB3's default CNN
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "arguments"), ENVS, ids=str)
def test_both_checkers_pass(name, arguments):
    check_env(gym.make(name, **arguments).unwrapped)
    sb3_check_env(gym.make(name, **arguments).unwrapped)


@pytest.mark.filterwarnings("ignore:.*(infinity|unwrapped)")
def test_both_checkers_pass_with_distractors():
    env = AddDistractors(gym.make(LANE, sensor="state"), constant=2, controlled=2)
    check_env(env, skip_render_check=True)
    sb3_check_env(env)


@pytest.mark.parametrize(("name", "arguments"), ENVS, ids=str)
def test_extreme_actions_keep_observations_in_their_space(name, arguments):
    env = gym.make(name, **arguments)
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    for action in rng.choice([-9.0, 9.0], (15, *env.action_space.shape)).repeat(10, axis=0):
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        assert reward == sum(info["reward_terms"].values())
        if terminated or truncated:
            env.reset()


@pytest.mark.parametrize("name", [LANE, ROOMS])
def test_a_seed_gives_the_same_episodes_with_every_sensor(name):
    runs = []
    for sensor in ("camera", "state"):
        env = gym.make(name, sensor=sensor, render_mode="rgb_array")
        for seed in (4, None):
            env.reset(seed=seed)
            infos = [env.step(np.full(env.action_space.shape, 0.1))[4] for _ in range(5)]
        runs.append([info["state"] for info in infos])
    np.testing.assert_array_equal(*runs)


@pytest.mark.parametrize("name", [LANE, ROOMS])
def test_a_pickled_env_carries_on_alike(name):
    env = gym.make(name)
    env.reset(seed=0)
    twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    np.testing.assert_array_equal(env.step(action)[0], twin.step(action)[0])


@pytest.mark.parametrize("name", [LANE, ROOMS])
def test_the_window_shows_the_rgb_frame(name):
    import pygame

    shown, drawn = (gym.make(name, render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (shown, drawn):
        env.reset(seed=0)
        env.step(np.ones(env.action_space.shape))
    window = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    shown.close()
    np.testing.assert_array_equal(window, drawn.render())


@pytest.mark.parametrize("name", [LANE, ROOMS])
def test_bad_actions_are_refused(name):
    env = gym.make(name).unwrapped
    env.reset(seed=0)
    for action in (np.zeros(3), np.full(env.action_space.shape, np.nan)):
        with pytest.raises(ValueError, match="finite number"):
            env.step(action)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        (LANE, {"sensor": "lidar"}, "one of 'camera', 'rangefinder', 'state', got 'lidar'"),
        (LANE, {"rain": -0.1}, "rain must be a finite number from 0 to 1"),
        (LANE, {"camera_shape": 32}, r"must be \(height, width\)"),
        (LANE, {"camera_shape": (16, 10**6)}, "width must be a whole number from 4 to 512"),
        (ROOMS, {"goal": "moving"}, "goal must be one of"),
        (ROOMS, {"goal": (0.2, 0.2)}, r"does not fit at goal=\(0.2, 0.2\)"),
        (ROOMS, {"goal": "random", "reward": "dense"}, "only reward='sparse'"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(name, **arguments)


def test_the_package_needs_only_gymnasium_and_numpy():
    program = (
        "import sys, gymnasium; gymnasium.make('pfa_envs:LaneKeeping-v0').reset();"
        "sys.exit(bool({'torch', 'matplotlib', 'scipy', 'pfa_gym', 'pygame'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
