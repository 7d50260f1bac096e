"""The steps of a refit, called singly."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sb3_contrib import TQC, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from pfa_gym import PFAObservationWrapper
from pfa_gym.wrappers.sb3 import Recorder, VecPFA, carry_over, feature_model_of
from pfa_gym.wrappers.sb3.refitting import recorder as recording
from tests.wrappers.learning import agent_on, env_for, fitted, keyed
from tests.wrappers.toys import Goal, Spring, model_of

ALGORITHMS = [PPO, A2C, MaskablePPO, SAC, TD3, DQN, TQC]
FORKED = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
make = env_for(PPO)


def wrapped():
    return PFAObservationWrapper(make(), feature_model=model_of())


STACKS = {
    "raw": lambda: make_vec_env(make, 2),
    "raw, in subprocesses": lambda: VecNormalize(make_vec_env(make, 2, **FORKED)),
    "vector": lambda: VecNormalize(VecPFA(make_vec_env(make, 2), feature_model=model_of())),
    "single": wrapped,
    "in subprocesses": lambda: VecNormalize(make_vec_env(wrapped, 2, **FORKED)),
}


@torch.no_grad()
def judgements(agent):
    """Return what every network makes of the observations that the agent is about to act on."""
    policy = agent.policy
    seen = policy.obs_to_tensor(agent._last_obs)[0]
    if hasattr(policy, "predict_values"):
        actions = torch.ones((agent.n_envs, *agent.action_space.shape))
        return list(policy.evaluate_actions(seen, actions)[:2])
    if isinstance(agent, DQN):
        return [agent.q_net(seen), agent.q_net_target(seen)]
    actions = policy(seen, deterministic=True)
    values = [critic(seen, actions) for critic in (agent.critic, agent.critic_target)]
    values = [torch.cat(each) if isinstance(each, tuple) else each for each in values]
    return [actions, *values, *([agent.actor_target(seen)] if isinstance(agent, TD3) else [])]


def moments(agent):
    owner = getattr(agent.policy, "critic", agent.policy)
    return list(owner.optimizer.state.values())[-1]


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_on_features_that_hold_its_input_the_agent_stays_the_same(algorithm, normalised):
    env = make_vec_env(env_for(algorithm), 2)
    agent = agent_on(VecNormalize(env) if normalised else env, algorithm)
    with Recorder(agent) as recorder:
        before, state = judgements(agent.learn(400)), moments(agent)
        refit = carry_over(
            recorder, model := fitted(recorder, n_features=6, filter=False), force=True
        )
    assert refit.taken
    assert refit.lost < 1e-3
    assert feature_model_of(agent.get_env()) is model
    for ours, theirs in zip(judgements(agent), before, strict=True):
        assert_allclose(ours, theirs, atol=0.02)
    assert all(torch.equal(state[key], value) for key, value in moments(agent).items())
    weights = agent.policy.parameters_to_vector()
    assert (
        agent.learn(100, reset_num_timesteps=False).policy.parameters_to_vector() != weights
    ).any()


def replayed(model, agent, column=0, make=make):
    """Play a buffer's actions on a twin env, and return what it shows before and after each."""
    env, buffer = PFAObservationWrapper(make(), feature_model=model), agent.replay_buffer
    seen, pairs = env.reset(seed=column)[0], []
    for action in buffer.actions[: buffer.pos, column]:
        after, _, terminated, truncated, _ = env.step(action)
        pairs.append((seen, after))
        seen = env.reset()[0] if terminated or truncated else after
    return zip(*pairs, strict=True)


@pytest.mark.parametrize("stack", STACKS)
def test_the_buffer_is_as_if_the_new_features_had_been_there_all_along(stack):
    agent = agent_on(STACKS[stack](), SAC)
    with Recorder(agent) as recorder:
        for n_features in (3, 4):
            agent.learn(300, reset_num_timesteps=False)
            carry_over(recorder, model := fitted(recorder, n_features=n_features), force=True)
    buffer = agent.learn(100, reset_num_timesteps=False).replay_buffer
    column = agent.n_envs - 1
    before, after = replayed(model, agent, column)
    assert len(before) * agent.n_envs == 700
    assert_allclose(buffer.observations[: buffer.pos, column], before, atol=2e-3)
    assert_allclose(buffer.next_observations[: buffer.pos, column], after, atol=2e-3)
    agent.get_env().close()


