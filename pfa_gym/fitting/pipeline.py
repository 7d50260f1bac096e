"""The chain of steps from rollouts to stages and a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.forecast import Forecast
from pfa_gym.analysis.stages import Clip, Stage
from pfa_gym.fitting.basis import policy_basis, white_basis
from pfa_gym.fitting.budget import check_size
from pfa_gym.fitting.candidates import find_candidates
from pfa_gym.fitting.forecasting import fit_forecast
from pfa_gym.fitting.rollouts import Rollout, hold_out, mapped, moments_of
from pfa_gym.fitting.selection import Selection, by_predictability, by_relevance
from pfa_gym.fitting.settings import OUTPUT_LIMIT, FitSettings
from pfa_gym.fitting.summary import describe_rollouts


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
        train, test = hold_out(rollouts)
        depth = (2 if settings.order == "auto" else settings.order) + settings.horizon
        parts = [
            moments_of(part, depth, settings.lag, settings.use_actions) for part in (train, test)
        ]
        covariance = (parts[0] + parts[1]).covariance
        candidates = find_candidates(parts[0], parts[1], settings)
        if settings.relevance:
            selection = by_relevance(candidates, train, test, np.sqrt(np.diag(covariance)))
        else:
            selection = by_predictability(candidates, reorder=settings.n_features == "auto")
        n_features = _width(selection, settings)
        basis = policy_basis if settings.basis == "policy" else white_basis
        linear = basis(selection.directions.first(n_features), covariance)
        forecast, order = fit_forecast(mapped(rollouts, linear), settings)
    summary = {
        "method": settings.method,
        **describe_rollouts(rollouts),
        "n_inputs": width,
        "n_features": n_features,
        "order": order,
        "expansion": None,
        "judged_by_outcomes": selection.judged,
        "directions": selection.table(n_features),
    }
    return Fit((linear, Clip(OUTPUT_LIMIT)), forecast, summary)


def _width(selection: Selection, settings: FitSettings) -> int:
    if selection.n_kept == 0:
        quality = "predictable" if settings.method == "pfa" else "slow"
        raise ValueError(
            f"Nothing in the observation is {quality} on held-out episodes, so the features "
            "would be noise. Raise exploration_steps, try an exploration_policy that moves the "
            "env more, or train on the raw observation."
        )
    if settings.n_features == "auto":
        return selection.n_kept
    if settings.n_features > len(selection.roles):
        raise ValueError(
            f"n_features={settings.n_features} is more than the {len(selection.roles)} independent "
            'directions in which the observation varied. Lower it, or use n_features="auto".'
        )
    return settings.n_features
