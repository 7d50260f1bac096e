import numpy as np
import pytest

from pfa_gym import FitSettings
from pfa_gym.data.rollouts import Rollout
from pfa_gym.dynamics import fit_dynamics
from tests.dynamics.plants import OSCILLATOR, correlation, noisy, rollouts, run, simulate


def masses(n):
    """Return positions, speeds and actions of n pushed masses on weak springs."""
    motion = np.kron([[0.995, -0.03], [0.15, 0.95]], np.eye(n))
    states, actions = simulate(motion, np.kron([0, 0.1], np.eye(n)), 0.0, episodes=50)
    return *np.split(states, 2, axis=2), actions


@pytest.mark.parametrize(("ahead", "lag"), [(1, 1), (5, 1), (2, 2)])
def test_predictions_are_the_plants_own_change_at_rest_standardised(ahead, lag):
    states, actions = simulate()
    dynamics, _ = fit_dynamics(rollouts(states, actions), predictions=(ahead,), lag=lag)
    predictions = run(dynamics, states, actions)[..., 2:]
    changes = states @ (np.linalg.matrix_power(OSCILLATOR, ahead * lag) - np.eye(2))
    assert min(correlation(predictions[..., i], changes[..., i]) for i in range(2)) > 0.995
    np.testing.assert_allclose(predictions.std(axis=(0, 1)), 1, atol=0.05)


@pytest.mark.parametrize(("noise", "least"), [(0.0, 0.98), (0.3, 0.9)])
def test_a_hidden_speed_is_found(noise, least):
    positions, speeds, actions = masses(1)
    readings = noisy(positions, noise)
    outputs = run(fit_dynamics(rollouts(readings, actions))[0], readings, actions)
    assert correlation(outputs[:, 10:, 1], speeds[:, 10:]) > least


def test_a_wide_input_gets_only_the_rates_that_it_lacks():
    positions, speeds, actions = masses(10)

    def predicted(*parts, **keywords):
        summary = fit_dynamics(rollouts(np.dstack(parts), actions), **keywords)[1]
        return summary["dynamics"]["predicted"]

    assert predicted(positions, speeds) == []
    assert predicted(positions, speeds[..., 2:]) == [0, 1]
    assert predicted(positions) == predicted(positions, predictions=()) == list(range(10))
    assert predicted(positions, predictions=(), filters=False) == []
    assert predicted(positions, speeds, predictions=(1,)) == list(range(20))


@pytest.mark.parametrize("mixed", [False, True])
def test_a_heading_that_wraps_round_keeps_its_rate(mixed):
    rates, actions = simulate(0.95 * np.eye(1), np.full((1, 1), 0.3), 0.1)
    headings = (np.cumsum(0.15 * rates, axis=1) + np.pi) % (2 * np.pi) - np.pi
    readings = np.dstack([headings / 1.8, simulate(seed=3)[0]])
    if mixed:
        readings = readings @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
    dynamics, summary = fit_dynamics(rollouts(readings, actions))
    outputs, true = run(dynamics, readings, actions)[:, 1:].reshape(-1, 6), rates[:, 1:].ravel()
    assert summary["dynamics"]["wraps"] == 1
    assert correlation(outputs @ np.linalg.lstsq(outputs, true)[0], true) > 0.98


@pytest.mark.parametrize(
    ("step", "limit", "wraps"),
    [(0.0437, 1.0, 1), (1 / 32, 1.0, 1), (0.0437, 0.9, 0)],
    ids=["angle", "clock", "beam that sweeps out of range"],
)
def test_leaps_from_a_sensors_limit_are_no_wraps(step, limit, wraps):
    phases = np.minimum((step * np.arange(3030).reshape(30, 101, 1)) % 1, limit)
    assert fit_dynamics(rollouts(phases, simulate()[1]))[1]["dynamics"]["wraps"] == wraps


def test_constant_and_repeated_features_get_no_made_up_change():
    states, actions = simulate()
    goals = np.repeat(states[:, :1, :1], 101, axis=1)
    readings = np.dstack([states, states, goals, 0 * goals])
    predictions = run(fit_dynamics(rollouts(readings, actions))[0], readings, actions)[..., 6:]
    np.testing.assert_allclose(predictions[..., :2], predictions[..., 2:4], atol=1e-6)
    assert not predictions[..., 4:].any()


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_the_shortest_episodes_get_predictions(steps):
    states, actions = simulate(episodes=600, steps=steps)
    outputs = run(fit_dynamics(rollouts(states, actions))[0], states, actions)
    assert correlation(outputs[..., 2], states @ (OSCILLATOR - np.eye(2))[:, 0]) > 0.99


@pytest.mark.parametrize("n_actions", [0, 1000])
def test_no_actions_or_a_thousand_choices_still_give_a_filter(n_actions):
    rng = np.random.default_rng(0)
    chosen = rng.integers(1000, size=6000)
    states = [np.zeros(2)]
    for push in rng.normal(size=1000)[chosen]:
        states.append(states[-1] @ OSCILLATOR + [0, 0.15 * push])
    readings, actions = noisy(np.array(states)), np.eye(1000, n_actions, dtype=bool)[chosen]
    dynamics, _ = fit_dynamics([Rollout(readings, actions, np.zeros(6000), False)])
    features = run(dynamics, readings[None], actions[None])[0, :, :2]
    assert np.mean((features - states) ** 2) < 0.5 * 0.4**2


@pytest.mark.parametrize(
    "keywords", [{"filter": "yes"}, {"filter": True}, {"predictions": "all"}, {"predictions": 1}]
)
def test_bad_settings_are_named(keywords):
    with pytest.raises(ValueError, match=f"^{next(iter(keywords))} must"):
        FitSettings(**keywords)


@pytest.mark.parametrize("from_frames", [False, True])
def test_a_position_keeps_its_rate_although_it_jumps_now_and_then(from_frames):
    rng = np.random.default_rng(0)
    speeds, actions = simulate(0.995 * np.eye(1), np.full((1, 1), 0.05), 0.0)
    jumps = rng.random(speeds.shape) < 0.03
    positions = np.zeros_like(speeds)
    for t in range(1, 101):
        moved = positions[:, t - 1] + 0.03 * speeds[:, t]
        positions[:, t] = np.where(jumps[:, t], rng.normal(size=moved.shape), moved)
    readings = np.dstack([positions, 0 * speeds + speeds[:, :1]])
    dynamics, _ = fit_dynamics(rollouts(readings, actions), from_frames=from_frames)
    outputs, smooth = run(dynamics, readings, actions)[:, 1:], ~jumps[:, 1:, 0]
    assert outputs.shape[2] == 3
    assert correlation(outputs[..., 2][smooth], speeds[:, 1:, 0][smooth]) > 0.99


def test_a_cameras_many_changes_stay_moderate_when_a_trained_agent_moves_faster():
    def views(speed):
        places = speed * np.arange(101)[:, None] + rng.uniform(0, 99, (30, 1, 1))
        return 2**0.5 * np.sin(places * np.linspace(0.5, 1.5, 32))

    rng, actions = np.random.default_rng(0), np.zeros((30, 100, 0))
    dynamics, _ = fit_dynamics(rollouts(views(0.05), actions), from_frames=True)
    assert 0.5 < run(dynamics, views(0.5), actions)[..., 32:].std() < 2
