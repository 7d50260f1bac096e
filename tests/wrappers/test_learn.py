"""`learn`, from end to end."""

import signal

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sb3_contrib import ARS, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC, HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from pfa_gym import PFAObservationWrapper, Polynomial, SFAObservationWrapper, explore
from pfa_gym.wrappers.sb3 import (
    SaveAgentCallback,
    VecPFA,
    evaluation_env,
    feature_model_of,
    learn,
    load_agent,
    save_agent,
)
from pfa_gym.wrappers.sb3.refitting.seam import Seam
from tests.wrappers.learning import PLAIN, agent_on, env_for
from tests.wrappers.test_carry_over import ALGORITHMS, FORKED, make
from tests.wrappers.test_one_model import first_steps
from tests.wrappers.toys import QUICK, Faulty, Goal, Spring, model_of

NARROW = {"refits": (300,), "fit_kwargs": PLAIN | {"n_features": 2}, "progress": False}


@pytest.fixture(autouse=True)
def lenient(monkeypatch):
    """Take any fit that gains, after a token of tuning: how well is `carry_over`'s matter."""
    monkeypatch.setattr("pfa_gym.wrappers.sb3.refitting.switching.TOLERANCE", np.inf)
    monkeypatch.setattr("pfa_gym.wrappers.sb3.refitting.carrying._UPDATES", 3)


def wide():
    return PFAObservationWrapper(make(), feature_model=model_of(n_features=5))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_raw_agent_is_wrapped_saved_and_trained_on(algorithm, tmp_path):
    agent = agent_on(VecNormalize(make_vec_env(env_for(algorithm), 2)), algorithm)
    assert learn(agent, 400, **NARROW) is agent
    assert (agent.num_timesteps, agent.observation_space.shape) == (400, (4,))
    assert [(each["step"], each["taken"]) for each in agent.refits] == [(300, True)]
    loaded = load_agent(save_agent(agent, tmp_path / "a"), env_for(algorithm)(), training=True)
    assert loaded.observation_space == agent.observation_space
    assert_array_equal(*(each.policy.parameters_to_vector() for each in (agent, loaded)))
    learn(loaded, 400, **NARROW, reset_num_timesteps=False)
    assert [each["step"] for each in loaded.refits] == [300, 700]


@pytest.mark.parametrize("algorithm", [PPO, SAC, DQN])
@pytest.mark.parametrize("keywords", [{"n_features": 6}, {"n_features": 1, "predictions": ()}])
def test_where_no_fit_is_taken_the_run_is_the_very_same(algorithm, keywords, monkeypatch):
    monkeypatch.setattr("pfa_gym.wrappers.sb3.Recorder.has_learned", lambda _: True)
    monkeypatch.setattr("pfa_gym.wrappers.sb3.refitting.switching.TOLERANCE", 0)
    monkeypatch.setattr("pfa_gym.wrappers.sb3.refitting.switching.MOST_NOISE", 0)

    def build():
        env = VecNormalize(make_vec_env(env_for(algorithm), 2))
        return agent_on(env, algorithm, **{} if algorithm is DQN else {"use_sde": True})

    plain = build().learn(500)
    agent = learn(build(), 500, **NARROW | {"fit_kwargs": PLAIN | keywords})
    assert [each["taken"] for each in agent.refits] == [False]
    assert_array_equal(*(each.policy.parameters_to_vector() for each in (agent, plain)))
    assert not {"reset", "step_wait"} & set(vars(agent.get_env().venv))


@pytest.mark.parametrize(
    ("refits", "steps"), [("auto", [100, 400]), ((100, 200, 400), [100, 200, 400])]
)
def test_only_automatic_refits_are_thinned_while_input_stays_raw(refits, steps, monkeypatch):
    monkeypatch.setattr("pfa_gym.wrappers.sb3.refitting.loop._schedule", lambda *_: [100, 200, 400])
    monkeypatch.setattr("pfa_gym.model.planning.fewest_steps", lambda *_: 0)
    agent = learn(agent_on(make()), 450, refits=refits, fit_kwargs=PLAIN | {"n_features": 6})
    assert [each["step"] for each in agent.refits] == steps


