import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3.common.env_checker import check_env

from pfa_gym import FeatureModel, PFAObservationWrapper
from pfa_gym.data.spaces import Flattener
from tests.wrappers.toys import (
    QUICK,
    Goal,
    Spring,
    expected_outputs,
    play,
    random_actions,
    without_dynamics,
)


def sign(x):
    return int(x[0] > 0)


def box(*shape, dtype=np.float32):
    return spaces.Box(-np.inf, np.inf, shape, dtype)


OBSERVATIONS = {
    "matrix": (box(2, 3, dtype=np.float64), lambda x: x.reshape(2, 3).astype(float)),
    "half": (box(6, dtype=np.float16), lambda x: x.astype(np.float16)),
    "bytes": (
        spaces.Box(0, 255, (1, 2, 3), np.uint8),
        lambda x: (128 + 20 * x).clip(0, 255).astype(np.uint8).reshape(1, 2, 3),
    ),
    "scalar": (box(), lambda x: x[5]),
    "discrete": (spaces.Discrete(3, start=-1), lambda x: int(np.clip(np.round(x[5]), -1, 1))),
    "tuple": (spaces.Tuple([box(6), spaces.Discrete(2)]), lambda x: (x, sign(x))),
    "nested": (
        spaces.Dict([("z", box(4)), ("a", spaces.Dict(on=spaces.MultiBinary(2)))]),
        lambda x: {"a": {"on": (x[4:] > 0).astype(np.int8)}, "z": x[:4]},
    ),
}
ACTIONS = {
    "unbounded": box(2),
    "half bounded": spaces.Box(np.float32([0, -np.inf]), np.float32([np.inf, 0])),
    "scalar": spaces.Box(-1, 1, ()),
    "whole": spaces.Box(-1, 1, (2, 2), np.int64),
    "discrete": spaces.Discrete(3, start=5),
    "multi-discrete": spaces.MultiDiscrete([2, 3], start=[1, -1]),
    "multi-binary": spaces.MultiBinary(3),
    "dict": spaces.Dict(push=spaces.Box(-1, 1, (1,)), gear=spaces.Discrete(2)),
}


def check_against_gymnasiums_flatten(make, tmp_path):
    PFAObservationWrapper(make(), order=2, **QUICK).feature_model.save(tmp_path / "model")
    model = FeatureModel.load(tmp_path / "model")
    env, raw = PFAObservationWrapper(make(), feature_model=model), make()
    actions = random_actions(raw.action_space, 5)
    seen = play(raw, actions)
    flat = [spaces.flatten(raw.observation_space, each) for each in seen]
    taken = [spaces.flatten(raw.action_space, each) for each in actions]
    outputs = np.array(play(env, actions))
    assert outputs.dtype == np.float32
    assert_allclose(outputs, expected_outputs(model, flat, taken), atol=1e-3)
    assert_array_equal(model.transform(seen), model.transform(np.array(flat)))
    unfiltered = PFAObservationWrapper(make(), feature_model=without_dynamics(model))
    assert_allclose(model.transform(seen), play(unfiltered, actions), atol=1e-5)


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_observation_spaces(name, tmp_path):
    space, convert = OBSERVATIONS[name]
    check_against_gymnasiums_flatten(
        lambda: gym.wrappers.TransformObservation(Spring(), convert, space), tmp_path
    )


@pytest.mark.parametrize("name", ACTIONS)
def test_action_spaces(name, tmp_path):
    check_against_gymnasiums_flatten(lambda: Spring(ACTIONS[name]), tmp_path)


def test_a_space_without_a_fixed_size_is_refused():
    env = Spring()
    env.observation_space = spaces.Dict(note=spaces.Text(5))
    with pytest.raises(TypeError, match="Text space"):
        PFAObservationWrapper(env)


@pytest.mark.parametrize("action", [-1, 2, 0.5])
def test_a_choice_outside_its_space_does_not_wrap_around(action):
    env = PFAObservationWrapper(Spring(spaces.Discrete(2)), order=2, **QUICK)
    with pytest.raises(ValueError, match=r"not in Discrete\(2\)"):
        play(env, [action])


def test_channels_are_named_by_their_place():
    flatten = Flattener(spaces.Dict(a=box(2), b=box(2, 3)), "observation")
    assert flatten.channel(6) == "channel 6 (observation['b'][1, 1])"


def test_a_dict_key_is_passed_through_with_its_bounds():
    space = spaces.Dict(cue=spaces.Box(0, 500, (1,)), sensor=box(6))
    raw = gym.wrappers.TransformObservation(
        Spring(), lambda x: {"cue": np.float32([400 + x[0]]), "sensor": x}, space
    )
    env = PFAObservationWrapper(raw, passthrough="cue", **QUICK)
    assert env.reset(seed=0)[0][-1] == raw.reset(seed=0)[0]["cue"]
    assert env.observation_space.high[-1] == 500


def test_a_goal_env_keeps_its_goals_and_features_never_read_them():
    env = PFAObservationWrapper(Goal(), **QUICK)
    check_env(env)
    output, raw = env.reset(seed=0)[0], Goal().reset(seed=0)[0]
    for key in ("achieved_goal", "desired_goal"):
        assert_array_equal(output[key], raw[key])
    relabelled = raw | {"desired_goal": -raw["desired_goal"], "achieved_goal": np.zeros(2)}
    assert_array_equal(*env.feature_model.transform([raw, relabelled]))


def test_transform_refuses_what_is_no_batch():
    model = PFAObservationWrapper(Spring(), **QUICK).feature_model
    for wrong in (np.zeros(6), np.zeros((4, 3))):
        with pytest.raises(ValueError, match=r"batch of observations of shape \(6,\)"):
            model.transform(wrong)
    assert model.transform(np.zeros((0, 6))).shape == (0, model.n_features)


def test_an_action_mask_is_handed_on_untouched():
    space = spaces.Dict(action_mask=spaces.MultiBinary(2), sensor=box(6))
    raw = gym.wrappers.TransformObservation(
        Spring(), lambda x: {"action_mask": (x[:2] > 0).astype(np.int8), "sensor": x}, space
    )
    env, actions = PFAObservationWrapper(raw, **QUICK), random_actions(raw.action_space, 20)
    masks = [each["action_mask"] for each in play(raw, actions)]
    assert len(np.unique(masks, axis=0)) > 1
    assert_array_equal(np.array(play(env, actions))[:, -2:], masks)
