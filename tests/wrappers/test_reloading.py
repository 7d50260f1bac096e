"""However an agent is saved and loaded, it meets its own features or gets an error."""

import copy
import pickle
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sb3_contrib import TQC, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecCheckNan,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from pfa_gym import PFAObservationWrapper
from pfa_gym.wrappers import vector
from pfa_gym.wrappers.sb3 import VecPFA, evaluation_env, feature_model_of, load_agent, save_agent
from tests.wrappers.test_one_model import OTHER, Agent, first_steps, given
from tests.wrappers.toys import QUICK, Goal, Spring, model_of

Stack = partial(VecFrameStack, n_stack=3)
Switch = partial(Spring, gym.spaces.Discrete(3))
OUTSIDE = {
    "normalised": [VecNormalize],
    "stacked": [Stack],
    "stacked, normalised": [Stack, VecNormalize],
    "normalised, stacked": [VecNormalize, Stack],
}


def wrapped(venv, wrappers):
    for wrapper in wrappers:
        venv = wrapper(venv)
    return venv


def vec_form(n=2, **keywords):
    return VecPFA(make_vec_env(Spring, n), feature_model=model_of(**keywords))


def single_form(n=2, **keywords):
    return make_vec_env(partial(given, **keywords), n)


@pytest.mark.parametrize("form", [vec_form, single_form])
@pytest.mark.parametrize("outside", OUTSIDE.values(), ids=OUTSIDE)
def test_the_usual_way_to_reload_takes_only_the_same_fit(form, outside, tmp_path):
    agent = Agent(wrapped(form(8), outside))
    agent.save(tmp_path / "agent")
    if normalizer := agent.get_vec_normalize_env():
        normalizer.save(tmp_path / "statistics")
    load = partial(VecNormalize.load, tmp_path / "statistics")
    reloading = [load if wrapper is VecNormalize else wrapper for wrapper in outside]
    PPO.load(tmp_path / "agent", wrapped(form(), reloading))
    for other in (form(**OTHER), make_vec_env(Spring)):
        with pytest.raises(ValueError, match=f"feature_model={model_of().fingerprint}"):
            PPO.load(tmp_path / "agent", wrapped(other, reloading))


@pytest.mark.parametrize("outside", OUTSIDE.values(), ids=OUTSIDE)
def test_the_whole_stack_is_rebuilt_from_the_raw_env(outside, tmp_path):
    agent = Agent(wrapped(vec_form(), outside)).learn(64)
    loaded = load_agent(save_agent(agent, tmp_path / "agent"), Spring())
    if normalizer := agent.get_vec_normalize_env():
        normalizer.training = False
    seen = first_steps(agent.get_env())
    assert_allclose(first_steps(loaded.get_env()), seen, atol=1e-5)
    assert_allclose(first_steps(evaluation_env(agent.get_env(), Spring())), seen, atol=1e-5)


def test_a_file_without_a_record_of_its_wrappers_is_rebuilt_too(tmp_path):
    agent = Agent(Stack(VecNormalize(vec_form())))
    with (
        zipfile.ZipFile(save_agent(agent, tmp_path / "new")) as new,
        zipfile.ZipFile(tmp_path / "old.zip", "w") as old,
    ):
        for name in set(new.namelist()) - {"pfa_gym/wrappers.json"}:
            old.writestr(name, new.read(name))
    agent.get_vec_normalize_env().training = False
    env = load_agent(tmp_path / "old", Spring()).get_env()
    assert_allclose(first_steps(env), first_steps(agent.get_env()), atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "make"),
    [
        *((each, Spring) for each in (PPO, A2C, SAC, TD3, TQC)),
        (DQN, Switch),
        (MaskablePPO, Switch),
        (PPO, Goal),
    ],
)
def test_an_agents_own_file_carries_its_model(algorithm, make, tmp_path):
    model, policy = model_of(make), "MultiInputPolicy" if make is Goal else "MlpPolicy"
    agent = algorithm(policy, PFAObservationWrapper(make(), feature_model=model))
    agent.save(tmp_path / "agent")
    loaded = load_agent(tmp_path / "agent", make())
    assert type(loaded) is algorithm
    assert feature_model_of(loaded.get_env()).fingerprint == model.fingerprint
    assert_array_equal(*(each.policy.parameters_to_vector() for each in (agent, loaded)))


