"""Measuring a model on episodes, which as a rule its fit never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pfa_agents.inspection.cameras import followed_picture, task_links
from pfa_agents.inspection.inputs import input_weights, spare_channels
from pfa_gym import Episodes, FeatureModel
from pfa_gym.analysis import SOFT_LIMIT, Array, Autoregression, LaggedMoments, inverse_root, regress
from pfa_gym.analysis.moments.lagged import actions_per_lag
from pfa_gym.analysis.objective import nominal_order
from pfa_gym.data.rollouts import Rollout, first_steps, mapped, moments_of
from pfa_gym.model.planning import images_in

LEAST_STEPS, MOST_STEPS = 500, 10_000
TRACED_FEATURES, TRACED_STEPS, HORIZON = 6, 150, 10
_MOST_READ = 30_000


@dataclass(frozen=True)
class Validation:
    """How the features behaved on some episodes, in JSON values.

    An autoregression like the one that ranked the directions is fitted to these episodes, and its
    errors are corrected for its number of weights. They cannot be far above 1, as those of a
    held-out fit can where a feature is a rare event.

    Attributes
    ----------
    source : str
        Where the episodes came from.
    steps : int
    errors, resting_errors : list of float
        The share of the whitened features' variance left unexplained 1, 2 … lags ahead, by a
        regression on their past and by assuming no change.
    features, predictions : list of list of float
        The first features over one episode, and their predictions from one lag before.
    readings : nested lists of float
        See `input_weights`. Empty for a camera.
    clipped : float
        The share of steps on which a feature was far outside its explored range.
    moved : int
        How many channels moved that were constant during the fit.
    spare : list of int
        See `spare_channels`.
    fresh : bool
        False if these are the episodes of the fit.
    picture, links : str and dict
        For a camera, see `followed_picture` and `task_links`.
    """

    source: str
    steps: int
    errors: list[float]
    resting_errors: list[float]
    features: list[list[float]]
    predictions: list[list[float]]
    clipped: float
    moved: int
    readings: list[Any] = field(default_factory=list)
    spare: list[int] = field(default_factory=list)
    fresh: bool = True
    picture: str = ""
    links: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: FeatureModel, episodes: Episodes, source: str, fresh: bool = True) -> Self:
        """Measure `model` on the first 30,000 steps of `episodes`."""
        model.check_spaces(episodes.observation_space, episodes.action_space)
        if episodes.n_steps < (least := least_steps(model)):
            raise ValueError(
                f"{episodes.n_steps:,} steps are too few to try this model on. Give {least:,}."
            )
        raw = first_steps(episodes.in_order(model.layout.flatten.names).rollouts, _MOST_READ)
        rollouts = mapped(raw, lambda rows: model.transform(rows).astype(float))
        features = np.concatenate([rollout.observations for rollout in rollouts])
        mean = features.mean(axis=0)
        rollouts = mapped(rollouts, lambda rows: rows - mean)
        lag, use_actions = model.settings["lag"], model.settings["use_actions"]
        moments = moments_of(rollouts, _order(model) + HORIZON, lag, use_actions)
        width = model.n_features + moments.n_actions
        orders = range(_order(model), 0, -1)
        if not (order := next((n for n in orders if moments.count(n) > 2 * n * width), 0)):
            raise ValueError(
                f"These episodes are too few or too short to predict {model.n_features} features "
                f"from {width} values of {lag} step(s) before."
            )
        predictor = Autoregression.fit(moments, order)
        totals, residuals = zip(*_residuals(moments, order), strict=True)
        changes = [_change(rollouts, lag * ahead) for ahead in range(1, len(residuals) + 1)]
        whiten = inverse_root(moments.covariance, 1e-9)
        sizes = np.einsum("ij,phij->ph", whiten @ whiten.T, np.array([totals, residuals, changes]))
        errors, resting = sizes[1:] / np.maximum(sizes[0], 1e-300)
        traced, predicted = _trace(predictor, max(rollouts, key=len), lag, use_actions)

        rows = np.concatenate([rollout.observations for rollout in raw])
        inputs: dict[str, Any]
        if images_in(model.layout):
            inputs = {"picture": followed_picture(model, rows), "links": task_links(rollouts)}
        else:
            sample = rows[:: len(rows) // LEAST_STEPS].astype(float)
            scale = np.subtract(rows, rows[0], dtype=float).std(axis=0)  # exactly 0 if constant
            # A feature of a channel that stood still here must not be drawn blank.
            nudges = np.where(scale > 0, scale, scale[scale > 0].min(initial=1.0))
            weights = input_weights(model, sample, nudges).round(3).tolist()
            inputs = {"readings": weights, "spare": spare_channels(model, sample, scale)}
        channels, values = model.constants
        return cls(
            source=source,
            steps=sum(map(len, raw)),
            errors=errors.tolist(),
            resting_errors=resting.tolist(),
            features=traced.T[:TRACED_FEATURES].round(4).tolist(),
            predictions=predicted.T[:TRACED_FEATURES].round(4).tolist(),
            clipped=float(np.mean(np.abs(features).max(axis=1) > SOFT_LIMIT.knee)),
            moved=int((rows[:, channels.astype(int)] != values).any(axis=0).sum()),
            fresh=fresh,
            **inputs,
        )


def validation_steps(model: FeatureModel) -> int:
    """Return how many fresh steps to try a model on: as many as its fit had, within limits."""
    return max(min(int(model.summary["steps"]), MOST_STEPS), least_steps(model))


def least_steps(model: FeatureModel) -> int:
    """Return the fewest steps that a model can be tried on."""
    return max(LEAST_STEPS, 4 * _order(model) * model.n_features)


def _order(model: FeatureModel) -> int:
    return nominal_order(model.settings["order"])


def _residuals(moments: LaggedMoments, order: int) -> Iterator[tuple[Array, Array]]:
    """Yield the features' second moments 1, 2 … lags ahead, and what a regression leaves of them.

    Each is a regression of its own, since an iterated one can diverge.
    """
    n, row = moments.n_signals, slice(0, len(moments.origin))
    n_weights = order * row.stop
    for ahead in range(1, HORIZON + 1):
        if (count := moments.count(reach := ahead + order - 1)) <= 2 * n_weights:
            return
        past = [(lag, row) for lag in range(ahead, reach + 1)]
        window = moments.window([(0, moments.signal), *past, moments.constant], reach)
        explained = window[:n, n:] @ regress(window[n:, n:], window[n:, :n])
        yield window[:n, :n], (window[:n, :n] - explained) / (1 - n_weights / count)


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
