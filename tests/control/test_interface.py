"""What holds for both controllers."""

import copy
import subprocess
import sys
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import TransformAction
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from pfa_agents import GoalNavigator, ModelController
from tests.control.toys import Tracker, Untouchable, hall

both_kinds = pytest.mark.parametrize("kind", [ModelController, GoalNavigator])
TASKS = {
    "driver": (lambda: gym.make("pfa_envs:LaneKeeping-v0"), 250),
    "swinger": (lambda: gym.make("Pendulum-v1"), -500),
    "navigator": (hall, -40),
}


@pytest.fixture(params=TASKS)
def fitted(request):
    """A controller, its env's factory, and a return that random actions do not come near."""
    return request.getfixturevalue(request.param), *TASKS[request.param]


def observations(make, seed, count):
    env = make()
    env.reset(seed=seed)
    return [env.step(np.zeros(env.action_space.shape, np.float32))[0] for _ in range(count)]


def actions(controller, seen, starts=()):
    state, taken = None, []
    for step, observation in enumerate(seen):
        action, state = controller.predict(observation, state, step in starts)
        taken.append(action)
    return np.array(taken)


def batched(space, values):
    return concatenate(space, values, create_empty_array(space, len(values)))


def test_evaluate_policy_takes_single_and_vector_envs(fitted):
    controller, make, good = fitted
    single = Monitor(make())
    single.reset(seed=0)
    assert evaluate_policy(controller, single, 1)[0] > good
    assert evaluate_policy(controller, make_vec_env(make, 2, seed=0), 4)[0] > good


def test_a_batch_acts_as_its_envs_would_alone(fitted):
    controller, make, _ = fitted
    seen, starts = [observations(make, seed, 20) for seed in range(3)], [(), (4,), (9, 10)]
    state, together = None, []
    for step, values in enumerate(zip(*seen, strict=True)):
        batch = batched(controller.observation_space, values)
        action, state = controller.predict(batch, state, [step in each for each in starts])
        together.append(action)
    alone = [actions(controller, *pair) for pair in zip(seen, starts, strict=True)]
    np.testing.assert_allclose(np.swapaxes(together, 0, 1), alone, atol=1e-4)
    assert all(action in controller.action_space for action in alone[0])


def test_an_episode_start_forgets_the_past(fitted):
    controller, make, _ = fitted
    seen = observations(make, 0, 20)
    fresh = actions(controller, seen[8:])
    np.testing.assert_array_equal(actions(controller, seen, starts=[8])[8:], fresh)
    assert not np.array_equal(actions(controller, seen)[8:], fresh)


def test_predict_leaves_the_old_state_alone(fitted):
    controller, make, _ = fitted
    first, second = observations(make, 0, 2)
    _, state = controller.predict(first)
    before = copy.deepcopy(state)
    controller.predict(second, state, True)
    np.testing.assert_equal(state, before)


def test_a_loaded_controller_acts_the_same(fitted, tmp_path):
    controller, make, _ = fitted
    controller.save(path := tmp_path / "controller")
    assert {name.split(".")[1] for name in zipfile.ZipFile(path).namelist()} == {"json", "npy"}
    seen = observations(make, 0, 15)
    loaded = type(controller).load(path)
    np.testing.assert_array_equal(actions(loaded, seen), actions(controller, seen))

    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match="truncated or damaged"):
        type(controller).load(path)


def test_a_file_of_the_other_kind_is_named(navigator, tmp_path):
    navigator.save(tmp_path / "controller")
    with pytest.raises(ValueError, match="it holds a goal navigator"):
        ModelController.load(tmp_path / "controller")


def test_neither_needs_torch(driver, navigator, tmp_path):
    driver.save(tmp_path / "driver")
    navigator.save(tmp_path / "navigator")
    program = (
        "import sys; from pfa_agents import GoalNavigator, ModelController\n"
        "for each in ModelController.load('driver'), GoalNavigator.load('navigator'):\n"
        "    each.predict(each.observation_space.sample())\n"
        "assert not {'torch', 'stable_baselines3', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_mistaken_arguments_are_explained(fitted):
    controller, make, _ = fitted
    (seen,) = observations(make, 0, 1)
    pair = batched(controller.observation_space, [seen, seen])
    for other in (np.zeros(5), {"observation": np.zeros(5)}, (seen, {})):
        with pytest.raises(ValueError, match="does not fit"):
            controller.predict(other)
    with pytest.raises(ValueError, match="state is not this controller's for 2"):
        controller.predict(pair, controller.predict(seen)[1])
    with pytest.raises(ValueError, match="episode_start has 3 entries and the batch 2"):
        controller.predict(pair, episode_start=[True] * 3)


def test_a_non_finite_observation_gets_no_action(navigator):
    (seen,) = observations(hall, 0, 1)
    seen["desired_goal"][2] = np.nan
    with pytest.raises(ValueError, match=r"not finite.*'desired_goal'"):
        navigator.predict(seen)


@both_kinds
def test_discrete_actions_are_refused_before_exploring(kind):
    with pytest.raises(ValueError, match=r"needs continuous actions.*Discrete\(9\)"):
        kind.from_env(Untouchable(TransformAction(hall(), np.asarray, gym.spaces.Discrete(9))))


@both_kinds
@pytest.mark.parametrize("seed", range(3))
def test_actions_without_effect_are_refused(kind, seed):
    with pytest.raises(ValueError, match="no measurable effect"):
        kind.from_env(Tracker(power=0), 1500, seed, progress=False)


@pytest.mark.parametrize("sensor", ["walls", "state"])
def test_a_robot_that_never_moves_is_refused(sensor):
    env = TransformAction(hall(sensor), np.zeros_like, None)
    with pytest.raises(ValueError, match="no measurable effect"):
        GoalNavigator.from_env(env, 1500, progress=False)
