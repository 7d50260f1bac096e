"""Refusing a run that cannot succeed, before any step is spent on it."""

from gymnasium.spaces import Box, flatdim

from pfa_agents.extras import require
from pfa_agents.training.experiments import Run
from pfa_agents.training.representations import FITTED, exploration_steps, spaces_of

WIDEST_FOR_SKLEARN_SFA = 4096


def check_run(run: Run) -> None:
    """Raise an error if a package is missing, the env cannot be built or the settings clash."""
    require("stable_baselines3", "Training an agent")
    experiment, (observations, actions) = run.experiment, spaces_of(run.task)
    if run.representation == "sklearn-sfa":
        require("sksfa", "The sklearn-sfa representation")
        if (width := flatdim(observations)) > WIDEST_FOR_SKLEARN_SFA:
            raise ValueError(
                f"The sklearn-sfa representation takes up to {WIDEST_FOR_SKLEARN_SFA:,} inputs, "
                f"and {run.task.name} has {width:,}. Leave it out, or use sfa."
            )
    if experiment.algorithm == "sac" and not isinstance(actions, Box):
        raise ValueError(
            f"SAC needs continuous actions, and {run.task.name} has {actions}. Use PPO."
        )
    explored = 0
    if run.representation in FITTED:
        explored = exploration_steps(run.task, experiment.exploration_steps, experiment.fit_kwargs)
    experiment.training_steps(experiment.steps, explored)
