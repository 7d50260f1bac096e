import copy
import pickle
from dataclasses import fields
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from pfa_gym import (
    ChannelMovedWarning,
    FeatureModel,
    FitSettings,
    PFAObservationWrapper,
    SFAObservationWrapper,
    explore,
)
from pfa_gym.analysis.expansions.bases import Function
from pfa_gym.data.layout import OUTPUT_LIMIT
from pfa_gym.model.keywords import FitKeywords
from tests.wrappers.toys import (
    QUICK,
    Faulty,
    Spring,
    expected_outputs,
    model_of,
    play,
    random_actions,
    with_stage,
)

ACTIONS = random_actions(Spring().action_space, 40)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"predictions": ()},
        {"order": 1},
        {"lag": 2},
        {"use_actions": False},
        {"passthrough": (5, 0)},
        {"expansion": "quadratic"},
    ],
    ids=str,
)
def test_output_is_features_predictions_and_passed_channels(keywords):
    model = model_of(**keywords)
    env = PFAObservationWrapper(Spring(), feature_model=model)
    for seed in (1, 2):
        raw = play(Spring(), ACTIONS, seed)
        outputs = play(env, ACTIONS, seed)
        assert_allclose(outputs, expected_outputs(model, raw, ACTIONS[: len(raw) - 1]), atol=1e-4)
        assert all(output in env.observation_space for output in outputs)


def test_a_chain_of_any_stages_is_applied_and_must_stay_finite():
    model = with_stage(model_of(passthrough=0), Function(np.tanh))
    outputs = play(PFAObservationWrapper(Spring(), feature_model=model), ACTIONS[:5])
    wanted = expected_outputs(model, play(Spring(), ACTIONS[:5]), ACTIONS[:5])
    assert_allclose(outputs, wanted, atol=1e-4)
    model = with_stage(model_of(), Function(lambda rows: np.where(rows, np.nan, rows)))
    with pytest.raises(ValueError, match="finite"):
        PFAObservationWrapper(Spring(), feature_model=model).reset()


def test_the_prediction_foretells_the_change():
    env = PFAObservationWrapper(Spring(), feature_model=model_of())
    episodes = [np.array(play(env, [np.zeros(2)] * 40, seed))[2:] for seed in range(20)]
    foretold = np.concatenate([each[:-1, 2] for each in episodes])
    change = np.concatenate([np.diff(each[:, 0]) for each in episodes])
    assert np.corrcoef(foretold, change)[0, 1] > 0.7


@pytest.mark.parametrize("wrapper", [PFAObservationWrapper, SFAObservationWrapper])
def test_a_wrapper_only_explores_and_fits(wrapper):
    episodes = explore(Spring(), 600, progress=False)
    model = FeatureModel.fit(episodes, wrapper.method, expansion=None)
    assert wrapper(Spring(), **QUICK).feature_model.fingerprint == model.fingerprint


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*symmetric and norm")
@pytest.mark.parametrize(
    ("wrapper", "name"),
    [(PFAObservationWrapper, "CartPole-v1"), (SFAObservationWrapper, "Pendulum-v1")],
)
def test_both_checkers_pass(wrapper, name):
    env = wrapper(gym.make(name), **QUICK)
    check_env(env, skip_render_check=True)
    sb3_check_env(env)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original(clone):
    env = PFAObservationWrapper(Spring(), feature_model=model_of())
    play(env, ACTIONS[:2])
    twin = clone(env)
    for action in ACTIONS[2:5]:
        assert_array_equal(twin.step(action)[0], env.step(action)[0])


def test_the_spec_survives_json(tmp_path):
    env = PFAObservationWrapper(
        gym.make("Pendulum-v1"), n_features=np.int64(2), predictions=(1, 3), **QUICK
    )
    env.feature_model.save(tmp_path / "model.pfa")
    loaded = PFAObservationWrapper(gym.make("Pendulum-v1"), feature_model=tmp_path / "model.pfa")
    for original in (env, loaded):
        rebuilt = gym.make(EnvSpec.from_json(original.spec.to_json()))
        assert rebuilt.feature_model.fingerprint == env.feature_model.fingerprint


@pytest.mark.filterwarnings("ignore::pfa_gym.FeatureMismatchWarning")
@pytest.mark.parametrize(
    "keywords",
    [{"seed": None}, {"exploration_policy": lambda _: np.random.default_rng().uniform(-2, 2, 1)}],
)
def test_the_spec_keeps_a_fit_that_cannot_be_repeated(keywords):
    env = PFAObservationWrapper(gym.make("Pendulum-v1"), **QUICK, **keywords)
    for rebuilt in (gym.make(env.spec), pickle.loads(pickle.dumps(env))):
        assert rebuilt.feature_model.fingerprint == env.feature_model.fingerprint