def test_an_agents_own_file_knows_its_stack_and_asks_for_the_statistics(tmp_path):
    (agent := Agent(Stack(vec_form()))).save(tmp_path / "agent")
    env = load_agent(tmp_path / "agent", Spring()).get_env()
    assert_allclose(first_steps(env), first_steps(agent.get_env()), atol=1e-5)

    Agent(normalizer := VecNormalize(vec_form())).save(tmp_path / "agent")
    with pytest.raises(ValueError, match=r"VecNormalize.load\(statistics, VecPFA"):
        load_agent(tmp_path / "agent", Spring())
    assert load_agent(tmp_path / "agent", normalizer).get_env() is normalizer


@pytest.mark.parametrize("make", [Spring, given])
def test_another_action_space_is_refused_under_vec_normalize(make, tmp_path):
    def rescaled():
        return gym.wrappers.RescaleAction(make(), np.float32(-2), np.float32(2))

    agent = Agent(VecNormalize(make_vec_env(rescaled)))
    path = save_agent(agent, tmp_path / "agent")
    load_agent(path, rescaled())
    for attach in (partial(load_agent, path), partial(evaluation_env, agent.get_env())):
        with pytest.raises(ValueError, match=r"acts in Box\(-2.0.* takes Box\(-1.0"):
            attach(Spring())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "order",
    [
        (VecMonitor, VecPFA, VecNormalize),
        (VecPFA, VecMonitor, VecNormalize),
        (VecPFA, VecNormalize, VecMonitor),
        (VecCheckNan, VecPFA, VecMonitor, VecNormalize, VecCheckNan, Stack),
    ],
)
def test_eval_callback_takes_the_evaluation_env_of_any_stack(order):
    features = partial(VecPFA, feature_model=model_of())
    env = wrapped(DummyVecEnv([Spring]), [features if each is VecPFA else each for each in order])
    callback = EvalCallback(evaluation_env(env, Spring()), eval_freq=32, verbose=0)
    agent = Agent(env).learn(32, callback)
    assert callback.eval_env.obs_rms.count == agent.get_vec_normalize_env().obs_rms.count > 30


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]
)
@pytest.mark.parametrize(
    "build",
    [
        lambda: PFAObservationWrapper(Spring(), **QUICK),
        lambda: VecPFA(DummyVecEnv([Spring]), **QUICK),
        lambda: vector.PFAObservationWrapper(gym.vector.SyncVectorEnv([Spring]), **QUICK),
    ],
)
@pytest.mark.filterwarnings("ignore::pfa_gym.FeatureMismatchWarning")
def test_a_copy_has_the_model_and_not_the_episodes(build, clone):
    twin = clone(env := build())
    assert (env.episodes.n_steps, twin.episodes) == (600, None)
    assert twin.observation_space == env.observation_space
    assert np.isfinite(twin.reset()[0]).all()


def test_too_many_features_are_refused_before_exploring():
    with pytest.raises(ValueError, match="n_features=6 is more than the 5 channels"):
        PFAObservationWrapper(env := Spring(), n_features=6, passthrough=0)
    assert env.total_steps == 0


def test_channels_can_be_named():
    named = {"channel_names": list("abcdef"), "passthrough": "c"}
    model = PFAObservationWrapper(Spring(), **named, **QUICK).feature_model
    assert (model.channel_names, list(model.layout.passed)) == (list("abcdef"), [2])
    PFAObservationWrapper(Spring(), feature_model=model, **named)
    with pytest.raises(ValueError, match=r"channel_names=.* contradicts"):
        PFAObservationWrapper(Spring(), feature_model=model, channel_names=list("fedcba"))
