"""Rank the directions of an image's layout: the picture at a low resolution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.objective import Objective
from pfa_gym.data.held_out import N_FOLDS
from pfa_gym.data.rollouts import Rollout, hold_out, moments_of
from pfa_gym.data.transitions import Transitions, unexplained

_NOISES = 3e-2, 1e-4
"""Directions are ranked as if each had white noise of such a share of the layout's variance.

Much noise favours what is large, such as a road beside a slow scoreboard. Little favours what is
clean, such as a lane's far end beside glare and rain. The two rankings take turns.
"""
_RIDGE = 1e-5
_MEMORIES = 0.0, 0.7, 0.9
"""Past actions are summed with these rates of decay."""
_MOST_LINKED = 6
_LEAST_LINK = 0.02
"""The share of an action's or an outcome's variance that the layout must add beyond chance."""


def best_directions(rollouts: Sequence[Rollout], objective: Objective) -> Array:
    """Return directions by the objective, best first, from the steps that are not held out."""
    pieces = hold_out(rollouts)[0]
    moments = moments_of(pieces, objective.depth, objective.lag, objective.use_actions)
    reach = min(objective.order_for(moments) + objective.horizon, objective.depth)
    if not moments.count(reach):
        raise ValueError(
            f"The episodes are too short to fit an image with lag={objective.lag}, "
            f"order={objective.order!r} and horizon={objective.horizon}. Lower these, or record "
            "longer episodes."
        )
    rankings = []
    for noise in _NOISES:
        noisy, signal = moments.products.copy(), np.arange(moments.n_signals)
        noisy[0, signal, signal] += noise * np.trace(moments.covariance) * moments.count()
        rankings.append(objective.solve(replace(moments, products=noisy))[1].matrix)
    return np.stack(rankings, axis=2).reshape(moments.n_signals, -1)


def linked_directions(steps: Transitions, n_known: int) -> Array:
    """Return directions that tell more of past actions or of outcomes than the first columns do.

    They are directions of the other columns. This finds a speedometer, however small it is.
    """
    episodes = np.split(steps.actions, np.flatnonzero(steps.ages == 0)[1:])
    traces = [
        np.concatenate([lfilter([1.0], [1.0, -memory], each, axis=0) for each in episodes])
        for memory in _MEMORIES
    ]
    targets = np.hstack([*traces, steps.outcomes])
    known = steps.after[:, :n_known], steps.ones
    targets = unexplained((targets - targets[0]) / (targets.std(axis=0) + 1e-12), *known)
    layout = unexplained(steps.after[:, n_known:], *known)

    gram, cross = layout.T @ layout, layout.T @ targets
    gram += _RIDGE * np.trace(gram) * np.eye(len(gram))
    gains = targets**2
    for fold in range(N_FOLDS):
        rows = steps.split.folds == fold
        own = layout[rows]
        weights = regress(gram - own.T @ own, cross - own.T @ targets[rows])
        gains[rows] -= (targets[rows] - own @ weights) ** 2
    # These are the last fold's weights, so the steps that later stages hold out stay unseen.
    weights = weights[:, steps.split.interval(gains, gains.shape[1])[0] > _LEAST_LINK]
    sizes, mixtures = np.linalg.eigh(weights.T @ gram @ weights / len(steps))
    return np.asarray(weights @ mixtures[:, sizes > _LEAST_LINK][:, ::-1][:, :_MOST_LINKED])
