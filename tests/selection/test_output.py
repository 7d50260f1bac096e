"""The basis, the expansions and the predictions that an agent gets."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from pfa_gym import PFA, FeatureModel, explore
from pfa_gym.analysis.stages import apply_stages
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.model.fitting import fit_features
from pfa_gym.model.settings import FitSettings
from tests.selection import tasks


def plain_rollouts(task, episodes=80):
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (episodes, tasks.LENGTH, 1))
    played = [task(rng, each) for each in actions]
    return [Rollout(s, a, r, False) for (s, r), a in zip(played, actions, strict=True)]


def joined(rollouts):
    return np.concatenate([rollout.observations for rollout in rollouts])


def test_if_nothing_is_dropped_the_features_are_the_standardised_inputs():
    rollouts = mapped(plain_rollouts(tasks.chained), lambda rows: rows * [1, 1e3, 1e-3, 5] + 7)
    rows = joined(rollouts)
    features = apply_stages(fit_features(rollouts, FitSettings()).stages, rows)
    assert_allclose(features, StandardScaler().fit_transform(rows), atol=0.02)


def test_inputs_that_exploration_could_not_tell_apart_stay_when_nothing_is_dropped():
    def sensed(rows):
        return np.column_stack([rows, 2 * rows[:, 0], np.full(len(rows), 3.0)])

    rollouts = mapped(plain_rollouts(tasks.tracking), sensed)
    stages = fit_features(rollouts, FitSettings()).stages
    rows = joined(rollouts)
    assert_allclose(apply_stages(stages, rows), StandardScaler().fit_transform(rows), atol=0.02)
    change = apply_stages(stages, rows[:1] + np.array([0, 0, 0, 1])) - apply_stages(
        stages, rows[:1]
    )
    assert_allclose(change, [[0, 0, 0, 1]], atol=1e-9)


def test_a_state_that_hides_below_its_sensors_noise_stays_in_a_narrow_observation():
    rng = np.random.default_rng(1)
    rollouts = mapped(
        plain_rollouts(tasks.tracking),
        lambda rows: np.column_stack([rows, rng.normal(size=len(rows))]),
    )
    assert fit_features(rollouts, FitSettings()).summary["n_features"] == 3


def test_the_white_basis_without_relevance_gives_the_estimators_features():
    buried = tasks.Buried(tasks.chained)
    fit = buried.fit(n_features=4, relevance=False, basis="white", use_actions=False)
    rows = joined(buried.rollouts)
    features = apply_stages(fit.stages, rows)
    estimator = PFA(4, order=2, horizon=0).fit([each.observations for each in buried.rollouts])
    assert np.degrees(subspace_angles(features, estimator.transform(rows))).max() < 1
    assert_allclose(np.cov(features.T), np.eye(4), atol=0.02)


def test_an_expansion_is_added_where_it_explains_more_of_the_reward():
    def rippled(rng, actions):
        position = tasks.steered(rng, actions)
        return position, np.sin(3 * position[1:, 0])

    assert fit_features(plain_rollouts(rippled), FitSettings()).summary["expansion"] == "rbf"
    assert tasks.Buried(tasks.reaching).fit().summary["expansion"] is None


def test_a_named_expansion_finds_a_state_that_no_linear_map_shows():
    rng = np.random.default_rng(2)

    def on_a_circle(rows):
        angles = rng.uniform(0, 2 * np.pi, (len(rows), 1))
        return np.sqrt(rows[:, :1] + 6) * np.hstack([np.cos(angles), np.sin(angles)])

    true = plain_rollouts(tasks.tracking)
    seen = mapped(true, on_a_circle)
    fit = fit_features(seen, FitSettings(n_features=1, expansion="quadratic"))
    feature = apply_stages(fit.stages, joined(seen))[:, 0]
    assert abs(np.corrcoef(feature, joined(true)[:, 0])[0, 1]) > 0.99


def test_a_cameras_many_noisy_views_are_summed_up_in_a_few():
    env = gym.make("pfa_envs:LaneKeeping-v0")
    model = FeatureModel.fit(explore(env, 12_000, progress=False))
    assert model.n_features <= 32
    env.action_space.seed(0)
    pairs = [env.reset(seed=5)]
    while len(pairs) < 6000:
        observation, _, terminated, truncated, info = env.step(env.action_space.sample())
        pairs.append(env.reset() if terminated or truncated else (observation, info))
    pixels = np.array([observation.ravel() for observation, _ in pairs], float)
    offsets = np.array([info["state"][0] for _, info in pairs])
    ours, whole = (
        LinearRegression().fit(rows[:5000], offsets[:5000]).score(rows[5000:], offsets[5000:])
        for rows in (model.transform(pixels), pixels)
    )
    assert ours > 0.95 * whole > 0.5


def test_the_summary_tells_what_the_fit_saw():
    rollouts = plain_rollouts(tasks.tracking)
    rollouts[0] = replace(rollouts[0].piece(0, 10), terminated=True)
    summary = fit_features(rollouts, FitSettings()).summary
    assert (summary["steps"], summary["episodes"], summary["terminations"]) == (3960, 80, 1)
    assert {"directions", "judged_by_outcomes", "trends"} <= summary.keys()
    assert summary["episode_lengths"] == {"min": 10, "median": 50, "max": 50}
    assert summary["rewards"]["min"] == min(each.rewards.min() for each in rollouts)


@pytest.mark.parametrize("method", ["pfa", "sfa"])
def test_pure_noise_is_refused(method):
    rng = np.random.default_rng(3)
    noise = mapped(plain_rollouts(tasks.tracking), lambda rows: rng.normal(size=(len(rows), 30)))
    with pytest.raises(ValueError, match="Nothing in the observation is"):
        fit_features(noise, FitSettings(method))


@pytest.mark.parametrize(
    ("episodes", "settings", "message"),
    [
        (1, {}, "too few to fit"),
        (80, {"n_features": 3}, "more than the 2 independent directions"),
        (80, {"lag": 40, "order": 2}, "Too few episodes are longer"),
    ],
)
def test_what_the_data_cannot_give_is_refused(episodes, settings, message):
    with pytest.raises(ValueError, match=message):
        fit_features(plain_rollouts(tasks.tracking, episodes), FitSettings(**settings))