def test_the_first_refit_waits_until_a_wide_observation_can_be_fitted(monkeypatch):
    monkeypatch.setattr("pfa_gym.model.planning.fewest_steps", lambda *_: 1400)
    agent = agent_on(make(), n_steps=500, batch_size=500)
    assert [each["step"] for each in learn(agent, 2000, progress=False).refits] == [1500]


def test_an_expansion_that_a_model_holds_by_name_is_asked_for():
    env = PFAObservationWrapper(make(), feature_model=model_of(expansion=Polynomial(2)))
    with pytest.raises(ValueError, match="Give it again as fit_kwargs"):
        learn(agent_on(env), 400)


class Diary(BaseCallback):
    def __init__(self):
        super().__init__()
        self.events, self.rates = [], []

    def _on_training_start(self):
        self.events.append("start")

    def _on_rollout_start(self):
        self.events.append(self.model.num_timesteps)
        self.rates.append(self.model.policy.optimizer.param_groups[0]["lr"])

    def _on_step(self):
        return True

    def _on_training_end(self):
        self.events.append("end")


def test_callbacks_schedules_and_the_log_see_one_run(tmp_path, capsys):
    agent = agent_on(make(), learning_rate=lambda left: left / 100, tensorboard_log=str(tmp_path))
    learn(agent, 500, diary := Diary(), tb_log_name="mine", **NARROW | {"progress": True})
    assert diary.events == ["start", *range(0, 500, 50), "end"]
    assert_allclose(diary.rates, np.linspace(0.01, 0.001, 10))
    (events,) = tmp_path.glob("*/*")
    assert events.parent.name == "mine_1"
    assert b"features/inputs" in events.read_bytes()
    assert "Refit at step 300: the agent went from 6 inputs to 4" in capsys.readouterr().err

    agent = agent_on(make())
    agent.set_logger(configure(str(tmp_path), ["log"]))
    learn(agent, 400, **NARROW)
    assert "Refit at step 300" in (tmp_path / "log.txt").read_text()


@pytest.mark.parametrize(
    "build",
    [
        make,
        wide,
        lambda: VecNormalize(make_vec_env(make, 2)),
        lambda: VecNormalize(make_vec_env(wide, 2, **FORKED)),
        lambda: VecNormalize(VecPFA(make_vec_env(make, 2), feature_model=model_of(n_features=5))),
    ],
)
def test_evaluation_envs_and_checkpoints_follow(build, tmp_path):
    agent = agent_on(build())
    evaluation = EvalCallback(evaluation_env(agent.get_env(), Spring()), eval_freq=50, verbose=0)
    saving = SaveAgentCallback(tmp_path / "{steps}", 200), CheckpointCallback(200, tmp_path, "own")
    learn(agent, 400, [evaluation, *saving], **NARROW)
    env = agent.get_env()
    env.training = False
    seen = first_steps(env)
    assert_allclose(first_steps(evaluation.eval_env), seen, atol=1e-4)
    assert_allclose(first_steps(load_agent(tmp_path / "400", Spring()).get_env()), seen, atol=1e-4)
    assert load_agent(tmp_path / "200", Spring()).observation_space != env.observation_space
    plain = PFAObservationWrapper(Spring(), feature_model=tmp_path / "own_400_steps.zip")
    assert plain.observation_space == env.observation_space
    env.close()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), RuntimeError("The robot fell.")])
def test_after_an_error_the_latest_agent_is_within_reach(error, tmp_path):
    with pytest.raises(type(error)) as caught:
        learn(agent_on(Faulty(Spring(), 380, error)), 500, **NARROW)
    loaded = load_agent(save_agent(caught.value.agent, tmp_path / "agent"), Spring())
    assert (loaded.num_timesteps, loaded.observation_space.shape) == (379, (4,))


@pytest.mark.parametrize("wrap", [False, True])
def test_an_agent_outlives_its_subprocess(wrap, tmp_path):
    def doomed():
        env = Faulty(Spring(), 380, RuntimeError("The robot fell."))
        return PFAObservationWrapper(env, feature_model=model_of(n_features=5)) if wrap else env

    agent = agent_on(make_vec_env(doomed, **FORKED))
    with pytest.raises((EOFError, ConnectionError)):
        learn(agent, 500, **NARROW)
    assert load_agent(save_agent(agent, tmp_path / "a"), Spring()).observation_space.shape == (4,)


