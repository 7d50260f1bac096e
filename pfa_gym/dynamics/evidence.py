"""Two checks on held-out steps that a filter must pass before it may change the features."""

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.data.transitions import products
from pfa_gym.dynamics.history import History, held_out_errors, log_gains, ridge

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


def followed_by_rewards(history: History, noise: Array) -> Mask:
    """Mark the features to leave as they are, as rewards follow their readings clearly better.

    There, what looks like noise is a cue, or a part of the state that is paid for at once.
    """
    steps, n = history.steps, noise.shape[1]
    followed = np.zeros(n, bool)
    rewards = steps.ordinary_rewards()
    if not np.ptp(rewards):
        return followed
    rewards -= rewards.mean()
    as_read = _reward_terms(history, 0 * noise)
    least = held_out_errors(as_read, rewards, steps.split) ** 2

    def loses(tolerated: float) -> bool:
        errors = held_out_errors(_reward_terms(history, noise * ~followed), rewards, steps.split)
        return bool(steps.split.interval(tolerated * errors**2 - least)[0] > 0)

    if not loses(_TOLERATED):
        return followed
    weights = ridge(as_read, rewards)
    effects = [
        np.var((_reward_terms(history, noise * alone) - as_read) @ weights) for alone in np.eye(n)
    ]
    for count in 2 ** np.arange(n.bit_length() + 1):
        followed[np.argsort(effects)[-count:]] = True
        if followed.all() or not loses(1.0):
            break
    return followed


def _reward_terms(history: History, removed: Array) -> Array:
    steps = history.steps
    now, after = steps.now - removed, steps.after - history.shifted(removed, 1)
    columns = [steps.ones, steps.actions, steps.actions**2, now, now**2, after, after**2]
    if now.shape[1] * steps.actions.shape[1] <= len(steps) // _STEPS_PER_COLUMN:
        columns.append(products(now, steps.actions))
    return np.hstack(columns)
