"""The reward model: a convex quadratic cost of the features and the action."""

from dataclasses import dataclass

import numpy as np

from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.regression import held_out_error, least_squares
from pfa_gym import Episodes
from pfa_gym.analysis.linalg import Array, pairwise_products

_LEAST_CAUTION, _CAUTION = 0.003, 0.05
"""The cost of straying one standard deviation from exploration's mean, where the model holds.

It grows with the share of the cost that the model leaves unexplained.
"""
_CUE_GAIN = 0.5


@dataclass(frozen=True, eq=False)
class Objective:
    """A step's cost: the squared length of ``[next features, action, 1] @ errors``.

    Attributes
    ----------
    errors : ndarray of shape (n_features + n_actions + 1, n_errors)
    explained : float
        The share of the cost's variance that a quadratic explains on held-out steps.
    """

    errors: Array
    explained: float


def step_costs(episodes: Episodes) -> Array:
    """Return each step's standardised cost: minus its reward, plus what a termination forfeits."""
    rewards = np.concatenate(episodes.rewards, dtype=float)
    ends = np.cumsum([len(each) for each in episodes.rewards]) - 1
    costs = -rewards
    costs[ends[episodes.terminations]] += rewards.mean()
    if not np.ptp(costs):
        raise ValueError(
            f"Every one of {len(costs):,} explored steps was worth the same ({rewards[0]:g}), so "
            "there is nothing to aim for. Shape the reward, or explore for longer; for an env "
            "with goals, use GoalNavigator."
        )
    return np.asarray((costs - costs.mean()) / costs.std())


def fit_objective(experience: Experience, moved: Array, cues: Array, costs: Array) -> Objective:
    """Fit the costs as a bowl over the action and the directions that it moves.

    Cues may shift the bowl, as a target does. They are used only if that
    halves the held-out error, since a camera's features also hold the squares of what moves.
    """
    rows = with_ones(experience.features[experience.steps], experience.arrivals[experience.steps])
    n_features = len(moved)
    unit = np.eye(rows.shape[1])
    steered = np.hstack([unit[:, :n_features] @ moved, unit[:, n_features:-1]])
    n = steered.shape[1]

    plain = np.hstack([steered, unit[:, -1:]])
    cued = np.hstack([steered, unit[:, :n_features] @ cues, unit[:, -1:]])
    products = pairwise_products(rows @ cued)
    first, second = np.triu_indices(cued.shape[1])
    shifts = (first < n) & (second >= n) & (second < cued.shape[1] - 1)
    error_without = held_out_error(products[:, ~shifts], costs)
    terms = cued if held_out_error(products, costs) < _CUE_GAIN * error_without else plain

    products = pairwise_products(rows @ terms)
    form = np.zeros((terms.shape[1],) * 2)
    form[np.triu_indices(len(form))] = least_squares(products, costs)
    form = (form + form.T) / 2
    # Where the fit curves downwards it is not to be followed far, so that curvature is mirrored.
    values, vectors = np.linalg.eigh(form[:n, :n])
    unexplained = held_out_error(products, costs)
    roots = np.sqrt(np.abs(values) + _LEAST_CAUTION + _CAUTION * unexplained)
    errors = steered @ vectors * roots + terms[:, n:] @ form[n:, :n] @ vectors / roots
    return Objective(errors, 1 - unexplained)
