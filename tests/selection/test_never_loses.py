"""Kinds of task on which a fit could silently drop the state."""

from dataclasses import replace

import numpy as np
import pytest
from generated_tasks import DISTRACTORS, GeneratedTask
from losses import agreement
from scipy.stats import binomtest

from pfa_gym import FeatureModel
from pfa_gym.analysis.stages import apply_stages
from pfa_gym.data.held_out import ERROR_RATE, Split
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.model.fitting import fit_features
from pfa_gym.model.settings import FitSettings
from tests.selection import tasks
from tests.selection.tasks import Buried
from tests.selection.test_output import plain_rollouts

OTHERS = {"white": 15, "slow": 5, "twins": 5}


def generated(seed=0, plant="masses", n_states=2, reward="quadratic", distractors=OTHERS, **more):
    choices = {"n_actions": 1, "length": 200, "mixed": True} | more
    return GeneratedTask(seed, plant, n_states, reward=reward, distractors=distractors, **choices)


def fitted(task, change=lambda rollouts: rollouts):
    episodes, _ = task.explore()
    return FeatureModel.fit(replace(episodes, rollouts=tuple(change(episodes.rollouts))))


def assert_exact(task, model):
    assert task.recovered(model) > 0.95
    assert model.n_features <= task.allowed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("distractors", [{}, OTHERS])
def test_states_that_share_a_time_constant_with_each_other_and_with_distractors(seed, distractors):
    task = generated(seed, "diagonal", 4, distractors=distractors, n_actions=2)
    assert_exact(task, fitted(task))


@pytest.mark.parametrize("kind", DISTRACTORS)
def test_each_kind_of_distractor_goes(kind):
    task = generated(1, "coupled", 4, distractors={kind: 12})
    assert_exact(task, fitted(task))


@pytest.mark.parametrize("reward", ["absolute", "peaked", "late", "sparse", "termination"])
@pytest.mark.parametrize("length", [1, 40, 5000])
def test_each_kind_of_outcome_leaves_the_state_whole(reward, length):
    task = generated(3, "saturating", 3, reward, length=length, n_actions=2)
    assert task.recovered(fitted(task)) > 0.95


