"""From recorded rollouts to the features that an agent needs. Arrays in, stages out."""

from pfa_gym.fitting.budget import check_size, default_exploration_steps
from pfa_gym.fitting.pipeline import Fit, fit_features
from pfa_gym.fitting.rollouts import Rollout
from pfa_gym.fitting.settings import OUTPUT_LIMIT, FitSettings, Method

__all__ = [
    "OUTPUT_LIMIT",
    "Fit",
    "FitSettings",
    "Method",
    "Rollout",
    "check_size",
    "default_exploration_steps",
    "fit_features",
]