def test_step_before_reset_raises():
    with pytest.raises(gym.error.ResetNeeded):
        PFAObservationWrapper(gym.make("CartPole-v1"), **QUICK).step(0)


def test_an_inner_autoreset_restarts_the_history():
    model = model_of()
    env = PFAObservationWrapper(gym.wrappers.Autoreset(Spring()), feature_model=model)
    play(env, ACTIONS)
    output = env.step(ACTIONS[0])[0]
    assert_allclose(output, expected_outputs(model, [env.unwrapped.buffer], [])[0], atol=1e-4)


def test_history_holds_the_action_as_clipped():
    env = PFAObservationWrapper(Spring(), feature_model=model_of())
    assert_array_equal(play(env, [np.array([9.0, -9.0])] * 4), play(env, [[1.0, -1.0]] * 4))


@pytest.mark.parametrize("value", [1e6, -3e38])
def test_outputs_are_clipped(value):
    env = PFAObservationWrapper(Faulty(Spring(), 2, value), feature_model=model_of())
    assert np.abs(play(env, ACTIONS[:4])).max() <= OUTPUT_LIMIT


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("passthrough", [None, 4])
def test_a_non_finite_observation_is_named_and_leaves_no_trace(value, passthrough):
    model = model_of(passthrough=passthrough)
    env = PFAObservationWrapper(Faulty(Spring(), 3, value), feature_model=model)
    with pytest.raises(ValueError, match=f"step 3 is not finite: channel 4 is {value}"):
        play(env, ACTIONS)
    output = env.step(ACTIONS[0])[0]
    assert_allclose(output, expected_outputs(model, [env.unwrapped.buffer], [])[0], atol=1e-4)


def test_a_non_finite_action_never_reaches_the_predictions():
    class Deaf(Spring):
        def step(self, action):
            return super().step(np.zeros(2))

    env = PFAObservationWrapper(Deaf(), feature_model=model_of())
    with pytest.raises(ValueError, match="action at step 1 is not finite: channel 1"):
        play(env, [np.array([0.0, np.nan])])


def test_a_constant_channel_that_moves_is_reported_once():
    class Stuck(Spring):
        level = 0.1

        def sense(self):
            return np.r_[super().sense()[:5], self.level]  # float64, unlike its space

    env = PFAObservationWrapper(Stuck(), **QUICK)
    with pytest.warns(ChannelMovedWarning, match="channel 5") as caught:  # noqa: PT031
        play(env, ACTIONS)
        assert not caught
        env.unwrapped.level = 1.0
        play(env, ACTIONS)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"n_feature": 3}, TypeError, "Did you mean 'n_features'"),
        ({"order": 0}, ValueError, "order must be"),
        ({"exploration_steps": 20}, ValueError, "too few"),
        ({"exploration_steps": "many"}, ValueError, "exploration_steps"),
        ({"exploration_policy": "random"}, ValueError, "'uniform', 'correlated'"),
        ({"exploration_seconds": -1}, ValueError, "time limit in seconds"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"passthrough": [6]}, ValueError, "from 0 to 5, not 6"),
        ({"passthrough": range(6)}, ValueError, "No channel is left"),
        ({"feature_model": 3}, TypeError, "FeatureModel or a path"),
        ({"feature_model": Path("absent.pfa")}, FileNotFoundError, "absent.pfa"),
    ],
)
def test_bad_keywords_are_refused_before_any_step(keywords, error, message):
    env = Spring()
    with pytest.raises(error, match=message):
        PFAObservationWrapper(env, **keywords)
    assert env.total_steps == 0


def test_too_wide_an_input_is_refused_before_any_step():
    env = Spring()
    env.observation_space = gym.spaces.Box(-1, 1, (200_000,))
    with pytest.raises(ValueError, match=r"200,000 values.*GB"):
        PFAObservationWrapper(env)
    assert env.total_steps == 0


def test_keywords_beside_a_model_are_never_ignored():
    model = model_of()
    PFAObservationWrapper(Spring(), feature_model=model, n_features=2, predictions=[1, 2])
    with pytest.raises(ValueError, match=r"n_features=3 contradicts.*n_features=2"):
        PFAObservationWrapper(Spring(), feature_model=model, n_features=3)
    with pytest.raises(ValueError, match=r"passthrough=\[1\] contradicts"):
        PFAObservationWrapper(Spring(), feature_model=model, passthrough=1)
    with pytest.warns(UserWarning, match="exploration_steps has no effect"):
        PFAObservationWrapper(Spring(), feature_model=model, exploration_steps=500)
    with pytest.raises(ValueError, match=r"Use pfa_gym\.PFAObservationWrapper"):
        SFAObservationWrapper(Spring(), feature_model=model)


def test_the_typed_keywords_are_the_settings():
    assert {"method", *FitKeywords.__annotations__} == {each.name for each in fields(FitSettings)}
