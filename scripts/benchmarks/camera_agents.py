"""The SAC rows of ``cameras.py``. Exploration counts in steps and in time."""

import time
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from camera_envs import CAMERAS, Camera, CarRacing
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from pfa_agents.training import baselines
from pfa_gym import PFAObservationWrapper, SFAObservationWrapper, explore
from pfa_gym.data.layout import Layout
from pfa_gym.model.planning import default_steps
from pfa_gym.wrappers.sb3 import evaluation_env, learn

EPISODES = 20
EVALUATION_SEED = 1_000_000
COMPONENTS = 16
Env = gym.Env[Any, Any]
Trained = tuple[SAC, Callable[[Camera], VecEnv]]
"""An agent, and what gives a new env the agent's input."""


def train(name: str, inputs: str, seed: int, steps: int, seconds: float = inf) -> dict[str, Any]:
    """Train for so many simulator steps, then play unseen episodes without noise.

    ``seconds`` limits the CPU time of the input ``"cnn"``.
    """
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    started, env = time.process_time(), CAMERAS[name]()
    steps //= env.repeat
    if inputs in ("pfa", "sfa"):
        agent, observed = _on_features(env, inputs, seed, steps)
    elif inputs == "cnn":
        agent, observed = _on_pixels(env, seed, steps, started + seconds)
    else:
        agent, observed = _on_vectors(env, inputs, seed, steps)
    spent = time.process_time() - started

    judged = observed(CarRacing(patience=inf) if name == "car" else CAMERAS[name]())
    judged.seed(EVALUATION_SEED)
    returns = evaluate_policy(agent, judged, EPISODES, return_episode_rewards=True, warn=False)[0]
    return {
        "return": float(np.mean(returns)),
        "seconds": spent,
        "agent steps": agent.num_timesteps,
        "curve": [round(episode["r"]) for episode in agent.ep_info_buffer or ()],
        "refits": getattr(agent, "refits", []),
    }


def _sac(policy: str, env: Env | VecEnv, seed: int, steps: int, rate: float = 1e-3) -> SAC:
    return SAC(
        policy,
        env,
        rate,
        buffer_size=steps,
        batch_size=128,
        gamma=0.98,
        n_steps=3,
        train_freq=8,
        gradient_steps=8,
        policy_kwargs={"net_arch": [128, 128], "optimizer_kwargs": {"fused": True}},
        stats_window_size=steps,
        seed=seed,
    )


def _on_features(env: Camera, method: str, seed: int, steps: int) -> Trained:
    wrapper = PFAObservationWrapper if method == "pfa" else SFAObservationWrapper
    wrapped = wrapper(env, seed=seed, progress=False)
    agent = _sac("MlpPolicy", wrapped, seed, steps)
    learn(agent, steps - wrapped.feature_model.summary["steps"])
    assert agent.env is not None
    return agent, partial(evaluation_env, agent.env)


def _on_vectors(env: Camera, inputs: str, seed: int, steps: int) -> Trained:
    """The true state, or stacked principal components. Their exploration is not counted."""
    if inputs == "pca-stack":
        layout = Layout(env.observation_space)
        episodes = explore(env, default_steps(layout), seed=seed, progress=False)
        projection = baselines.pca(episodes.observations, COMPONENTS, seed)

    def observed(camera: Camera) -> VecNormalize:
        if inputs == "pca-stack":
            wrapped = baselines.frame_stack(baselines.projected(camera, projection, layout.sensed))
        else:
            camera.reset(seed=seed)
            space = gym.spaces.Box(-np.inf, np.inf, camera.state().shape, np.float64)
            wrapped = gym.wrappers.TransformObservation(camera, lambda _: camera.state(), space)
        return VecNormalize(DummyVecEnv([lambda: Monitor(wrapped)]), norm_reward=False)

    def frozen(camera: Camera) -> VecEnv:
        judged = observed(camera)
        judged.obs_rms, judged.training = trained.obs_rms, False
        return judged

    trained = observed(env)
    return _sac("MlpPolicy", trained, seed, steps).learn(steps), frozen


def _on_pixels(env: Camera, seed: int, steps: int, deadline: float) -> Trained:
    def observed(camera: Camera) -> VecEnv:
        stacked = baselines.channels_first(gym.wrappers.FrameStackObservation(camera, 3))
        return DummyVecEnv([lambda: Monitor(stacked)])

    agent = _sac("CnnPolicy", observed(env), seed, steps, rate=3e-4)
    return agent.learn(steps, lambda *_: time.process_time() < deadline), observed