@pytest.mark.parametrize("length", [50, 500, 1000])
def test_a_free_cart_stays_in_episodes_of_any_length(length, monkeypatch):
    def task(rng, actions):
        state, rewards = tasks.tracking(rng, actions)
        return np.hstack([state, tasks.leaky(0.3 * actions, 1.0, 0.1 * rng.normal())]), rewards

    monkeypatch.setattr(tasks, "LENGTH", length)
    buried = Buried(task, episodes=8000 // length)
    fit = buried.fit()
    assert buried.recovered(fit).min() > 0.9
    assert fit.summary["n_features"] <= 6


@pytest.mark.parametrize("delay", [1, 2, 8])
def test_a_white_cue_stays_when_its_reward_is_paid_late(delay):
    def task(rng, actions):
        position, cues = tasks.steered(rng, actions), rng.normal(size=(tasks.LENGTH + 1, 1))
        paid = np.pad(cues[:-1, 0] * actions[:, 0], (delay, 0))[: len(actions)]
        return np.hstack([position, cues]), paid - position[1:, 0] ** 2

    buried = Buried(task)
    assert buried.recovered(buried.fit()).min() > 0.9


def test_a_few_white_channels_stay_while_the_reward_is_unexplained():
    def task(rng, actions):
        position, cues = tasks.steered(rng, actions), rng.normal(size=(tasks.LENGTH + 1, 5))
        paid = np.roll(cues[:-1, 0], 20) * actions[:, 0]
        return np.hstack([position, cues]), paid - 0.3 * position[1:, 0] ** 2

    fit = fit_features(plain_rollouts(task), FitSettings())
    assert fit.summary["poorly_explained"]
    assert fit.summary["n_features"] == fit.summary["n_inputs"]


def test_several_weak_cues_stay():
    def task(rng, actions):
        position, cues = tasks.steered(rng, actions[:, :1]), rng.normal(size=(tasks.LENGTH + 1, 4))
        paid = 0.4 * np.sum(cues[:-1] * actions, axis=1) + rng.normal(size=len(actions))
        return np.hstack([position, cues]), paid - 0.3 * position[1:, 0] ** 2

    buried = Buried(task, n_actions=4)
    assert buried.recovered(buried.fit()).min() > 0.8


def test_channels_that_are_all_held_together_are_no_drivers():
    buried = Buried(tasks.tracking)
    buried.rollouts = mapped(buried.rollouts, lambda rows: rows[np.arange(len(rows)) // 3 * 3])
    fit = buried.fit()
    assert buried.recovered(fit).min() > 0.9
    assert fit.summary["n_features"] <= 5


def test_actions_that_act_late_make_no_drivers():
    buried = Buried(lambda rng, u: tasks.tracking(rng, np.pad(u, [(8, 0), (0, 0)])[: len(u)]))
    fit = buried.fit()
    assert buried.recovered(fit).min() > 0.9
    assert fit.summary["n_features"] <= 5


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("noise", [0.0, 1e-4])
def test_a_channel_that_hardly_moved_stays_and_keeps_its_order(mixed, noise):
    rng = np.random.default_rng(0)
    rollouts = generated(mixed=mixed).explore()[0].rollouts
    wider = mapped(rollouts, lambda x: np.column_stack([x, 3 + noise * rng.normal(size=len(x))]))
    fit = fit_features(wider, FitSettings())
    rows = np.tile(wider[0].observations[0], (5, 1))
    rows[:, -1] = [3, 10, 15, 20, 1e6]
    assert fit.summary["n_features"] <= 6
    assert np.all(np.diff(apply_stages(fit.stages, rows)[:, -1].astype(np.float32)) > 0)


def test_sensors_that_an_env_keeps_apart_are_kept_whole():
    task = generated(2, "coupled", 4, mixed=False)
    episodes, _ = task.explore()
    rows = np.concatenate(episodes.observations)
    own = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    features = FeatureModel.fit(episodes).transform(rows)
    channels = np.argmax(features.T @ own, axis=1)
    assert list(channels[:4]) == [0, 1, 2, 3]
    assert not set(channels) & set(range(4, 4 + OTHERS["white"]))
    assert np.allclose(features, own[:, channels], atol=0.02)


def test_a_few_channels_of_a_mixed_observation_do_not_stand_in_for_the_state():
    task = generated(1267, "saturating", 2, "late", {"held": 5}, length=500, sensor_noise=0.02)
    assert task.recovered(fitted(task)) > 0.99


def test_channels_that_never_varied_are_no_reason_to_drop_others():
    rollouts = generated(distractors={"slow": 3}).explore()[0].rollouts
    wider = mapped(rollouts, lambda rows: np.pad(rows, [(0, 0), (0, 40)]))
    assert fit_features(wider, FitSettings()).summary["n_features"] == 45


def test_a_state_that_fills_the_search_keeps_its_fast_directions(monkeypatch):
    def task(rng, actions):
        fast = tasks.leaky(rng.normal(size=(tasks.LENGTH, 4)), 0.55)
        slow = tasks.leaky(actions + 0.5 * fast[:-1], 0.9)
        return np.hstack([slow, fast]), -np.sum(slow[:-1] ** 2, axis=1)

    monkeypatch.setattr("pfa_gym.selection.relevance.MOST_KEPT", 8)
    buried = Buried(task, n_actions=4)
    assert buried.recovered(buried.fit()).min() > 0.9


def test_most_fits_of_equal_width_agree_feature_by_feature():
    kinds = {"white": 15, "coupled": 8}
    drawn = [generated(seed, "coupled", 4, distractors=kinds, n_actions=2) for seed in range(5)]
    worst = [agreement(task, fitted(task)) for task in drawn]
    assert np.nanmedian(worst) > 0.95


def test_a_thousand_choices_of_action_are_summed_up():
    rng = np.random.default_rng(0)
    pushes, rollouts, states = np.linspace(-1, 1, 1000), [], []
    for choices in rng.integers(1000, size=(100, tasks.LENGTH)):
        states.append(tasks.steered(rng, pushes[choices, None]))
        seen = np.hstack([states[-1], rng.normal(size=(tasks.LENGTH + 1, 10))])
        one_hot = (choices[:, None] == np.arange(1000)).astype(np.uint8)
        rollouts.append(Rollout(seen, one_hot, -(states[-1][1:, 0] ** 2), False))
    stages = fit_features(rollouts, FitSettings()).stages
    features = apply_stages(stages, np.concatenate([each.observations for each in rollouts]))
    assert features.shape[1] <= 3
    assert np.corrcoef(features[:, 0], np.concatenate(states)[:, 0])[0, 1] > 0.99


def test_chance_errs_at_its_stated_rate_on_steps_that_follow_one_another():
    noise = tasks.leaky(np.random.default_rng(0).normal(size=(3999, 3000)), 0.8)
    lower, upper = Split.of([500] * 8).interval(noise)
    errors = np.count_nonzero(lower > 0) + np.count_nonzero(upper < 0)
    assert binomtest(errors, 6000, ERROR_RATE).pvalue > 0.001
