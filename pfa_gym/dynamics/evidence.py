"""Two checks on held-out steps that a filter must pass before it may change the features."""

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.transitions import products
from pfa_gym.dynamics.history import History, held_out_errors, log_gains

_STEPS_PER_COLUMN = 30
_TOLERATED = 0.8
"""The readings may explain rewards a little better, since the filter's gain is only estimated."""


def memory_helps(history: History, noise: Array) -> bool:
    """Return whether the past adds to what the present reading says of the next, as noise implies.

    ``noise`` is its estimate for each reading.
    """
    steps, noisy = history.steps, noise.any(axis=0)
    rows, split = steps.with_history, steps.split[steps.with_history]
    present = [steps.ones, steps.now, steps.actions]
    past = [noise[:, noisy], history.shifted(history.changes[:, noisy], -1)]
    without, with_past = (
        held_out_errors(np.hstack(columns)[rows], history.changes[rows][:, noisy], split)
        for columns in (present, present + past)
    )
    return bool(split.interval(log_gains(with_past, without, history.changes[:, noisy]))[0] > 0)


def rewards_follow(history: History, noise: Array) -> bool:
    """Return whether rewards follow the readings clearly better than the filtered features.

    Then what looks like noise is a cue, or a part of the state that is paid for at once.
    """
    steps = history.steps
    rewards = np.clip(steps.outcomes[:, 0], *np.quantile(steps.outcomes[:, 0], [0.01, 0.99]))
    if not np.ptp(rewards):
        return False
    errors = []
    for removed in (noise, 0 * noise):
        now, after = steps.now - removed, steps.after - history.shifted(removed, 1)
        columns = [steps.ones, steps.actions, steps.actions**2, now, now**2, after, after**2]
        if now.shape[1] * steps.actions.shape[1] <= len(steps) // _STEPS_PER_COLUMN:
            columns.append(products(now, steps.actions))
        errors.append(held_out_errors(np.hstack(columns), rewards - rewards.mean(), steps.split))
    return bool(steps.split.interval(_TOLERATED * errors[0] ** 2 - errors[1] ** 2)[0] > 0)
