"""Measuring a model on episodes that its fit never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pfa_agents.inspection.readings import readings
from pfa_gym import Episodes, FeatureModel
from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import actions_per_lag
from pfa_gym.data.layout import OUTPUT_LIMIT
from pfa_gym.data.rollouts import Rollout, hold_out, mapped, moments_of

LEAST_STEPS, MOST_STEPS = 500, 10_000
TRACED_FEATURES, TRACED_STEPS, HORIZON = 6, 150, 10


@dataclass(frozen=True)
class Trial:
    """How the features behaved on fresh episodes, in JSON values.

    The model's own predictor gives standardised changes for fixed horizons only. So a predictor of
    the same order is fitted on three quarters of these episodes, and judged on the rest.

    Attributes
    ----------
    source : str
        Where the episodes came from.
    steps : int
    errors, resting_errors : list of float
        The share of the whitened features' variance left unexplained 1, 2 … lags ahead, by the
        predictor and by assuming no change.
    features, predictions : list of list of float
        The first features over one episode, and their predictions from one lag before.
    readings : nested lists of float
        See `readings`.
    clipped : float
        The share of steps on which a feature was at its limit.
    moved : int
        How many channels moved that were constant during the fit.
    """

    source: str
    steps: int
    errors: list[float]
    resting_errors: list[float]
    features: list[list[float]]
    predictions: list[list[float]]
    readings: list[Any]
    clipped: float
    moved: int

    @classmethod
    def of(cls, model: FeatureModel, episodes: Episodes, source: str) -> Self:
        """Try `model` on `episodes`."""
        model.check_spaces(episodes.observation_space, episodes.action_space)
        lag, use_actions = model.settings["lag"], model.settings["use_actions"]
        order = model.summary["order"] or 2
        if episodes.n_steps < (least := _least_steps(model)):
            raise ValueError(
                f"{episodes.n_steps:,} steps are too few to try this model on. Give {least:,}."
            )
        rollouts = mapped(episodes.rollouts, lambda rows: model.transform(rows).astype(float))
        features = np.concatenate([rollout.observations for rollout in rollouts])
        train, test = hold_out(mapped(rollouts, lambda rows: rows - features.mean(axis=0)))
        seen, unseen = (
            moments_of(each, order + HORIZON, lag, use_actions) for each in (train, test)
        )
        if not (seen.count(order) and unseen.count(order)):
            raise ValueError(
                f"These episodes are too short: a prediction reads {order * lag} steps of history."
            )
        predictor = Autoregression.fit(seen, order)
        residuals = predictor.residual_covariances(unseen, HORIZON - 1)
        changes = [_change(test, lag * ahead) for ahead in range(1, len(residuals) + 1)]
        held_out = np.concatenate([rollout.observations for rollout in test])
        variance = held_out.T @ held_out / len(held_out)
        precision = np.linalg.pinv(variance, 1e-9, hermitian=True)
        precision /= max(np.sum(precision * variance), 1)  # so that guessing the mean scores 1
        errors, resting = np.einsum("ij,phij->ph", precision, [residuals, changes])
        traced, predicted = _trace(predictor, max(test, key=len), lag, use_actions)

        rows = np.concatenate(episodes.observations)
        sample = model.layout.sense(rows[:: len(rows) // LEAST_STEPS]).astype(float)
        channels, values = model.constants
        return cls(
            source=source,
            steps=episodes.n_steps,
            errors=errors.tolist(),
            resting_errors=resting.tolist(),
            features=traced.T[:TRACED_FEATURES].round(4).tolist(),
            predictions=predicted.T[:TRACED_FEATURES].round(4).tolist(),
            readings=readings(model, sample).round(3).tolist(),
            clipped=float(np.mean(np.abs(features).max(axis=1) >= OUTPUT_LIMIT)),
            moved=int((rows[:, channels.astype(int)] != values).any(axis=0).sum()),
        )


def trial_steps(model: FeatureModel) -> int:
    """Return how many fresh steps to try a model on: as many as its fit had, within limits."""
    return max(min(int(model.summary["steps"]), MOST_STEPS), _least_steps(model))


def _least_steps(model: FeatureModel) -> int:
    return max(LEAST_STEPS, 4 * int(model.summary["order"] or 2) * model.n_features)


def _change(rollouts: Sequence[Rollout], steps: int) -> Array:
    """Return the second moments of the features' change over `steps`."""
    changes = np.concatenate([r.observations[steps:] - r.observations[:-steps] for r in rollouts])
    return changes.T @ changes / len(changes)


def _trace(
    predictor: Autoregression, rollout: Rollout, lag: int, use_actions: bool
) -> tuple[Array, Array]:
    rows = rollout.observations[:-1]
    if use_actions:
        rows = np.hstack([rows, actions_per_lag(rollout.actions, lag)])
    times = np.arange(predictor.order * lag, len(rollout) + 1)[:TRACED_STEPS]
    history = rows[times[:, None] - lag * np.arange(1, predictor.order + 1)]
    return rollout.observations[times], predictor(history)
