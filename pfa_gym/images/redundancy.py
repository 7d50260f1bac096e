"""Tell the top layer's features that show something new from mere functions of better ones.

Any smooth function of a predictable angle is predictable too, so the top layer gives its harmonics
one after another. They tell an agent nothing more, and they blur which direction the reward
depends on.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.transitions import Transitions, explained

_NEIGHBOURS = 8
_MOST_KNOWN, _MOST_ASKED = 6000, 1500
_LEAST_PREDICTED = 0.2
"""As a share of the best feature's R². Those below it are mostly the layers' own noise."""
_LEAST_EXPLAINED = 0.3
_MOST_LOST = 0.06


def novel_features(train: Sequence[Rollout], test: Sequence[Rollout]) -> list[int]:
    """List the predictable columns that the listed ones before them do not determine.

    Frames of ``train`` that are alike in the listed columns give a guess at the others on ``test``.
    A column is redundant if the guess explains much of it and leaves little that lasts a step.
    """
    steps = Transitions.of(test)
    past = steps.now, steps.earlier(steps.now), steps.actions, steps.ones
    predicted = explained(steps.after, *past).var(axis=0) / (steps.after.var(axis=0) + 1e-12)
    wanted = predicted > _LEAST_PREDICTED * predicted.max()

    known = _thinned(Transitions.of(train).now, _MOST_KNOWN)
    asked = np.stack([_thinned(rows, _MOST_ASKED) for rows in (steps.now, steps.after)])
    variances = asked[0].var(axis=0)
    novel: list[int] = []
    for column in range(len(wanted)):
        if wanted[column]:
            novel.append(column)
            nearest = KDTree(known[:, novel]).query(asked[..., novel], _NEIGHBOURS, eps=0.5)[1]
            now, after = asked - known[nearest].mean(axis=2)
            guessed = variances - np.mean(now**2, axis=0)
            lost = np.abs(np.mean(now * after, axis=0))
            wanted &= (guessed < _LEAST_EXPLAINED * variances) | (lost > _MOST_LOST * guessed)
    return novel


def _thinned(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most)]
