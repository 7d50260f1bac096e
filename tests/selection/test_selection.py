"""What the default fit keeps and drops, on tasks whose true state is known."""

import gymnasium as gym
import numpy as np
import pytest

from pfa_envs import AddDistractors
from pfa_gym import FeatureModel, explore
from tests.selection import tasks
from tests.selection.tasks import Buried

N_PREDICTABLE_DISTRACTORS = 6


@pytest.mark.parametrize("method", ["pfa", "sfa"])
@pytest.mark.parametrize(
    "task",
    [
        tasks.tracking,
        tasks.reaching,
        tasks.windy,
        tasks.slippery,
        tasks.signalled,
        tasks.bandit,
        tasks.catching,
        tasks.chained,
        tasks.tidal,
        tasks.unseen_goal,
    ],
)
def test_keeps_the_state_and_drops_distractors(task, method):
    buried = Buried(task)
    fit = buried.fit(method=method)
    recovered = buried.recovered(fit)
    assert recovered.min() > 0.9
    assert fit.summary["n_features"] <= len(recovered) + 2
    assert fit.summary["judged_by_outcomes"]


@pytest.mark.parametrize("task", [tasks.effort_only, tasks.rare_bonus])
def test_keeps_all_that_is_predictable_when_outcomes_are_no_guide(task):
    buried = Buried(task)
    fit = buried.fit()
    assert not fit.summary["judged_by_outcomes"]
    assert fit.summary["n_features"] == 2 + N_PREDICTABLE_DISTRACTORS
    assert buried.recovered(fit).min() > 0.97


def test_a_price_of_effort_is_no_guide_though_an_agent_mostly_pays_the_same():
    env = AddDistractors(gym.make("MountainCarContinuous-v0"), 5, 3, 3)
    rng = np.random.default_rng(0)
    episodes = explore(env, 4000, lambda x: np.float32([3 * x[0] + rng.normal()]), progress=False)
    assert np.mean(np.abs(np.concatenate(episodes.actions)) == 1) > 0.5
    assert not FeatureModel.fit(episodes).summary["judged_by_outcomes"]


def test_keeps_an_arm_that_has_not_yet_touched_what_reward_depends_on():
    buried = Buried(tasks.untouched, moved=10)
    assert buried.recovered(buried.fit()).min() > 0.9


def test_keeps_a_cart_that_actions_move_without_bound():
    def task(rng, actions):
        state, rewards = tasks.tracking(rng, actions)
        return np.hstack([state, tasks.leaky(0.3 * actions, 1.0, 0.1 * rng.normal())]), rewards

    buried = Buried(task, moved=10)
    fit = buried.fit()
    assert buried.recovered(fit).min() > 0.9
    assert fit.summary["n_features"] <= 6


def test_does_not_need_the_mixing_to_be_a_rotation():
    buried = Buried(tasks.chained, mixing="skewed")
    fit = buried.fit()
    assert buried.recovered(fit).min() > 0.9
    assert fit.summary["n_features"] <= 8


def test_a_fixed_width_takes_the_relevant_directions_first():
    buried = Buried(tasks.tracking, moved=3)
    assert buried.recovered(buried.fit(n_features=2)).min() > 0.9
    assert buried.recovered(buried.fit(n_features=2, relevance=False)).min() < 0.1


@pytest.mark.parametrize("method", ["pfa", "sfa"])
def test_without_relevance_every_predictable_direction_stays(method):
    buried = Buried(tasks.tracking)
    fit = buried.fit(method=method, relevance=False)
    assert fit.summary["n_features"] == 2 + N_PREDICTABLE_DISTRACTORS
    assert buried.recovered(fit).min() > 0.97


@pytest.mark.parametrize(("seed", "controlled"), [(0, 0), (1, 0), (2, 0)])
def test_what_swings_with_a_pendulum_is_not_taken_for_its_driver(seed, controlled):
    env = AddDistractors(gym.make("Pendulum-v1"), white=20, controlled=controlled, seed=seed)
    model = FeatureModel.fit(explore(env, 12_000, seed=seed, progress=False))
    assert 3 <= model.n_features <= 5


def test_a_noisy_cart_keeps_its_whole_state():
    env = AddDistractors(gym.make("CartPole-v1"), 0, 0, 0, sensor_noise=0.1)
    assert FeatureModel.fit(explore(env, 2160, seed=102, progress=False)).n_features == 4


def test_what_is_dropped_leaves_hardly_a_trace_in_the_features():
    env = AddDistractors(gym.make("Pendulum-v1"), white=20, seed=1)
    model = FeatureModel.fit(explore(env, 10_000, seed=1, progress=False))
    state, others = np.split(env.rotation @ model.stages[0].matrix, [3])
    assert model.n_features == 3
    assert np.linalg.norm(others) < 0.045 * np.linalg.norm(state)


@pytest.mark.parametrize("use_actions", [True, False])
def test_a_carts_speed_stays_though_no_outcome_showed_a_need_for_it(use_actions):
    env = AddDistractors(gym.make("CartPole-v1"))
    model = FeatureModel.fit(explore(env, 10_160, seed=4, progress=False), use_actions=use_actions)
    of_state = (env.rotation @ model.stages[0].matrix)[:4]
    assert model.n_features >= 4
    assert np.linalg.svd(of_state, compute_uv=False).min() > 0.1
