"""Under onnxruntime a graph gives what the wrapper, or the agent on it, gives."""

import subprocess
import sys
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from pfa_agents.cli.main import main
from pfa_gym import Episodes, FeatureModel, PFAObservationWrapper, explore
from pfa_gym.analysis.stages import STAGE_KINDS, Stage
from pfa_gym.model.export.stages import translate
from pfa_gym.wrappers.sb3 import VecPFA, save_agent
from pfa_gym.wrappers.sb3.export import agent_to_onnx
from tests.images.spot import Spot
from tests.stored.replay import EPISODE_STEPS, FILES
from tests.stored.test_stored import NAMES, recorded
from tests.wrappers.toys import Goal, Spring, model_of, play, random_actions

TOLERANCE = {"rtol": 0, "atol": 1e-4}
DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


class Deployed:
    """Runs a graph as its user would."""

    def __init__(self, path, model):
        self.session, self.spaces = (
            InferenceSession(path),
            (model.observation_space, model.action_space),
        )
        self.inputs = self.session.get_inputs()

    def __call__(self, observation, action, first):
        if first:
            self.state = np.zeros((1, self.inputs[2].shape[1]))
        feed = {"state": self.state}
        for entry, space, value in zip(
            self.inputs, self.spaces, (observation, action), strict=False
        ):
            value = spaces.flatten(space, value) if space.shape is None else value
            feed[entry.name] = np.array([value], space.dtype or DTYPES[entry.type])
        output, self.state = self.session.run(["output", "next_state"], feed)
        return output[0]


def assert_matches_wrapper(model, env, tmp_path, steps=150):
    model.to_onnx(tmp_path / "model.onnx")
    deployed, seen = Deployed(tmp_path / "model.onnx", model), []
    noting = gym.wrappers.TransformObservation(env, lambda x: seen.append(x) or x, None)
    wrapped, ended = PFAObservationWrapper(noting, feature_model=model), True
    wrapped.reset(seed=5)
    for action in random_actions(env.action_space, steps):
        action = 1.5 * action if isinstance(env.action_space, spaces.Box) else action
        first = ended
        output, _, *ends, _ = (wrapped.reset()[0], 0, False, {}) if first else wrapped.step(action)
        ended = any(ends)
        assert_allclose(deployed(seen[-1], action, first), output, **TOLERANCE)


@pytest.mark.parametrize("name", [name for name in NAMES if name.endswith(".pfa")])
def test_a_stored_model_gives_its_recorded_outputs(name, tmp_path):
    model, given = FeatureModel.load(FILES / name), recorded(name, "in")
    model.to_onnx(tmp_path / "model.onnx")
    deployed, actions = Deployed(tmp_path / "model.onnx", model), iter(given["actions"])
    action, goals = given["actions"][0], 4 * bool(model.layout.goals)
    for step, expected in enumerate(recorded(name, "out")["outputs"]):
        first = step % (EPISODE_STEPS + 1) == 0
        action = action if first else next(actions)
        values = map(spaces.unflatten, deployed.spaces, (given["observations"][step], action))
        assert_allclose(deployed(*values, first), expected[goals:], **TOLERANCE)


def pendulum():
    return gym.make("Pendulum-v1")


@cache
def noisy_model(make, noise, rate, **keywords):
    return FeatureModel.fit(explore(Unreliable(make(), noise, rate), 3000), **keywords)


class Unreliable(gym.ObservationWrapper):
    """Adds noise, and now and then repeats a reading, or loses one to a glitch."""

    def __init__(self, env, noise=0.3, rate=0.003):
        super().__init__(env)
        self.noise, self.rate, self.last = noise, rate, None

    def observation(self, observation):
        chance = self.np_random.random()
        if self.last is None or chance > 5 * self.rate:
            self.last = observation + self.noise * self.np_random.normal(size=observation.shape)
        spike = -9999 * (chance > 1 - self.rate) + 6 * (0.5 < chance < 0.5 + self.rate / 9)
        return np.float32(self.last + spike * np.eye(len(observation))[0])


def angle_and_speed():
    space = spaces.Box(-np.inf, np.inf, (2,))
    env = gym.make("Pendulum-v1")
    return gym.wrappers.TransformObservation(
        env, lambda x: np.r_[np.arctan2(x[1], x[0]), x[2]], space
    )


def filtered(model):
    return model.dynamics.filters and model.dynamics.noise_scale.any()


