"""An agent never meets the features of another fit without a word."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from pfa_gym import FeatureMismatchWarning, PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers.sb3 import (
    SaveAgentCallback,
    VecPFA,
    evaluation_env,
    feature_model_of,
    load_agent,
    save_agent,
)
from tests.wrappers.toys import QUICK, Spring, Unseedable, model_of

Forked = partial(SubprocVecEnv, start_method="fork")
Agent = partial(PPO, "MlpPolicy", n_steps=32, batch_size=32, n_epochs=1, seed=0)
OTHER = {"order": 2}


def fitting(gain=1.0, **keywords):
    return PFAObservationWrapper(Spring(gain=gain), **QUICK, **{"n_features": 2} | keywords)


def given(**keywords):
    return PFAObservationWrapper(Spring(), feature_model=model_of(**keywords))


@pytest.mark.usefixtures("no_mismatch")
@pytest.mark.parametrize(
    ("kind", "n", "keywords"), [(DummyVecEnv, 8, {}), (SubprocVecEnv, 2, {"start_method": "fork"})]
)
def test_sub_envs_and_a_separate_env_agree_by_default(kind, n, keywords):
    wrapper = partial(PFAObservationWrapper, progress=False)
    venv = make_vec_env(
        "CartPole-v1", n, wrapper_class=wrapper, vec_env_cls=kind, vec_env_kwargs=keywords
    )
    separate = wrapper(gym.make("CartPole-v1"))
    assert len(np.unique(venv.reset(), axis=0)) == n
    assert feature_model_of(venv).fingerprint == separate.feature_model.fingerprint
    venv.close()


def test_an_env_that_ignores_its_seed_is_reported():
    with pytest.warns(FeatureMismatchWarning, match="ignores its seed.*feature_model="):
        PFAObservationWrapper(Unseedable(), **QUICK)


@pytest.mark.parametrize("kind", [DummyVecEnv, Forked])
@pytest.mark.parametrize("odd_one", [{"gain": 2.0}, {"seed": 1}])
def test_sub_envs_that_differ_are_reported_before_training(kind, odd_one):
    with pytest.warns(FeatureMismatchWarning, match="different features.*feature_model="):
        (venv := kind([fitting, partial(fitting, **odd_one)])).reset()
    with pytest.raises(ValueError, match="sub-envs hold different features"):
        feature_model_of(venv)
    venv.close()


@pytest.mark.parametrize("kind", [DummyVecEnv, Forked])
def test_sub_envs_of_different_widths_are_refused_with_the_cause(kind):
    with pytest.raises(ValueError, match=r"different features.*\(6,\).*\(9,\).*feature_model="):
        kind([given, partial(given, n_features=3)])


def test_gymnasium_refuses_sub_envs_with_different_models():
    with pytest.raises((AssertionError, RuntimeError, ValueError), match="feature_model="):
        gym.vector.SyncVectorEnv([given, partial(given, **OTHER)])


def test_an_evaluation_env_with_its_own_fit_is_reported():
    training = VecPFA(make_vec_env(Spring, 2), n_features=2, **QUICK)
    with pytest.warns(FeatureMismatchWarning, match=training.feature_model.fingerprint):
        fitting()


@pytest.mark.usefixtures("no_mismatch")
def test_closed_or_dropped_wrappers_and_other_methods_are_no_rivals():
    closed = fitting(seed=1)
    closed.close()
    fitting(seed=2)
    envs = closed, fitting(seed=3), SFAObservationWrapper(Spring(), n_features=2, **QUICK)
    assert len({env.feature_model.fingerprint for env in envs}) == 3


def test_even_plain_stable_baselines_refuses_another_fit(tmp_path):
    agent = Agent(VecNormalize(DummyVecEnv([given])))
    agent.save(tmp_path / "agent")
    PPO.load(tmp_path / "agent", env=given())
    for attach in (partial(PPO.load, tmp_path / "agent"), agent.set_env):
        with pytest.raises(ValueError, match=f"feature_model={model_of().fingerprint}"):
            attach(given(**OTHER))


STACKS = {
    "single": given,
    "raw": lambda: VecNormalize(make_vec_env(Spring)),
    "sub-envs": lambda: VecNormalize(make_vec_env(given, 2)),
    "vector": lambda: VecNormalize(VecPFA(make_vec_env(Spring, 2), feature_model=model_of())),
}


def first_steps(venv):
    venv.seed(3)
    return [venv.reset()[0], *(venv.step(np.ones((venv.num_envs, 2)))[0][0] for _ in range(4))]


@pytest.mark.parametrize("stack", STACKS)
def test_one_call_saves_and_one_loads(stack, tmp_path):
    agent = Agent(STACKS[stack]()).learn(64)
    assert save_agent(agent, tmp_path / "agent") == tmp_path / "agent.zip"
    loaded = load_agent(tmp_path / "agent", Spring())
    agent.get_env().training = False
    seen = first_steps(agent.get_env())
    assert_allclose(first_steps(loaded.get_env()), seen, atol=1e-5)
    assert_allclose(first_steps(evaluation_env(agent.get_env(), Spring())), seen, atol=1e-5)
    assert_array_equal(*(each.predict(seen[2], deterministic=True)[0] for each in (agent, loaded)))


def test_training_can_go_on(tmp_path):
    agent = Agent(STACKS["vector"]()).learn(64)
    path = save_agent(agent, tmp_path / "agent")
    resumed = load_agent(path, make_vec_env(Spring, 3), training=True).learn(64)
    assert resumed.get_env().obs_rms.count > agent.get_env().obs_rms.count
    assert resumed.get_env().norm_reward


def test_other_wrappers_are_rebuilt_by_hand_and_still_checked(tmp_path):
    def stacked(model):
        return VecFrameStack(VecPFA(make_vec_env(Spring), feature_model=model), 2)

    path = save_agent(Agent(VecNormalize(stacked(model_of()))), tmp_path / "agent")
    assert load_agent(path, stacked(path)).get_env().reset().shape == (1, 12)
    with pytest.raises(ValueError, match="but the agent is trained on"):
        load_agent(path, stacked(model_of(**OTHER)))


def test_load_agent_checks_its_env_and_its_file(tmp_path):
    agent = Agent(given())
    path = save_agent(agent, tmp_path / "agent")
    assert feature_model_of(load_agent(path, given()).get_env()) is model_of()
    PPO.load(path, env=PFAObservationWrapper(Spring(), feature_model=path))
    with pytest.raises(ValueError, match=f"trained on .* {model_of().fingerprint}"):
        load_agent(path, given(**OTHER))
    with pytest.raises(ValueError, match="fitted for other spaces"):
        load_agent(path, gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="trained on raw observations"):
        load_agent(save_agent(Agent(Spring()), tmp_path / "raw"), given())
    Agent(Spring()).save(path)
    with pytest.raises(ValueError, match="holds no feature model"):
        load_agent(path, Spring())
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="truncated"):
        load_agent(path, Spring())


@pytest.mark.filterwarnings("error:Training and eval env")
@pytest.mark.parametrize("stack", ["single", "sub-envs", "vector"])
def test_checkpoints_and_the_best_agent_carry_their_features(stack, tmp_path):
    env = STACKS[stack]()
    best = SaveAgentCallback(tmp_path / "best.zip")
    callbacks = [
        SaveAgentCallback(tmp_path / "at_{steps}.zip", every=30),
        EvalCallback(evaluation_env(env, Spring()), best, n_eval_episodes=1, eval_freq=16),
    ]
    Agent(env).learn(64, callbacks)
    paths = sorted(tmp_path.glob("*.zip"))
    assert [path.stem for path in paths] == ["at_30", "at_60", "best"]
    for path in paths:
        model = feature_model_of(load_agent(path, Spring()).get_env())
        assert model.fingerprint == model_of().fingerprint


def test_the_callback_refuses_another_evaluation_fit_before_training(tmp_path):
    agent = Agent(given())
    callback = EvalCallback(given(**OTHER), SaveAgentCallback(tmp_path / "best"))
    with pytest.raises(ValueError, match="The evaluation env gives"):
        agent.learn(64, callback)
    assert agent.num_timesteps == 0
