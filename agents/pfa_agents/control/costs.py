"""What steps cost, and a convex quadratic model of that."""

import numpy as np

from pfa_agents.control.explored import with_ones
from pfa_gym import Episodes
from pfa_gym.analysis.linalg import Array, pairwise_products
from pfa_gym.data.held_out import Split
from pfa_gym.dynamics import held_out_errors, ridge

_LEAST_CAUTION, _CAUTION = 0.003, 0.05
"""The cost of straying one standard deviation from exploration's mean, where the model holds.

It grows with the share of the cost that the model leaves unexplained.
"""
_TARGET_GAIN = 0.5
_MOST_TARGETS = 8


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


def missed_share(terms: Array, costs: Array, split: Split) -> float:
    """Return the share of the costs' variance that a regression misses on held-out steps."""
    return float(np.mean(held_out_errors(terms, costs, split) ** 2))


def fit_bowl(steered: Array, others: Array, costs: Array, split: Split) -> tuple[Array, float]:
    """Fit the costs as a bowl over white values that can be steered, the actions among them.

    The other values may shift the bowl, as a target does. They are used only if that halves the
    held-out error, since a camera's features also hold the squares of what moves.

    Returns
    -------
    errors : ndarray of shape (n_steered + n_others + 1, n_steered)
        A step's cost is the squared length of ``[steered, others, 1] @ errors``.
    explained : float
        The share of the costs' variance that the quadratic explains on held-out steps.
    """
    n, rows = steered.shape[1], with_ones(steered, others)
    unit = np.eye(rows.shape[1])
    effects = others.T @ (with_ones(steered) * costs[:, None])
    targets = unit[:, n:-1] @ np.linalg.svd(effects, full_matrices=False)[0][:, :_MOST_TARGETS]
    terms = np.hstack([unit[:, :n], targets, unit[:, -1:]])
    products = pairwise_products(rows @ terms)
    first, second = np.triu_indices(terms.shape[1])
    shifts = (first < n) & (second >= n) & (second < terms.shape[1] - 1)
    missed = missed_share(products, costs, split)
    if missed >= _TARGET_GAIN * missed_share(products[:, ~shifts], costs, split):
        terms = np.hstack([unit[:, :n], unit[:, -1:]])
        products = pairwise_products(rows @ terms)
        missed = missed_share(products, costs, split)

    form = np.zeros((terms.shape[1],) * 2)
    form[np.triu_indices(len(form))] = ridge(products, costs)
    form = (form + form.T) / 2
    # Where the fit curves downwards it is not to be followed far, so that curvature is mirrored.
    values, vectors = np.linalg.eigh(form[:n, :n])
    roots = np.sqrt(np.abs(values) + _LEAST_CAUTION + _CAUTION * missed)
    errors = unit[:, :n] @ vectors * roots + terms[:, n:] @ form[n:, :n] @ vectors / roots
    return errors, 1 - missed
