"""Tell the features that show something new from mere functions of better ones.

Any smooth function of a predictable angle is predictable too, so the top layer gives its harmonics
one after another. They tell an agent nothing more, and they blur which direction the reward
depends on.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from pfa_gym.analysis.linalg import Array
from pfa_gym.fitting.rollouts import Rollout
from pfa_gym.fitting.transitions import Transitions

_NEIGHBOURS = 8
_MOST_ROWS = 6000
_LEAST_EXPLAINED = 0.3
_MOST_LOST = 0.15


def novel_features(train: Sequence[Rollout], test: Sequence[Rollout]) -> list[int]:
    """List the columns that the listed ones before them do not determine.

    Frames of ``train`` that are alike in the listed columns give a guess at the others on ``test``.
    A column is redundant if the guess explains much of it and leaves little that lasts a step.
    """
    known, _ = _pairs(train, _MOST_ROWS)
    asked = np.stack(_pairs(test, _MOST_ROWS // 4))
    variances = asked.var(axis=(0, 1))
    redundant = np.zeros(len(variances), bool)
    novel: list[int] = []
    for column in range(len(variances)):
        if redundant[column]:
            continue
        novel.append(column)
        nearest = KDTree(known[:, novel]).query(asked[..., novel], _NEIGHBOURS, eps=0.5)[1]
        now, after = asked - known[nearest].mean(axis=2)
        explained = variances - np.mean(now**2, axis=0)
        lost = np.abs(np.mean(now * after, axis=0))
        redundant |= (explained > _LEAST_EXPLAINED * variances) & (lost < _MOST_LOST * explained)
    return novel


def _pairs(rollouts: Sequence[Rollout], most: int) -> tuple[Array, Array]:
    steps = Transitions.of(rollouts)
    stride = -(-len(steps) // most)
    return steps.now[::stride], steps.after[::stride]
