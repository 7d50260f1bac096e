"""The chain of steps from rollouts to stages and a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.forecast import Forecast
from pfa_gym.analysis.solvers import differences, prediction_errors, smallest_first, sphering
from pfa_gym.analysis.stages import Clip, Stage
from pfa_gym.fitting.forecasting import fit_forecast
from pfa_gym.fitting.rollouts import Rollout, hold_out, mapped, moments_of
from pfa_gym.fitting.settings import OUTPUT_LIMIT, FitSettings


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
    with threadpool_limits(1):
        train, test = (moments_of(part, 2 + settings.horizon) for part in hold_out(rollouts))
        sphere = sphering(train)
        white = train.project(sphere.matrix, sphere.mean)
        pfa = settings.method == "pfa"
        objective = prediction_errors(white, 2, settings.horizon) if pfa else differences(white)
        _, linear = smallest_first(objective, sphere, train.covariance)
        train, test = (part.project(linear.matrix, linear.mean) for part in (train, test))
        errors = np.diag(Autoregression.fit(train, 2).residual_covariances(test)[0])
        kept = int(np.sum(errors < 0.9 * np.diag(test.covariance)))
        linear = linear.first(kept if settings.n_features == "auto" else settings.n_features)
        forecast, _ = fit_forecast(mapped(rollouts, linear), settings)
    return Fit((linear, Clip(OUTPUT_LIMIT)), forecast, {"steps": sum(map(len, rollouts))})