@pytest.mark.parametrize(
    ("task", "keywords", "holds"),
    [
        ((pendulum, 0.3, 0.003), {}, lambda model: filtered(model) and model.dynamics.degree > 1),
        ((angle_and_speed, 0.1, 0), {}, lambda model: len(model.dynamics.jumps)),
        ((Spring, 0.3, 0), {"filter": False, "passthrough": 2}, lambda model: model.dynamics),
        ((Spring, 0.3, 0), {"predictions": (), "use_actions": False}, filtered),
        ((Spring, 0.3, 0), {"predictions": (), "filter": False}, lambda model: not model.dynamics),
    ],
)
def test_a_new_fit_matches_its_wrapper_through_glitches(task, keywords, holds, tmp_path):
    model = noisy_model(*task, **keywords)
    assert holds(model)
    assert_matches_wrapper(model, Unreliable(task[0](), task[1], 0.05), tmp_path, 400)


@pytest.mark.parametrize(
    "make",
    [
        partial(gym.make, "FrozenLake-v1"),
        partial(gym.make, "Blackjack-v1"),
        partial(Spring, spaces.MultiDiscrete([2, 3], start=[1, -1])),
        Spot,
    ],
)
def test_other_spaces_and_cameras_match_too(make, tmp_path):
    assert_matches_wrapper(model_of(make), make(), tmp_path)


def test_every_kind_of_stage_is_known_and_a_function_is_refused(tmp_path):
    unknown = translate.dispatch(Stage)
    kinds = {kind for kind, stage in STAGE_KINDS.items() if translate.dispatch(stage) is unknown}
    assert kinds <= {"ramps"}  # a navigator's
    with pytest.raises(ValueError, match="stage of your own"):
        model_of(expansion=np.tanh).to_onnx(tmp_path / "model.onnx")


ELSEWHERE = """
import pathlib, sys
sys.modules.update(pfa_gym=None, pfa_agents=None, gymnasium=None)  # Importing one now fails.
import numpy as np, onnxruntime

for path in pathlib.Path().glob("*.onnx"):
    session, given = onnxruntime.InferenceSession(path), dict(np.load(path.with_suffix(".npz")))
    state = np.zeros((len(given["observation"]), session.get_inputs()[2].shape[1]))
    outputs = []
    for step in range(given["observation"].shape[1]):
        inputs = {name: values[:, step] for name, values in given.items()}
        output, state = session.run(None, inputs | {"state": state})
        outputs.append(output)
    np.save(path.with_suffix(".npy"), np.stack(outputs, axis=1))
"""


class Ripples(gym.Wrapper):
    """A pendulum whose reward no quadratic of its readings explains."""

    def __init__(self):
        super().__init__(pendulum())

    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, float(np.cos(3 * self.unwrapped.state[0])), *rest


def played_at_once(model, make, steps):
    """Return two envs' inputs and their wrappers' outputs over one episode, by env and step."""
    runs = []
    for seed in (5, 6):
        actions = random_actions(make().action_space, steps, seed)
        seen = play(make(), actions, seed)
        outputs = play(PFAObservationWrapper(make(), feature_model=model), actions, seed)
        runs.append((seen, [actions[0], *actions][: len(seen)], outputs))
    seen, actions, outputs = map(np.array, zip(*runs, strict=True))
    return {"observation": seen, "action": actions}, outputs


def test_all_that_a_default_fit_makes_runs_in_a_process_without_this_package(tmp_path):
    glitching, ripples = noisy_model(pendulum, 0.3, 0.003), noisy_model(Ripples, 0.01, 0)
    camera = FeatureModel.fit(explore(Spot(), 800))
    kinds = {stage.kind for model in (glitching, ripples, camera) for stage in model.stages}
    assert kinds == {"part_layer", "glitch_guard", "linear", "beside_bumps", "soft_limit"}
    assert filtered(glitching)
    cases = [
        (glitching, *played_at_once(glitching, lambda: Unreliable(pendulum(), 0.3, 0.05), 200)),
        (ripples, *played_at_once(ripples, lambda: Unreliable(Ripples(), 2.0, 0.05), 200)),
        (camera, *played_at_once(camera, Spot, 200)),
    ]
    rows = np.array([each[:6] for each in explore(Spring(), 1500).observations[:-1]], float)
    columns = dict(zip("abcdef", np.concatenate(rows).T, strict=True))
    log = Episodes.from_table(columns | {"episode": np.arange(len(rows)).repeat(6)})
    model = FeatureModel.fit(log)
    cases.append((model, {"observation": rows, "action": rows[..., :0]}, model.outputs(log)))

    for number, (model, inputs, _) in enumerate(cases):
        model.save(tmp_path / f"{number}.pfa")
        main(["export", str(tmp_path / f"{number}.pfa")])
        np.savez(tmp_path / f"{number}.npz", **inputs)
    subprocess.run([sys.executable, "-c", ELSEWHERE], cwd=tmp_path, check=True)
    for number, (*_, expected) in enumerate(cases):
        assert_allclose(np.load(tmp_path / f"{number}.npy"), expected, **TOLERANCE)


