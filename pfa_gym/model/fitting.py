"""The chain of steps from rollouts to stages and dynamics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.stages import SOFT_LIMIT, Stage
from pfa_gym.data.rollouts import Rollout
from pfa_gym.dynamics import Dynamics, Forecast, fit_dynamics
from pfa_gym.model.budget import check_size
from pfa_gym.model.settings import FitSettings
from pfa_gym.model.summary import describe_rollouts
from pfa_gym.selection.features import select_features
from pfa_gym.selection.limits import thinned

_MOST_SYMBOLS, _SAMPLE = 16, 500


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit_features` found. The summary holds only JSON values."""

    stages: tuple[Stage, ...]
    dynamics: Dynamics | Forecast | None
    summary: dict[str, Any]


def fit_features(
    rollouts: Sequence[Rollout], settings: FitSettings, seed: int = 0, from_frames: bool = False
) -> Fit:
    """Fit features and their dynamics.

    BLAS runs on one thread, so that equal rollouts give equal bits whatever the thread count.
    """
    rollouts = [rollout for rollout in rollouts if len(rollout)]
    width = rollouts[0].observations.shape[1] if rollouts else 0
    check_size(width, sum(map(len, rollouts)), settings)
    with threadpool_limits(1):
        chosen = select_features(thinned(rollouts), settings, seed)
        dynamics, found = fit_dynamics(
            chosen.features,
            filters=bool(settings.filter),
            predictions=settings.predictions,
            add_rates=settings.n_features == "auto",
            symbolic=_are_symbols(rollouts),
            from_frames=from_frames,
            order=settings.order,
            lag=settings.lag,
            use_actions=settings.use_actions,
        )

    summary = {
        "method": settings.method,
        **describe_rollouts(rollouts),
        "n_inputs": width,
        "n_features": chosen.features[0].observations.shape[1],
        **found,
        **chosen.summary,
    }
    return Fit((*chosen.stages, SOFT_LIMIT), dynamics, summary)


def _are_symbols(rollouts: Sequence[Rollout]) -> bool:
    """Return whether every channel takes only a few values, as choices, flags and tiles do."""
    rows = np.concatenate([each.observations[:_SAMPLE] for each in rollouts[:_SAMPLE]])
    ordered = np.sort(rows[:: max(len(rows) // _SAMPLE, 1)], axis=0)
    return bool(np.count_nonzero(ordered[1:] != ordered[:-1], axis=0).max() < _MOST_SYMBOLS)
