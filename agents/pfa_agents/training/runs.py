"""Training one Stable-Baselines3 agent on one representation."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, flatdim
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from threadpoolctl import threadpool_limits

from pfa_agents.text import slug
from pfa_agents.training.checks import check_experiment
from pfa_agents.training.evaluation import Evaluation, evaluate, evaluate_random
from pfa_agents.training.experiments import (
    EXTRA_TRAINING_SEED,
    N_ENVS,
    TRAINING_SEED,
    Experiment,
    Run,
)
from pfa_agents.training.networks import ImageNetwork
from pfa_agents.training.representations import REFITTED, Inputs, prepare
from pfa_agents.training.results import WINDOW, Result
from pfa_agents.training.vec_envs import make_vec_env
from pfa_gym import FeatureModel
from pfa_gym.exploration import progress_bar
from pfa_gym.wrappers.sb3 import feature_model_of, learn

Agent = PPO | SAC | DQN
ALGORITHMS: dict[str, type[Agent]] = {"ppo": PPO, "sac": SAC, "dqn": DQN}


@dataclass(frozen=True, eq=False)
class Trained:
    """An agent, the env stack that it was trained on, its features' model if any, and figures."""

    agent: Agent
    env: VecNormalize
    feature_model: FeatureModel | None
    evaluation: Evaluation
    result: Result


def train(
    experiment: Experiment, representation: str = "pfa", seed: int = 0, *, progress: bool = True
) -> Trained:
    """Do one run of an experiment in this process, at its first learning rate, storing nothing.

    Examples
    --------
    >>> from pfa_agents import Experiment, Task
    >>> experiment = Experiment(Task("CartPole-v1"), steps=4096, exploration_steps=2000)
    >>> result = train(experiment, "pfa", progress=False).result
    >>> result.exploration_steps, result.total_steps
    (2000, 4048)
    """
    run = Run(experiment, representation, seed)
    check_experiment(experiment, [representation])
    return train_run(run, prepare(run, progress), progress)


def train_run(run: Run, inputs: Inputs, progress: bool) -> Trained:
    """Train on `inputs` for what exploration left of the step budget, and evaluate."""
    started = time.process_time()
    experiment = run.experiment
    steps = experiment.training_steps(experiment.steps, inputs.exploration_steps)
    envs = make_vec_env(run.task, inputs, N_ENVS)
    space = envs.observation_space
    network_scales = run.representation == "cnn" and isinstance(space, Box) and space.is_bounded()
    env = VecNormalize(envs, norm_obs=not network_scales, gamma=run.agent_settings["gamma"])
    episodes, name = experiment.evaluation_episodes, slug(str(run))
    bar = progress_bar(progress, desc=str(run), total=steps, unit="step")
    with _low_overhead_torch(), bar:
        agent = _make_agent(run, env)
        log = _EpisodeLog(inputs.exploration_steps, bar)
        model = inputs.feature_model
        if method := REFITTED.get(run.representation):
            fitting = {**experiment.fit_kwargs, "seed": run.seed}
            learn(
                agent,
                steps,
                log,
                method=method,
                fit_kwargs=fitting,
                progress=False,
                tb_log_name=name,
            )
            model = feature_model_of(env)  # its stack has changed in place
        else:
            agent.learn(steps, log, tb_log_name=name)

        env.training = False
        evaluation = evaluate(
            lambda rows: agent.predict(rows, deterministic=True)[0], env, episodes, run.seed
        )
        if run.mark is not None and not log.has_reached(run.mark):
            env.training, log.stop_at = True, run.mark
            bar.total = experiment.training_steps(experiment.raw_limit, inputs.exploration_steps)
            env.seed(EXTRA_TRAINING_SEED + run.seed * N_ENVS)
            agent.set_env(env, force_reset=True)
            agent.learn(bar.total - steps, log, tb_log_name=name, reset_num_timesteps=False)
            env.training = False

    if not np.isfinite([*evaluation.returns, *log.returns]).all():
        raise ValueError("An episode's return is NaN or infinite. Check the env's rewards.")
    random = None if run.is_tuning else evaluate_random(env, episodes, run.seed)
    result = Result(
        final_return=float(evaluation.returns.mean()),
        success_rate=float(evaluation.successes.mean()) if evaluation.successes.size else None,
        random_return=float(random.returns.mean()) if random else None,
        n_features=model.n_features
        if model
        else inputs.n_features or flatdim(env.observation_space),
        exploration_steps=inputs.exploration_steps,
        total_steps=inputs.exploration_steps + agent.num_timesteps,
        episode_ends=log.ends,
        episode_returns=log.returns,
        fingerprint=model.fingerprint if model else inputs.fingerprint,
        seconds=round(time.process_time() - started, 1),
        learning_rate=rate if isinstance(rate := agent.learning_rate, float) else None,
    )
    return Trained(agent, env, model, evaluation, result)


def _make_agent(run: Run, env: VecEnv) -> Agent:
    algorithm = ALGORITHMS[run.experiment.algorithm]
    settings = {"device": "cpu", **copy.deepcopy(run.agent_settings)}
    # Naming any keyword of the optimiser drops the epsilon that PPO would give it.
    network: dict[str, Any] = {
        "optimizer_kwargs": {"fused": True, "eps": 1e-5 if algorithm is PPO else 1e-8}
    }
    if run.representation == "cnn":
        network |= {"features_extractor_class": ImageNetwork, "normalize_images": False}
    settings["policy_kwargs"] = {**network, **settings.get("policy_kwargs", {})}
    policy = "MultiInputPolicy" if isinstance(env.observation_space, Dict) else "MlpPolicy"
    agent = algorithm(policy, env, seed=TRAINING_SEED + run.seed * N_ENVS, **settings)
    if not (agent.tensorboard_log or agent.verbose):
        agent.set_logger(Logger(None, []))  # the default one leaves a folder behind for each run
    return agent


@contextmanager
def _low_overhead_torch() -> Iterator[None]:
    """Use one thread and skip argument checks: small networks spend their time on overhead."""
    distribution = torch.distributions.Distribution
    threads, validate = torch.get_num_threads(), distribution._validate_args
    torch.set_num_threads(1)
    distribution.set_default_validate_args(False)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
        distribution.set_default_validate_args(validate)


class _EpisodeLog(BaseCallback):
    """Records training episodes, and ends training once their curve reaches `stop_at`."""

    def __init__(self, steps_before: int, bar: Any) -> None:
        super().__init__()
        self.ends: list[int] = []
        self.returns: list[float] = []
        self.stop_at: float | None = None
        self._steps_before, self._bar = steps_before, bar
        self._best = -np.inf

    def has_reached(self, mark: float) -> bool:
        return self._best >= mark

    def _on_step(self) -> bool:
        self._bar.update(N_ENVS)
        for info in self.locals["infos"]:
            if "episode" in info:
                self.ends.append(self._steps_before + self.num_timesteps)
                self.returns.append(float(f"{info['episode']['r']:.6g}"))
                if len(self.returns) >= WINDOW:
                    self._best = max(self._best, sum(self.returns[-WINDOW:]) / WINDOW)
        return self.stop_at is None or not self.has_reached(self.stop_at)