@pytest.mark.parametrize("stack", ["raw", "single"])
def test_a_full_buffer_that_stores_each_observation_once(stack):
    def train(**keywords):
        agent = agent_on(STACKS[stack](), SAC, learning_starts=1000, **keywords)
        with Recorder(agent) as recorder:
            agent.learn(500)
            carry_over(recorder, model_of(n_features=3), force=True)
        return agent.replay_buffer

    lean = {
        "optimize_memory_usage": True,
        "replay_buffer_kwargs": {"handle_timeout_termination": 0},
    }
    whole, small = train(), train(buffer_size=300, **lean)
    rows = np.arange(whole.pos - 100, whole.pos)
    ours = small.observations[rows % small.buffer_size]
    assert_allclose(ours, whole.observations[rows], atol=2e-3)


def test_steps_from_before_the_recording_are_estimated():
    agent = agent_on(wrapped(), SAC).learn(200)
    with Recorder(agent) as recorder:
        agent.learn(400, reset_num_timesteps=False)
        carry_over(recorder, model := fitted(recorder, n_features=2), force=True)
    wanted = np.array(next(replayed(model, agent)))[:, :2]
    errors = agent.replay_buffer.observations[:600, 0, :2] - wanted
    assert errors[:200].std() < 0.3 * wanted.std()
    assert np.abs(errors[260:]).max() < 2e-3


@pytest.mark.parametrize("wrap", [False, True])
def test_her_keeps_its_goals_and_its_episodes(wrap):
    env = make_vec_env(Goal)
    env = VecNormalize(
        VecPFA(env, feature_model=model_of(Goal, filter=False, predictions=())) if wrap else env
    )
    agent = agent_on(env, SAC, "MultiInputPolicy", replay_buffer_class=HerReplayBuffer)
    with Recorder(agent) as recorder:
        before = judgements(agent.learn(400))
        refit = carry_over(
            recorder, model := fitted(recorder, n_features=6, filter=False), force=True
        )
    assert refit.lost < 0.01
    assert_allclose(judgements(agent)[1], before[1], atol=0.05)
    buffer = agent.learn(100, reset_num_timesteps=False).replay_buffer
    wanted = next(replayed(model, agent, make=Goal))
    for key, stored in buffer.observations.items():
        assert_allclose(stored[:500, 0], [each[key] for each in wanted], atol=2e-3)
    assert (buffer.sample(64).rewards == 0).any()


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO, SAC])
def test_a_dict_becomes_one_vector(algorithm):
    env = VecNormalize(make_vec_env(keyed(env_for(algorithm))), norm_obs_keys=["a"])
    agent = agent_on(env, algorithm, "MultiInputPolicy")
    with Recorder(agent) as recorder:
        before = judgements(agent.learn(400))
        carry_over(recorder, fitted(recorder, n_features=7, filter=False), force=True)
    assert_allclose(judgements(agent)[0], before[0], atol=0.02)
    assert agent.learn(100, reset_num_timesteps=False)._last_obs.shape == (1, 14)


def test_state_dependent_noise_is_carried_over():
    for algorithm in (PPO, SAC):
        agent = agent_on(make_vec_env(make, 2), algorithm, use_sde=True)
        with Recorder(agent) as recorder:
            before = judgements(agent.learn(400))
            carry_over(recorder, fitted(recorder, n_features=6, filter=False), force=True)
        assert_allclose(judgements(agent)[1], before[1], atol=0.05, rtol=0.02)
        agent.learn(100, reset_num_timesteps=False)


