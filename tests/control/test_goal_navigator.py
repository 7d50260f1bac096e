from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from pfa_agents import GoalNavigator
from pfa_agents.control.steering import blank_state, steer
from pfa_agents.control.trials import path_ratio, play
from tests.control.toys import Tracker, Untouchable, hall


def reading(env, place):
    return env.reset(seed=0, options={"goal": place})[0]["desired_goal"]


def assert_navigates(navigator, env):
    trials = [play(navigator, env, goal) for goal in range(20)]
    ratios = [path_ratio(trial, env) for trial in trials if trial.succeeded]
    assert len(ratios) >= 19
    assert 0.99 < np.mean(ratios) < 1.4


def test_it_reaches_goals_on_a_users_map(navigator):
    assert_navigates(navigator, hall())


def test_slow_features_serve_too(hall_episodes):
    assert_navigates(GoalNavigator.fit(hall_episodes, method="sfa"), hall())


@pytest.mark.parametrize("sensor", ["lidar", "camera"])
def test_it_navigates_by_other_sensors(sensor):
    env = hall(sensor, camera_shape=(4, 16))
    assert_navigates(GoalNavigator.from_env(env, 8000, progress=False), env)


def test_its_distance_goes_round_walls(navigator):
    places = (2.7, 3.2), (3.8, 3.2), (0.8, 1.5)  # the second is nearer, but behind the wall
    here, behind_the_wall, across_the_room = navigator.transform(
        np.array([reading(hall(), place) for place in places])
    )
    assert np.linalg.norm(behind_the_wall - here) > 1.5 * np.linalg.norm(across_the_room - here)


def test_rewards_and_explored_goals_are_not_read(navigator, hall_episodes):
    width = hall_episodes.observation_space["achieved_goal"].shape[0]
    blinded = tuple(
        replace(
            rollout,
            observations=rollout.observations * (np.arange(3 * width) < width),
            rewards=np.zeros(len(rollout)),
        )
        for rollout in hall_episodes.rollouts
    )
    other = GoalNavigator.fit(replace(hall_episodes, rollouts=blinded))
    observation, _ = hall().reset(seed=3)
    np.testing.assert_array_equal(other.predict(observation)[0], navigator.predict(observation)[0])


def test_it_stays_at_a_goal_that_does_not_end_the_episode():
    navigator = GoalNavigator.from_env(Tracker(), 8000, progress=False)
    trials = [play(navigator, Tracker(), i) for i in range(9)]
    misses = [[info["miss"] for info in trial.infos[-15:]] for trial in trials]
    assert np.median(np.max(misses, axis=1)) < 0.5


def test_a_detour_leads_out_of_a_dead_end():
    place, goal = np.array([[-1.0, 0.0]]), np.array([[1.0, 0.0]])
    effects, state = 0.1 * np.eye(2)[None], blank_state(1, 2)
    for step in range(200):
        action, state = steer(place, goal, effects, state, np.array([step == 0]))
        moved = place + 0.1 * action
        if not (abs(moved[0, 0]) < 0.1 and abs(moved[0, 1]) < 0.4):  # a wall across the way
            place = moved
        else:
            place = np.array([[place[0, 0], moved[0, 1]]])
    np.testing.assert_allclose(place, goal, atol=0.01)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"exploration_steps": 500}, "500 steps are too few"),
        ({"exploration_steps": 5000, "n_places": 400}, "at least 8,000"),
        ({"n_places": 1}, "n_places must be"),
        ({"method": "pca"}, "method must be 'pfa' or 'sfa'"),
    ],
)
def test_bad_settings_are_refused_before_exploring(keywords, message):
    with pytest.raises(ValueError, match=message):
        GoalNavigator.from_env(Untouchable(Tracker()), **keywords)


def test_an_env_without_goals_is_refused_before_exploring():
    with pytest.raises(ValueError, match=r"'achieved_goal' and 'desired_goal'.*goal=\"random\""):
        GoalNavigator.from_env(Untouchable(gym.make("pfa_envs:RoomNavigation-v0")))