def test_an_interrupt_waits_until_the_switch_is_whole(monkeypatch, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))

    def switch(*arguments, whole=Seam.switch):
        signal.raise_signal(signal.SIGINT)
        return whole(*arguments)

    monkeypatch.setattr(Seam, "switch", switch)
    with pytest.raises(KeyboardInterrupt):
        learn(agent := agent_on(VecNormalize(make_vec_env(make))), 500, **NARROW)
    assert agent.learn(50).policy.observation_space.shape == (4,)


@pytest.mark.parametrize(("algorithm", "n"), [(SAC, 1), (SAC, 4), (DQN, 4)])
@pytest.mark.parametrize("learned", [True, False])
def test_exploration_goes_into_the_replay_buffer(algorithm, n, learned, monkeypatch):
    monkeypatch.setattr("pfa_gym.wrappers.sb3.Recorder.has_learned", lambda _: learned)
    env = VecPFA(make_vec_env(env_for(algorithm), n), n_features=5, **QUICK)
    episodes, agent = env.episodes, agent_on(VecNormalize(env), algorithm)
    buffer = learn(agent, 400, **NARROW).replay_buffer
    assert (buffer.size() * n, agent.num_timesteps, agent.learning_starts) == (1000, 400, 0)
    repeated = 0 if learned else 300  # the steps before the refit, if they led nowhere
    assert agent._n_updates == (800 + repeated) // (25 * n)
    assert agent.refits[0]["taken"]
    outputs = env.feature_model.outputs(episodes)[0]
    steps = len(outputs) - 1
    assert_allclose(buffer.observations[:steps, 0], outputs[:-1], atol=1e-4)
    assert_allclose(buffer.next_observations[:steps, 0], outputs[1:], atol=1e-4)
    assert_allclose(buffer.rewards[:steps, 0], episodes.rewards[0], 1e-6)
    actions = episodes.actions[0] if algorithm is SAC else episodes.actions[0].argmax(1)[:, None]
    assert_allclose(buffer.actions[:steps, 0], actions, atol=1e-6)
    terminal = buffer.dones - buffer.timeouts
    assert terminal[: 600 // n].sum() == sum(episodes.terminations)


def test_her_relabels_the_exploration():
    env = PFAObservationWrapper(Goal(), **QUICK)
    agent = agent_on(env, SAC, "MultiInputPolicy", replay_buffer_class=HerReplayBuffer)
    assert (learn(agent, 25, progress=False).replay_buffer.ep_length > 0).sum() >= 600


def test_exploration_stays_out_if_the_agent_gets_other_rewards():
    env = gym.wrappers.TransformReward(PFAObservationWrapper(make(), **QUICK), abs)
    assert learn(agent_on(env, SAC), 25).replay_buffer.size() == 25


class Picture(gym.ObservationWrapper):
    """Draws a `Spring`'s state as a spot."""

    def __init__(self):
        super().__init__(Spring())
        self.observation_space = gym.spaces.Box(0, 255, (36, 36, 3), np.uint8)

    def observation(self, _):
        x, y = (np.exp(-((np.linspace(-4, 4, 36) - at) ** 2)) for at in self.unwrapped.state)
        return (np.outer(x, y)[:, :, None] * [255, 128, 0]).astype(np.uint8)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_convolutional_agent_moves_to_features(algorithm, tmp_path):
    small = {"features_extractor_kwargs": {"features_dim": 16}, "net_arch": []}
    agent = agent_on(Picture(), algorithm, "CnnPolicy", policy_kwargs=small)
    learn(agent, 700, refits=(600,), fit_kwargs=PLAIN | {"n_features": 4}, progress=False)
    assert agent.observation_space.shape == (8,)
    loaded = load_agent(save_agent(agent, tmp_path / "agent"), Picture())
    assert_array_equal(*(each.policy.parameters_to_vector() for each in (agent, loaded)))
    if algorithm is SAC:
        twin = PFAObservationWrapper(Picture(), feature_model=feature_model_of(agent.get_env()))
        assert_allclose(agent.replay_buffer.observations[0, 0], twin.reset(seed=0)[0], atol=1e-3)


class Mine(FlattenExtractor):
    pass


@pytest.mark.parametrize(
    ("build", "keywords", "message"),
    [
        (lambda env: ARS("MlpPolicy", env), {}, "neither an actor-critic nor"),
        (lambda env: RecurrentPPO("MlpLstmPolicy", env), {}, "cannot be carried over.*LSTM"),
        (
            lambda env: agent_on(env, policy_kwargs={"features_extractor_class": Mine}),
            {},
            "features extractor Mine",
        ),
        (
            lambda env: agent_on(VecFrameStack(VecNormalize(make_vec_env(lambda: env)), 2)),
            {},
            "VecFrameStack changes the observations",
        ),
        (
            lambda env: agent_on(
                gym.wrappers.NormalizeObservation(
                    PFAObservationWrapper(env, feature_model=model_of())
                )
            ),
            {},
            "NormalizeObservation changes the observations",
        ),
        (
            lambda env: agent_on(SFAObservationWrapper(env, feature_model=model_of(Spring, "sfa"))),
            {"method": "pfa"},
            "contradicts",
        ),
        (agent_on, {"callback": EvalCallback(wide())}, "The evaluation env gives"),
        (agent_on, {"method": "pca"}, "method"),
        (agent_on, {"refits": 3}, "step counts"),
        (agent_on, {"refits": (100, 5000)}, "after all 1,000 steps"),
        (agent_on, {"fit_kwargs": {"n_feature": 2}}, "n_features"),
        (agent_on, {"refit": ()}, "refits"),
    ],
)
def test_what_cannot_work_is_refused_before_any_step(build, keywords, message):
    agent = build(env := Spring())
    with pytest.raises((ValueError, TypeError), match=message):
        learn(agent, 1000, **keywords)
    assert env.total_steps == 0


def test_a_fit_that_fails_does_not_end_training():
    agent = learn(agent_on(make()), 100, refits=(1,), progress=False)
    assert agent.num_timesteps == 100
    assert "the fit failed: 50 steps are too few" in agent.refits[0]["reason"]


class LateSign(gym.Env):
    """After 1,000 steps a sensor comes to life, and a push to the side that it shows pays."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (8,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    total_steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.level = 0, self.np_random.normal()
        self.sign = self.np_random.choice([-1, 1]) * (self.total_steps >= 1000)
        return self.sense(), {}

    def step(self, action):
        self.age, self.total_steps = self.age + 1, self.total_steps + 1
        reward = float(action[0]) * self.sign + 0.3 * self.level
        self.level = 0.9 * self.level + 0.4 * self.np_random.normal()
        return self.sense(), reward, False, self.age >= 20, {}

    def sense(self):
        return np.r_[self.level, self.sign, self.np_random.normal(size=6)].astype(np.float32)


@pytest.mark.filterwarnings("ignore::pfa_gym.ChannelMovedWarning")
def test_a_sensor_that_exploration_never_showed_comes_in(monkeypatch):
    monkeypatch.undo()
    env = PFAObservationWrapper(LateSign(), exploration_steps=900, progress=False)
    agent = learn(agent_on(env, learning_rate=0.01), 4000, progress=False, refits=(2000,))
    pushes = [
        agent.predict(env.reset()[0], deterministic=True)[0] * env.unwrapped.sign for _ in range(40)
    ]
    assert np.mean(pushes) > 0.6


@pytest.mark.parametrize(
    "outside", [lambda env: env, VecNormalize, lambda env: VecFrameStack(VecNormalize(env), 2)]
)
def test_an_agent_on_features_explores_the_raw_env_as_it_acts_on_its_own(outside):
    env = outside(VecPFA(make_vec_env(make), feature_model=model_of()))
    agent = agent_on(env, policy_kwargs={"log_std_init": -20}).learn(50)
    agent.policy.action_net.weight.data *= 30
    actions = explore(Spring(), 5, agent, seed=3, progress=False).actions[0]
    (agent.get_vec_normalize_env() or env).training = False
    env.seed(3)
    seen = env.reset()
    for action in actions:
        assert_allclose(agent.predict(seen, deterministic=True)[0][0], action, atol=1e-4)
        seen = env.step(action[None])[0]
    assert np.ptp(actions, axis=0).min() > 0.01
