import gymnasium as gym
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from pfa_agents import MIXED, ModelController, Task
from pfa_agents.control.regulator import best_gain
from pfa_agents.control.trials import play
from tests.control.toys import Tracker, Untouchable


def test_it_keeps_the_lane_by_camera(driver):
    trials = [play(driver, gym.make("pfa_envs:LaneKeeping-v0"), road) for road in range(4)]
    assert all(trial.succeeded for trial in trials)
    assert np.mean([trial.total_reward for trial in trials]) > 265


@pytest.mark.parametrize(
    "obstacle",
    [{"distractors": MIXED}, {"hidden": [2, 3], "sensor_noise": 0.02}, {"hidden": [2, 3]}],
    ids=["among distractors", "without seeing its speeds", "from clean positions"],
)
def test_it_balances_a_pendulum(obstacle):
    env = Task("InvertedPendulum-v5", **obstacle).make()
    controller = ModelController.from_env(env, progress=False)
    assert controller.planner == "LQR"
    assert play(controller, env, 0).steps == 1000


def test_it_swings_a_pendulum_up(swinger):
    assert swinger.planner == "MPC"
    trials = [play(swinger, gym.make("Pendulum-v1"), i) for i in range(3)]
    assert min(trial.total_reward for trial in trials) > -500  # hanging gives -1,900


@pytest.mark.parametrize("method", ["pfa", "sfa"])
def test_it_tracks_a_target_that_no_action_moves(method):
    envs = gym.vector.SyncVectorEnv([Tracker] * 2)
    controller = ModelController.from_env(envs, 3000, method=method, progress=False)
    assert controller.reward_explained > 0.99
    # A controller that ignored the target would miss it by 1.25 on average.
    assert np.mean([play(controller, Tracker(), i).infos[-1]["miss"] for i in range(10)]) < 0.2


def test_the_gain_is_that_of_the_algebraic_riccati_equation():
    rng = np.random.default_rng(0)
    dynamics, errors = 0.7 * rng.normal(size=(6, 4)), rng.normal(size=(6, 6))
    b, a, cost = dynamics[:2].T, dynamics[2:].T, errors @ errors.T
    r, q, cross = cost[:2, :2], cost[2:, 2:], cost[2:, :2]
    to_go = solve_discrete_are(a, b, q, r, s=cross)
    expected = -np.linalg.solve(r + b.T @ to_go @ b, b.T @ to_go @ a + cross.T)
    np.testing.assert_allclose(best_gain(dynamics, errors, 200), expected.T, atol=1e-8)


def test_a_reward_without_information_is_refused_and_the_episodes_are_kept():
    with pytest.raises(ValueError, match="nothing to aim for") as caught:
        ModelController.from_env(Tracker(paid=False), 1000, progress=False)
    assert caught.value.episodes.n_steps == 1000


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"exploration_steps": 500}, "500 steps are too few"),
        ({"exploration_steps": "many"}, "exploration_steps must be a whole number"),
        ({"horizon": 0}, "horizon must be"),
        ({"method": "pca"}, "method must be 'pfa' or 'sfa'"),
    ],
)
def test_bad_settings_are_refused_before_exploring(keywords, message):
    with pytest.raises(ValueError, match=message):
        ModelController.from_env(Untouchable(Tracker()), **keywords)
