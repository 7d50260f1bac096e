"""Angles that wrap round, which look like great leaps and are small steps."""

import numpy as np

from pfa_gym.analysis.linalg import Array

_LEAST_WRAPS = 3


def whole_turns(changes: Array, jumps: Array) -> Array:
    """Return the part of each change that is only angles wrapping round."""
    return np.asarray(np.round(changes @ jumps.T / np.sum(jumps**2, axis=1)) @ jumps)


def find_jumps(now: Array, after: Array) -> Array:
    """Return a row for each wrapping angle: the change of the features when it wraps.

    A wrap is a step that is far longer than the others, always by the same amount, and from one
    end of the range to the other.
    """
    changes = after - now
    sizes = np.abs(changes)
    leaps = sizes > 0.6 * sizes.max(axis=0)
    n_leaps, n_long = leaps.sum(axis=0), (sizes > 0.35 * sizes.max(axis=0)).sum(axis=0)
    apart = (n_leaps >= _LEAST_WRAPS) & (n_long < 1.5 * n_leaps) & (n_leaps < len(now) / 4)
    # A flag leaps too, but never moves in between.
    apart &= np.count_nonzero(sizes > 1e-9, axis=0) > 2 * n_leaps

    jumps = np.zeros((0, now.shape[1]))
    for feature in np.flatnonzero(apart):
        rows = leaps[:, feature]
        ends = np.array([now[rows, feature], after[rows, feature]])
        if whole_turns(changes[rows], jumps).any() or _at_a_limit(ends):
            continue
        signs = np.sign(changes[:, feature]) * rows
        # The step's own motion, which the step before shows, is no part of the jump.
        motion = np.roll(changes - whole_turns(changes, jumps), 1, axis=0)[rows]
        seen = signs[rows, None] * (changes[rows] - motion)
        jump = np.median(seen, axis=0)
        jump *= np.abs(jump) > 4 * changes[~rows].std(axis=0) / np.sqrt(len(seen))
        if _wraps(jump, now, changes):
            jumps = np.vstack([jumps, jump])
    return jumps


def _at_a_limit(ends: Array) -> bool:
    """Return whether most leaps have one end at the very same value, as at a rangefinder's limit.

    An angle's leaps have neither end so, and a clock's have both.
    """
    top, bottom = (np.any(ends == extreme, axis=0) for extreme in (ends.max(), ends.min()))
    return bool(np.mean(top != bottom) > 0.5)


def _wraps(jump: Array, now: Array, changes: Array) -> bool:
    scale = jump / max(float(jump @ jump), 1e-12)
    phases, steps = now @ scale, changes @ scale
    turns = np.round(steps)
    if np.count_nonzero(turns) < _LEAST_WRAPS:
        return False
    low, high = np.quantile(phases, [0.01, 0.99])
    sides = (phases - (low + high) / 2) * turns
    return bool(
        np.quantile(np.abs(steps - turns), 0.99) < 0.4
        and np.median(np.abs(steps - turns)[turns != 0]) < 0.15
        and np.mean(sides[turns != 0] < 0) > 0.9
        and high - low < 1.4
        and np.mean(np.abs(phases - (low + high) / 2) < 0.25) > 0.05
    )
