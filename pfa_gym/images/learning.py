"""Fit one layer. Its weights are shared, so every patch's history is an episode to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.data.rollouts import Rollout, moments_of
from pfa_gym.images.geometry import Columns
from pfa_gym.images.layer import PatchLayer, expanded, shared
from pfa_gym.model.settings import FitSettings

MOST_ROWS = 60_000
"""A layer learns from a sample of about this many steps of single patches."""
_STRETCH = 12
"""The sample comes in stretches of this many times the history that a prediction reads."""
_TYPICAL_FRAMES = 500
_NOISE = 0.005
"""Columns are read as if with white noise of this share of their mean variance."""
_LIMIT = 10.0


def fit_layer(
    rollouts: Sequence[Rollout],
    columns: Columns,
    n_reduced: int,
    n_features: int,
    settings: FitSettings,
    rng: np.random.Generator,
) -> PatchLayer:
    """Fit a layer to rollouts of one image, whose patches read ``columns`` (patches, values)."""
    frames = [frame for rollout in rollouts for frame in rollout.observations]
    chosen = rng.permutation(len(frames))[:_TYPICAL_FRAMES]
    typical = np.stack([frames[index].take(columns) for index in chosen])
    means = typical.mean(axis=0, dtype=np.float64)
    activity = np.sum([np.sum((frame - means) ** 2, axis=1) for frame in typical], axis=0)
    if not activity.any():
        raise ValueError(
            "The image hardly ever changed during exploration. Try an exploration_policy that "
            "moves the env more, or leave the image out with gymnasium.wrappers.FilterObservation."
        )
    depth = (2 if settings.order == "auto" else settings.order) + settings.horizon
    sample = _sample(rollouts, columns, activity, _STRETCH * depth * settings.lag, rng)

    def best(n: int, signal: Callable[[Array, int], Array]) -> Array:
        series = [replace(each, observations=signal(each.observations, at)) for each, at in sample]
        return _best(moments_of(series, depth, settings.lag, settings.use_actions), n, settings)

    reduction = best(n_reduced, lambda rows, at: rows - means[at])
    reduced_means = means @ reduction
    centres = sum(expanded(shared(frame, reduction) - reduced_means) for frame in typical)
    centres = np.asarray(centres) / len(typical)
    extraction = best(
        n_features, lambda rows, at: expanded(rows @ reduction - reduced_means[at]) - centres[at]
    )
    weights = reduction, reduced_means, extraction, centres @ extraction
    return PatchLayer(0, len(frames[0]), columns, *weights, _LIMIT)


def _sample(
    rollouts: Sequence[Rollout],
    columns: Columns,
    activity: Array,
    length: int,
    rng: np.random.Generator,
) -> list[tuple[Rollout, int]]:
    """Draw stretches of single patches, each with its number. Busy patches are drawn more often."""
    pieces = [
        rollout.piece(start, start + length)
        for rollout in rollouts
        for start in range(0, len(rollout), length)
    ]
    chances = MOST_ROWS / sum(map(len, pieces)) * activity / activity.sum()
    return [
        (replace(piece, observations=piece.observations.take(columns[at], axis=1)), at)
        for piece in pieces
        for at in np.flatnonzero(rng.random(len(chances)) < chances).tolist()
    ]


def _best(moments: LaggedMoments, n: int, settings: FitSettings) -> Array:
    """Return the method's best n - 1 directions, and the largest of the others.

    That one is usually the lighting. It is of no use itself, but products with it can cancel it.
    The noise keeps a pixel that changed only a few times from passing for the best of all.
    """
    noisy, signal = moments.products.copy(), np.arange(moments.n_signals)
    noisy[0, signal, signal] += _NOISE * np.diag(moments.covariance).mean() * moments.count()
    directions = settings.objective.solve(replace(moments, products=noisy))[1].matrix
    if directions.shape[1] <= n:
        return directions[:, :n]
    others = directions[:, n - 1 :]
    patterns = moments.covariance @ others
    largest = np.linalg.eigh(patterns.T @ patterns)[1][:, -1:]
    return np.hstack([directions[:, : n - 1], others @ largest])
