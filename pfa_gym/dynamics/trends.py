"""Predict a noisy feature's change by its own trend, where no other feature holds its rate.

Least squares does better on exploration, and worse for an agent. It ties together rates that
random actions happened to move together, and it lets through noise that is small beside
exploration's swings but swamps a state that is held still.
"""

import numpy as np

from pfa_gym.analysis.linalg import Mask
from pfa_gym.data.transitions import Transitions, standardised, unexplained

SLOPE = np.array([2, 1, 0, -1, -2]) / 10
"""The slope of a line through five rows, newest first. More rows lag, and fewer are noisy."""
_JITTER = -0.25
"""Successive second differences correlate by -2/3 in white noise, and by 0 or more in motion."""
_LEAST_GAIN = 0.02


def follow_trends(steps: Transitions) -> Mask:
    """Mark the noisy features whose trend says more of their change than all features together."""
    past = [steps.now]
    for _ in SLOPE:
        past.append(steps.earlier(past[-1]))
    change, bend = steps.after - steps.now, np.diff([steps.after, *past[:3]], 2, axis=0)
    last_actions = steps.earlier(steps.actions)
    given = np.hstack([steps.ones, steps.actions, last_actions, steps.earlier(last_actions)])
    # Levels and trends are read before the change began, so that they share no noise with it.
    columns = np.hstack([change, past[1], np.tensordot(SLOPE, past[1:], 1), *bend])
    rows = steps.ages > 1
    columns = standardised(unexplained(columns[rows], given[rows]))
    change, levels, trends, bend, last_bend = np.hsplit(columns, 5)

    noisy = np.mean(bend * last_bend, axis=0) < _JITTER
    by_trend = np.maximum(np.mean(change * trends, axis=0), 0) ** 2
    by_levels = np.mean(change**2 - unexplained(change, levels) ** 2, axis=0)
    return np.asarray(noisy & (by_trend > by_levels + _LEAST_GAIN))
