"""Refusing a run that cannot succeed, before any step is spent on it."""

from collections.abc import Collection
from contextlib import closing

from gymnasium.spaces import Box, Discrete, flatdim

from pfa_agents.extras import require
from pfa_agents.training.baselines import channels_first, floats
from pfa_agents.training.experiments import Experiment
from pfa_agents.training.representations import FITTED, exploration_steps

WIDEST_FOR_SKLEARN_SFA = 4096
_ACTIONS = {"sac": (Box, "continuous actions"), "dqn": (Discrete, "one discrete action")}


def check_experiment(experiment: Experiment, representations: Collection[str]) -> None:
    """Raise an error if a package is missing, the env cannot be built or the settings clash."""
    require("stable_baselines3", "Training an agent")
    if experiment.agent_settings.get("tensorboard_log"):
        require("tensorboard", "tensorboard_log")
    task = experiment.task
    with closing(task.make()) as env:
        observations, actions = env.observation_space, env.action_space
        if "cnn" in representations:
            channels_first(env)
        if "raw" in representations:
            floats(env)
        is_fitted = any(name in FITTED for name in representations)
        explored = exploration_steps(env, experiment) if is_fitted else 0
    if "sklearn-sfa" in representations:
        require("sksfa", "The sklearn-sfa representation")
        if (width := flatdim(observations)) > WIDEST_FOR_SKLEARN_SFA:
            raise ValueError(
                f"The sklearn-sfa representation takes up to {WIDEST_FOR_SKLEARN_SFA:,} inputs, "
                f"and {task.name} has {width:,}. Leave it out, or use sfa."
            )
    kind, needed = _ACTIONS.get(experiment.algorithm, (object, ""))
    if not isinstance(actions, kind):
        raise ValueError(
            f"{experiment.algorithm.upper()} needs {needed}, and {task.name} has {actions}. "
            "Use PPO."
        )
    experiment.training_steps(experiment.steps, explored)
