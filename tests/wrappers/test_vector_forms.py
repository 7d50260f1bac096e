"""Each vector form equals N single wrappers, step for step."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecNormalize

from pfa_gym import FeatureMismatchWarning, PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers import vector
from pfa_gym.wrappers.sb3 import VecPFA, VecSFA
from tests.wrappers.toys import QUICK, Faulty, Goal, Spring, expected_outputs, fresh, model_of

N = 3
Switch = partial(Spring, Discrete(3))
Forked = partial(SubprocVecEnv, start_method="fork")


def assert_close(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_close(ours[key], theirs[key])
    else:
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=1e-5)


def factories(make, **keywords):
    model = model_of(make, **keywords)
    make = make if make is Goal else fresh(make)
    return model, [make] * N, [lambda: PFAObservationWrapper(make(), feature_model=model)] * N


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (SyncVectorEnv, Spring),
        (SyncVectorEnv, Switch),
        (SyncVectorEnv, Goal),
        (partial(SyncVectorEnv, copy=False), Spring),
        (AsyncVectorEnv, Spring),
    ],
)
def test_gymnasium_vector_envs(kind, make, mode):
    model, raw, wrapped = factories(make)
    ours = vector.PFAObservationWrapper(kind(raw, autoreset_mode=mode), feature_model=model)
    theirs = SyncVectorEnv(wrapped, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space
    assert_close(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    theirs.action_space.seed(0)
    ends = 0
    for step in range(120):
        actions = theirs.action_space.sample()
        got, wanted = ours.step(actions), theirs.step(actions)
        assert_close(got[0], wanted[0])
        assert data_equivalence(got[1:4], wanted[1:4])
        mask = got[2] | got[3]
        ends += mask.sum()
        if mode is AutoresetMode.SAME_STEP:
            for row in np.flatnonzero(mask):
                assert_close(got[4]["final_obs"][row], wanted[4]["final_obs"][row])
        if mode is not AutoresetMode.DISABLED:
            mask = np.arange(N) == step % 7 if step % 2 else np.zeros(N, bool)
        if mask.any():
            options = {"reset_mask": mask}
            assert_close(ours.reset(options=options)[0], theirs.reset(options=options)[0])
    assert ends >= 4
    ours.close()


@pytest.mark.parametrize(
    ("kind", "make", "keywords"),
    [(DummyVecEnv, make, {}) for make in (Spring, Switch, Goal)]
    + [(DummyVecEnv, Spring, {"passthrough": 0, "expansion": "quadratic"}), (Forked, Spring, {})],
)
def test_stable_baselines_vec_envs(kind, make, keywords):
    model, raw, wrapped = factories(make, **keywords)
    ours, theirs = VecPFA(kind(raw), feature_model=model), DummyVecEnv(wrapped)
    ours.seed(1), theirs.seed(1), theirs.action_space.seed(0)
    results = [(ours.reset(), theirs.reset())]
    for _ in range(120):
        actions = np.array([theirs.action_space.sample() for _ in range(N)])
        got, wanted = ours.step(actions), theirs.step(actions)
        results.append((got[0], wanted[0]))
        for row in np.flatnonzero(wanted[2]):
            assert got[3][row]["TimeLimit.truncated"] == wanted[3][row]["TimeLimit.truncated"]
            results.append([each[3][row]["terminal_observation"] for each in (got, wanted)])
    assert len(results) > 125
    for pair in results:  # Compared late, which shows that no array was reused.
        assert_close(*pair)
    ours.close()


def test_a_missing_terminal_observation_is_tolerated():
    class Terse(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            return *self.venv.step_wait()[:3], [{}]

    env = VecSFA(Terse(DummyVecEnv([Spring])), order=3, **QUICK)
    env.reset()
    while not (result := env.step(np.ones((1, 2))))[2]:
        pass
    first = env.unwrapped.envs[0].buffer
    assert_allclose(result[0], expected_outputs(env.feature_model, [first], []), atol=1e-4)


def test_a_native_env_that_ignores_the_reset_mask_restarts_every_history():
    env = vector.SFAObservationWrapper(gym.make_vec("CartPole-v1", N), order=3, **QUICK)
    env.reset(seed=0)
    env.step(np.ones(N, int))
    outputs = env.reset(options={"reset_mask": np.arange(N) == 0})[0]
    for output, raw in zip(outputs, env.unwrapped.state.T.astype(np.float32), strict=True):
        assert_allclose(output, expected_outputs(env.feature_model, [raw], [])[0], atol=1e-4)


def test_a_non_finite_observation_names_its_env():
    env = VecPFA(
        DummyVecEnv([Spring, lambda: Faulty(Spring(), 1, np.nan)]), feature_model=model_of()
    )
    env.reset()
    with pytest.raises(ValueError, match="step 1 in env 1 is not finite: channel 4"):
        env.step(np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("wrapper", "kind"), [(VecPFA, DummyVecEnv), (vector.PFAObservationWrapper, SyncVectorEnv)]
)
def test_step_before_reset_raises(wrapper, kind):
    with pytest.raises(gym.error.ResetNeeded):
        wrapper(kind([fresh(Spring)] * N), **QUICK).step(np.zeros((N, 2)))


@pytest.mark.parametrize(
    ("wrapper", "env", "advice"),
    [
        (PFAObservationWrapper, DummyVecEnv([Spring]), "pfa_gym.wrappers.sb3.VecPFA"),
        (SFAObservationWrapper, SyncVectorEnv([Spring]), "wrappers.vector.SFAObservationWrapper"),
        (vector.PFAObservationWrapper, Spring(), "pfa_gym.PFAObservationWrapper"),
        (VecSFA, Spring(), "pfa_gym.SFAObservationWrapper"),
        (VecPFA, "CartPole-v1", "gymnasium.make"),
    ],
)
def test_the_wrong_kind_of_env_gets_the_right_class(wrapper, env, advice):
    with pytest.raises(TypeError, match=advice):
        wrapper(env)


def test_wrappers_that_belong_outside_are_pointed_out():
    with pytest.raises(ValueError, match=r"VecNormalize\(VecPFA\(env\)\)"):
        VecPFA(VecNormalize(DummyVecEnv([Spring])))
    with pytest.raises(ValueError, match="DictInfoToList must be outside"):
        vector.PFAObservationWrapper(gym.wrappers.vector.DictInfoToList(SyncVectorEnv([Spring])))
    with pytest.warns(FeatureMismatchWarning) as caught:
        PFAObservationWrapper(gym.wrappers.NormalizeObservation(Spring()), **QUICK)
    assert "NormalizeObservation(PFAObservationWrapper(env))" in str(caught[0].message)