def zoo_order(venv):
    return VecFrameStack(VecNormalize(venv, clip_obs=1.5), 3)


def choices():
    return Spring(spaces.Discrete(3))


def wide_actions():
    return Spring(spaces.Box(np.float32([-3, 0]), np.float32([1, 0.01])))


def small():
    return {"policy_kwargs": {"net_arch": [8]}, "seed": 0}


@pytest.mark.parametrize(
    ("make", "algorithm", "wrap"),
    [
        (wide_actions, partial(PPO, n_steps=64), zoo_order),
        (
            wide_actions,
            partial(SAC, buffer_size=99),
            lambda venv: VecNormalize(VecFrameStack(venv, 2)),
        ),
        (choices, partial(DQN, buffer_size=99), lambda venv: venv),
        (choices, partial(PPO, n_steps=64), VecNormalize),
        (Goal, partial(PPO, n_steps=64), zoo_order),
    ],
)
def test_a_saved_agent_acts_on_raw_observations(make, algorithm, wrap, tmp_path):
    model, seen = model_of(make), []
    env = gym.wrappers.TransformObservation(make(), lambda x: seen.append(x.copy()) or x, None)
    venv = wrap(VecPFA(DummyVecEnv([lambda: env]), feature_model=model))
    agent = algorithm("MultiInputPolicy" if make is Goal else "MlpPolicy", venv, **small()).learn(
        64
    )
    main(["export", str(save_agent(agent, tmp_path / "agent"))])
    if normalizer := agent.get_vec_normalize_env():
        normalizer.training = False
    deployed, taken = Deployed(tmp_path / "agent.onnx", model), []
    observations, actions, ended = venv.reset(), [env.action_space.sample()], [True]
    for _ in range(90):
        taken.append(deployed(seen[-1], actions[0], ended[0]))
        actions = agent.predict(observations, deterministic=True)[0]
        assert_allclose(taken[-1], actions[0], **TOLERANCE)
        observations, _, ended, _ = venv.step(actions)
    assert len(np.unique(taken, axis=0)) > 1


def test_an_agent_that_stayed_on_raw_input_is_exported_too(tmp_path):
    venv = VecNormalize(DummyVecEnv([Spring]))
    agent = PPO("MlpPolicy", venv, n_steps=64, **small()).learn(64)
    main(["export", str(save_agent(agent, tmp_path / "agent"))])
    deployed = Deployed(tmp_path / "agent.onnx", venv)
    for observation in np.random.default_rng(0).normal(size=(5, 6)).astype("f"):
        expected = agent.predict(venv.normalize_obs(observation), deterministic=True)[0]
        assert_allclose(deployed(observation, expected, True), expected, rtol=1e-3)


def test_statistics_that_were_saved_apart_give_the_same_graph(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    venv = VecNormalize(VecPFA(DummyVecEnv([Spring]), feature_model=model_of()))
    agent = PPO("MlpPolicy", venv, n_steps=64, **small()).learn(64)
    agent.save("plain.zip"), venv.save("statistics.pkl"), agent_to_onnx(agent, "whole.onnx")
    with pytest.raises(SystemExit):
        main(["export", "plain.zip"])
    assert "VecNormalize" in capsys.readouterr().err
    main(["export", "plain.zip", "--vec-normalize", "statistics.pkl"])
    assert (tmp_path / "plain.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


def test_an_unknown_wrapper_between_features_and_agent_is_refused(tmp_path):
    env = PFAObservationWrapper(Spring(), feature_model=model_of())
    doubled = gym.wrappers.TransformObservation(env, lambda x: 2 * x, None)
    with pytest.raises(ValueError, match="changes the features"):
        agent_to_onnx(PPO("MlpPolicy", doubled, **small()), tmp_path / "agent.onnx")