def test_a_fit_that_loses_what_the_agent_uses_is_not_taken():
    agent = agent_on(make(), PPO).learn(50)
    with torch.no_grad():
        agent.policy.action_net.weight *= 300
    with Recorder(agent) as recorder:
        policy = agent.learn(600).policy
        refit = carry_over(recorder, fitted(recorder, n_features=1, predictions=()))
    assert not refit.taken
    assert "would lose" in refit.reason
    assert agent.policy is policy
    assert feature_model_of(agent.get_env()) is None


@pytest.mark.parametrize(("kind", "taken"), [("white", True), ("drifting", False)])
def test_a_lasting_sensor_that_a_skilled_agent_steers_by_stays(kind, taken):
    def sensor(x):
        level[0] = memory * level[0] + (1 - memory**2) ** 0.5 * rng.normal()
        return np.float32([*x[:5], level[0]])

    level, memory, rng = [0.0], 0.9 * (kind == "drifting"), np.random.default_rng(0)
    env = gym.wrappers.TransformObservation(Spring(gain=0.0), sensor, None)
    agent = agent_on(env, learning_rate=0.0, policy_kwargs={"net_arch": []}).learn(50)
    with torch.no_grad():
        agent.policy.action_net.weight[:, 5] = 0.3
    with Recorder(agent) as recorder:
        agent.learn(2000)
        refit = carry_over(recorder, fitted(recorder, n_features=2, predictions=()))
    assert refit.lost > 0.05
    assert refit.taken == taken


def test_features_that_an_agent_drives_far_out_of_range_are_replaced():
    env = PFAObservationWrapper(Spring(gain=40.0), feature_model=model_of(predictions=()))
    with Recorder(agent := agent_on(env)) as recorder:
        agent.learn(1000)
        refit = carry_over(recorder, fitted(recorder, n_features=2, predictions=()))
    assert refit.taken
    assert "outside their range" in refit.reason


def test_a_fit_that_gains_nothing_is_not_taken():
    agent = agent_on(wrapped(), PPO)
    with Recorder(agent) as recorder:
        agent.learn(1000)
        refit = carry_over(recorder, fitted(recorder, n_features=2))
    assert (refit.taken, refit.reason) == (False, "the fit gains nothing")


@pytest.mark.parametrize("stack", ["raw", "single"])
def test_the_recording_holds_the_raw_steps(stack):
    agent = agent_on(STACKS[stack](), SAC)
    with Recorder(agent) as recorder:
        agent.learn(200)
        episodes = recorder.episodes()
    assert episodes.n_steps == 200
    env = Spring()
    for number, rollout in enumerate(episodes.rollouts[:2]):
        assert_array_equal(rollout.observations[0], env.reset(seed=None if number else 0)[0])
        for step, action in enumerate(rollout.actions):
            seen, reward, terminated, truncated, _ = env.step(action.astype(np.float32))
            assert_array_equal(rollout.observations[step + 1], seen)
            assert rollout.rewards[step] == pytest.approx(reward)
        assert (terminated, truncated) == (rollout.terminated, not rollout.terminated)
    with pytest.raises(ValueError, match="closed"):
        recorder.episodes()


@pytest.mark.parametrize("length", [7, 10**6])
def test_memory_is_bounded_and_the_first_and_latest_steps_stay(length, monkeypatch):
    class Clock(Spring):
        def step(self, action):
            self.total_steps += 1
            return self.sense(), 0.0, False, False, {}

        def sense(self):
            return np.full(6, self.total_steps, np.float32)

    monkeypatch.setattr(recording, "MEMORY_LIMIT", 400 * 6 * 4)
    agent = agent_on(make_vec_env(partial(gym.wrappers.TimeLimit, Clock(), length)))
    with Recorder(agent) as recorder:
        agent.get_env().reset()
        for _ in range(3000):
            agent.get_env().step(np.zeros((1, 2)))
        times = np.concatenate([each[1:, 0] for each in recorder.episodes().observations])
        (track,) = recorder.tracks()
    assert sum(map(len, [*track.first, *track.latest()])) <= 900
    assert len(times) == 300
    assert {*range(1, 90), *range(2801, 3001)} <= set(times)
