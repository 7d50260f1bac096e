"""The PPO rows of ``images.py``, and their picture. Exploration counts in steps and in time."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from pixel_pendulum import ENV_ID
from sklearn.decomposition import PCA

from pfa_agents.training import baselines
from pfa_agents.training.experiments import N_ENVS, Experiment, Run
from pfa_agents.training.representations import Inputs
from pfa_agents.training.results import WINDOW, Result
from pfa_agents.training.tasks import Task
from pfa_gym import Episodes, PFAObservationWrapper, explore
from pfa_gym.analysis.stages import Linear

MARK = -250.0
LABELS = {"state": "True state", "pfa": "PFA", "pca": "PCA, 4 frames", "cnn": "CnnPolicy, 2 frames"}


def _experiment(env_id: str) -> Experiment:
    return Experiment(Task(env_id), 100_000, agent_kwargs={"gamma": 0.9}, evaluation_episodes=96)


def principal_components(episodes: Episodes, n: int) -> Linear:
    rows = np.concatenate(episodes.observations, dtype=np.float32)
    fitted = PCA(n, svd_solver="randomized", random_state=0, copy=False).fit(rows)
    return Linear(fitted.mean_, fitted.components_.T)


def _on_features(name: str, seed: int) -> Result:
    from pfa_agents.training.runs import train_run

    env, inputs = gym.make(ENV_ID), Inputs()
    if name == "pfa":
        model = PFAObservationWrapper(env, seed=seed, progress=False).feature_model
        inputs = Inputs(feature_model=model, exploration_steps=model.summary["steps"])
    elif name == "pca":
        episodes = explore(env, 10_000, seed=seed, progress=False)
        pca = principal_components(episodes, 8)
        project = partial(baselines.projected, projection=pca, sensed=np.arange(len(pca.mean)))
        inputs = Inputs(lambda env: baselines.frame_stack(project(env)), exploration_steps=10_000)
    experiment = _experiment("Pendulum-v1" if name == "state" else ENV_ID)
    return train_run(Run(experiment, name, seed), inputs, progress=False).result


def _on_pixels(seed: int) -> Result:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common import vec_env

    from pfa_agents.training.evaluation import evaluate
    from pfa_agents.training.vec_envs import make_vec_env

    torch.set_num_threads(1)
    experiment = _experiment(ENV_ID)
    settings: dict[str, Any] = experiment.agent_settings | {"n_epochs": 4, "learning_rate": 3e-4}
    stacked = vec_env.VecFrameStack(
        vec_env.VecTransposeImage(make_vec_env(experiment.task, Inputs(), N_ENVS)), 2
    )
    env = vec_env.VecNormalize(stacked, norm_obs=False, gamma=settings["gamma"])
    agent = PPO("CnnPolicy", env, seed=seed, stats_window_size=experiment.steps, **settings)
    rollout = N_ENVS * settings["n_steps"]
    log: Sequence[dict[str, Any]] = (
        agent.learn(experiment.steps // rollout * rollout).ep_info_buffer or []
    )
    evaluation = evaluate(
        lambda rows: agent.predict(rows, deterministic=True)[0],
        env,
        experiment.evaluation_episodes,
        seed,
    )
    return Result(
        final_return=float(evaluation.returns.mean()),
        success_rate=None,
        random_return=None,
        n_features=gym.spaces.flatdim(env.observation_space),
        exploration_steps=0,
        total_steps=agent.num_timesteps,
        episode_ends=[(i // N_ENVS + 1) * N_ENVS * int(each["l"]) for i, each in enumerate(log)],
        episode_returns=[float(each["r"]) for each in log],
        fingerprint="",
        seconds=0.0,
    )


def _row(train: Callable[[int], Result], n_seeds: int) -> dict[str, Any]:
    started = time.process_time()
    results = [train(seed) for seed in range(n_seeds)]
    curve = np.mean([result.curve() for result in results], axis=0)
    return {
        "returns": [round(result.final_return) for result in results],
        f"steps to {MARK:.0f}": [result.steps_to(MARK) for result in results],
        "seconds a run": round((time.process_time() - started) / n_seeds),
        "curve": [results[0].episode_ends[WINDOW - 1 :], curve[WINDOW - 1 :].tolist()],
    }


PPO_ROWS: dict[str, Callable[[], dict[str, Any]]] = {
    "state": partial(_row, partial(_on_features, "state"), 5),
    "pfa": partial(_row, partial(_on_features, "pfa"), 5),
    "pca": partial(_row, partial(_on_features, "pca"), 1),
    "cnn": partial(_row, _on_pixels, 1),
}


def plot(rows: dict[str, dict[str, Any]], path: Path) -> None:
    """Draw a few frames above the rows' learning curves."""
    from matplotlib.figure import Figure

    figure = Figure((7.5, 5), dpi=110, layout="constrained")
    strip, axes = figure.subplots(2, height_ratios=[1, 3])
    seen = explore(gym.make(ENV_ID), 14, seed=3, progress=False).observations[0][::2]
    strip.imshow(np.hstack([*seen.reshape(len(seen), 64, 64, 3)]))
    strip.set(title="Every second frame of an episode", xticks=[], yticks=[])
    for name, figures in rows.items():
        steps, returns = figures["curve"]
        axes.plot(np.array(steps) / 1000, returns, label=LABELS[name])
    axes.axhline(MARK, color="grey", linestyle=":")
    axes.set(xlabel="Thousands of env steps, exploration included", xlim=(0, 100))
    axes.set(ylabel=f"Return of the last {WINDOW} training episodes")
    figure.legend(loc="outside lower center", ncols=len(rows), frameon=False)
    figure.savefig(path)
