"""The basis, the expansions and the predictions that an agent gets."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from pfa_agents import Task
from pfa_gym import PFA, FeatureModel, FeatureStream, explore
from pfa_gym.analysis.stages import apply_stages
from pfa_gym.data.layout import OUTPUT_LIMIT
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


def test_outputs_stay_bounded_far_beyond_the_explored_range():
    model = FeatureModel.fit(explore(gym.make("Pendulum-v1"), 2000, progress=False))
    stream = FeatureStream(model)
    stream.restart(np.zeros(3))
    stream.act(np.zeros(1))
    assert np.abs(stream.observe(np.array([1e6, -1e6, 1e9]))).max() == OUTPUT_LIMIT


@pytest.mark.parametrize(("ahead", "lag"), [(1, 1), (3, 1), (1, 2)])
def test_predictions_are_the_standardised_change_that_least_squares_expects(ahead, lag):
    episodes = explore(gym.make("Pendulum-v1"), 3000, progress=False)
    model = FeatureModel.fit(episodes, order=2, lag=lag, predictions=(ahead,), expansion=None)
    series = [model.transform(rows).astype(float) for rows in episodes.observations]

    def inputs(now, before, taken, t):
        return np.hstack([now, before, *(taken[t + i] for i in range(-lag, lag))])

    t = np.arange(lag, 201 - lag)
    pairs = list(zip(series, episodes.actions, strict=True))
    oracle = LinearRegression().fit(
        np.vstack([inputs(rows[t], rows[t - lag], taken, t) for rows, taken in pairs]),
        np.vstack([rows[t + lag] for rows in series]),
    )
    rows, taken = pairs[0]
    resting = np.full((len(t), lag), np.concatenate(episodes.actions).mean())
    now, before = rows[t], rows[t - lag]
    past = np.hstack([taken[t + i] for i in range(-lag, 0)])
    for _ in range(ahead):
        now, before, past = oracle.predict(np.hstack([now, before, past, resting])), now, resting

    stream = FeatureStream(model)
    outputs = [stream.restart(episodes.observations[0][0])[0]]
    for action, observation in zip(taken, episodes.observations[0][1:], strict=True):
        stream.act(action)
        outputs.append(stream.observe(observation)[0])
    for ours, theirs in zip(np.array(outputs)[t, 3:].T, (now - rows[t]).T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.9999
        assert 0.3 < ours.std() < 3


def test_the_order_grows_only_where_history_helps():
    def hidden_velocity(rng, actions):
        position = tasks.leaky(0.3 * tasks.drift(rng, 1, 0.9)[:-1] + 0.1 * actions, 0.9)
        return position, -(position[1:, 0] ** 2)

    orders = [
        fit_features(plain_rollouts(task), FitSettings()).summary["order"]
        for task in (tasks.tracking, hidden_velocity)
    ]
    assert orders == [1, 2]


@pytest.mark.parametrize(
    ("task", "order", "trends"),
    [
        (Task("CartPole-v1"), 1, []),
        (Task("CartPole-v1", hidden=(1, 3)), 2, []),
        (Task("CartPole-v1", sensor_noise=0.1), 4, []),
        (Task("CartPole-v1", hidden=(1, 3), sensor_noise=0.02), 4, [0, 1]),
        (Task("Pendulum-v1", hidden=(2,), sensor_noise=0.1), 4, [0, 1]),
        (Task("Acrobot-v1", hidden=(4, 5), sensor_noise=0.1), 4, []),
    ],
)
def test_only_noisy_and_slow_positions_without_velocities_follow_their_trend(task, order, trends):
    summary = FeatureModel.fit(explore(task.make(), 2100, progress=False)).summary
    assert (summary["order"], summary["trends"]) == (order, trends)


def test_a_trend_is_the_slope_of_a_line_and_leaves_other_horizons_and_given_orders_alone():
    env = Task("Pendulum-v1", hidden=(2,), sensor_noise=0.1).make()
    episodes = explore(env, 2100, progress=False)

    def outputs(**settings):
        stream = FeatureStream(FeatureModel.fit(episodes, predictions=(3, 1), **settings))
        rows = [stream.restart(episodes.observations[0][0])[0]]
        for action, row in zip(episodes.actions[0], episodes.observations[0][1:], strict=True):
            stream.act(action)
            rows.append(stream.observe(row)[0])
        return np.array(rows)

    chosen, given = outputs(), outputs(order=4)
    assert_allclose(chosen[:, :4], given[:, :4], atol=1e-4)
    for feature in range(2):
        windows = np.lib.stride_tricks.sliding_window_view(chosen[:, feature], 5)
        slopes = np.polyfit(np.arange(5), windows.T, 1)[0]
        assert np.corrcoef(slopes, chosen[4:, 4 + feature])[0, 1] > 0.9999
        assert np.corrcoef(slopes, given[4:, 4 + feature])[0, 1] < 0.99


def test_an_expansion_is_added_where_it_explains_more_of_the_reward():
    rooms = gym.make("pfa_envs:RoomNavigation-v0", sensor="lidar")
    model = FeatureModel.fit(explore(rooms, 15_000, progress=False))
    assert model.summary["expansion"] == "rbf"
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
    assert summary["episode_lengths"] == {"min": 10, "median": 50, "max": 50}
    assert summary["rewards"]["min"] == min(each.rewards.min() for each in rollouts)


@pytest.mark.parametrize("width", [1, 2, 30])
@pytest.mark.parametrize("method", ["pfa", "sfa"])
def test_pure_noise_is_refused(width, method):
    rng = np.random.default_rng(3)
    noise = mapped(plain_rollouts(tasks.tracking), lambda rows: rng.normal(size=(len(rows), width)))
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


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_pole_is_predicted_to_fall_but_a_cart_that_stands_far_out_is_not_seen_to_move(noise):
    cart = gym.make("CartPole-v1")
    rng = np.random.default_rng(0)
    if noise:
        space = gym.spaces.Box(-np.inf, np.inf, (2,))
        blurred = lambda state: state[::2] + noise * 0.1 * rng.normal(size=2)  # noqa: E731
        cart = gym.wrappers.TransformObservation(cart, blurred, space)
    model = FeatureModel.fit(explore(cart, 2000, progress=False))
    of_level = model.forecast.weights[:, : model.n_features].sum(axis=0)
    if noise:
        assert np.abs(of_level[0]).max() < 0.1
    else:
        assert of_level[3, 2] > 0.5
