"""Sum up many noisy views of one small state, such as a camera's, in a few directions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout, moments_of
from pfa_gym.data.transitions import Transitions, explained, unexplained, whitened
from pfa_gym.model.settings import FitSettings
from pfa_gym.selection.outcomes import Outcomes

LEAST_SOURCES = 24
"""Fewer sources than this are left as they are."""
_WIDTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256)
_CLEAN = 0.25
"""A direction with a prediction error below this is never cut."""
_MOST_LEFT = 0.4
_MOST_GAIN = 0.05
_MOST_DRIVE = 0.7


def compact(sources: Sequence[Rollout], settings: FitSettings) -> tuple[Array, int]:
    """Return a map from the sources to the method's directions, and how many of those suffice.

    Actions are left out of the ranking, so that an echo of the last action does not lead it.
    """
    plain = replace(settings, order="auto", horizon=0)
    errors, directions = plain.objective.solve(moments_of(sources, 2, use_actions=False))
    steps = Transitions.of(sources).project(directions.matrix)
    outcomes = Outcomes.of(steps)
    for width in _WIDTHS:
        worthwhile = np.count_nonzero(errors < _CLEAN) <= width <= 2 * len(errors) / 3
        if worthwhile and _suffice(steps, outcomes, width):
            return directions.matrix, width
    return directions.matrix, len(errors)


def _suffice(steps: Transitions, outcomes: Outcomes, width: int) -> bool:
    """Say whether the first directions explain an outcome, and the others add and drive little.

    Another noisy view of the same state always helps a little to predict it. A velocity, which
    must not be cut, leaves almost nothing of its position's step unexplained.
    """
    head, tail = np.hsplit(steps.now, [width])
    extras = np.hstack([tail, tail**2, steps.after[:, width:]])
    left = outcomes.left_by(steps, list(range(width)))
    if left.var(axis=0).min() > _MOST_LEFT:
        return False
    chance = left.var(axis=0) * extras.shape[1] / len(steps)
    if np.any(explained(left, extras, steps.ones).var(axis=0) - chance > _MOST_GAIN):
        return False
    surprises = whitened(unexplained(steps.after[:, :width], head, steps.actions, steps.ones))
    return bool(np.linalg.norm(surprises.T @ tail / len(steps), ord=2) ** 2 < _MOST_DRIVE)
