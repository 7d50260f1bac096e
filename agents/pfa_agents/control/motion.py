"""What each action does in each place."""

import numpy as np

from pfa_agents.control.experience import Experience, with_ones
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Linear, Stage, chunks

_SHRINKAGE = 0.01


def fit_motion(cues: Experience, cells: Stage, coordinates: Linear) -> Array:
    """Return the coordinates' change for a unit of each action, of shape (cells, actions, k).

    Each cell has its own linear model, fitted to the steps that began in it.
    """
    actions = with_ones(cues.arrivals[cues.steps])
    n = actions.shape[1]
    ends = cues.features[cues.steps - 1], cues.features[cues.steps]
    sums = np.zeros((len(coordinates.mean), n, n + coordinates.matrix.shape[1]))
    for before, after, taken in zip(*map(chunks, (*ends, actions)), strict=True):
        here = cells(before)
        values = np.hstack([taken, (cells(after) - here) @ coordinates.matrix])
        sums += np.tensordot(here.T, taken[:, :, None] * values[:, None], 1)
    gram = sums[..., :n] + _SHRINKAGE * np.eye(n)
    return np.asarray(np.linalg.solve(gram, sums[..., n:])[:, :-1])
