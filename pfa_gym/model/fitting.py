"""The chain of steps from rollouts to stages and a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from pfa_gym.analysis.stages import Clip, Stage
from pfa_gym.data.layout import OUTPUT_LIMIT
from pfa_gym.data.rollouts import Rollout
from pfa_gym.dynamics.forecast import Forecast
from pfa_gym.dynamics.forecasting import fit_forecast
from pfa_gym.model.budget import check_size
from pfa_gym.model.settings import FitSettings
from pfa_gym.model.summary import describe_rollouts
from pfa_gym.selection.features import select_features


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit_features` found. The summary holds only JSON values."""

    stages: tuple[Stage, ...]
    forecast: Forecast
    summary: dict[str, Any]


def fit_features(rollouts: Sequence[Rollout], settings: FitSettings, seed: int = 0) -> Fit:
    """Fit features and their forecast.

    BLAS runs on one thread, so that equal rollouts give equal bits whatever the thread count.
    """
    rollouts = [rollout for rollout in rollouts if len(rollout)]
    width = rollouts[0].observations.shape[1] if rollouts else 0
    check_size(width, sum(map(len, rollouts)), settings)
    with threadpool_limits(1):
        chosen = select_features(rollouts, settings, seed)
        forecast, predictor = fit_forecast(chosen.features, settings)

    summary = {
        "method": settings.method,
        **describe_rollouts(rollouts),
        "n_inputs": width,
        "n_features": chosen.features[0].observations.shape[1],
        **predictor,
        **chosen.summary,
    }
    return Fit((*chosen.stages, Clip(OUTPUT_LIMIT)), forecast, summary)
