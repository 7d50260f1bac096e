"""What each action does in each place."""

import numpy as np

from pfa_agents.control.explored import with_ones
from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.stages import Linear, Stage, chunks
from pfa_gym.data.transitions import Transitions

_SHRINKAGE = 0.01


def fit_motion(steps: Transitions, actions: Array, cells: Stage, coordinates: Linear) -> Array:
    """Return the coordinates' change for a unit of each action, of shape (cells, actions, k).

    Each cell has its own linear model, fitted to the steps that began in it.
    """
    actions = with_ones(actions)
    n = actions.shape[1]
    sums = np.zeros((len(coordinates.mean), n, n + coordinates.matrix.shape[1]))
    for before, after, taken in zip(*map(chunks, (steps.now, steps.after, actions)), strict=True):
        here = cells(before)
        values = np.hstack([taken, (cells(after) - here) @ coordinates.matrix])
        sums += np.tensordot(here.T, taken[:, :, None] * values[:, None], 1)
    penalty = _SHRINKAGE * np.eye(n)
    return np.array([regress(cell[:, :n] + penalty, cell[:, n:])[:-1] for cell in sums])
