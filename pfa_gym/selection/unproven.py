"""What exploration can say nothing against, because a trained agent will take it further."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.held_out import N_FOLDS, N_STRETCHES, Split
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.transitions import Transitions, unexplained, whitened
from pfa_gym.selection.limits import MOST_FACTORS, MOST_KEPT
from pfa_gym.selection.links import Links, complement, find_links
from pfa_gym.selection.thresholds import AHEAD, FAINT, FORGETTING, LEAST_SAMPLES


def idle_channels(rollouts: Sequence[Rollout]) -> NDArray[np.intp]:
    """List the channels that were seldom active and, if they are few, those that never were."""
    rows = np.concatenate([each.observations[1:] for each in rollouts])
    stretches = Split.of([len(each) for each in rollouts]).stretches
    active = rows != np.median(rows[:: len(rows) // 1000 + 1], axis=0)
    by_stretch = np.logical_or.reduceat(active, np.flatnonzero(np.diff(stretches, prepend=-1)))
    seldom = (active.sum(axis=0) < LEAST_SAMPLES) | (by_stretch.sum(axis=0) < N_STRETCHES / N_FOLDS)
    moving = active.any(axis=0)
    spread = rows.std(axis=0, dtype=float) * moving
    still = spread <= FAINT * (np.median(spread[moving]) if moving.any() else 0.0)
    return np.flatnonzero(seldom & moving | still & (still.sum() <= MOST_FACTORS))


def action_history(steps: Transitions) -> Array:
    """Return white columns that sum up an episode's actions so far, over 1 to 128 steps."""
    before_start = np.arange(len(steps)) - steps.ages - 1
    sums = []
    for decay in 1 - 0.5 ** np.arange(8):
        running = lfilter([1.0], [1.0, -decay], steps.actions, axis=0)
        carried = np.where(before_start < 0, 0.0, decay ** (steps.ages + 1.0))
        sums.append(running - carried[:, None] * running[before_start])
    return whitened(np.hstack(sums))


def moved(steps: Transitions, history: Array, kept: Array | None = None) -> Links:
    """Find directions, other than the kept ones, that follow the `action_history`."""
    return find_links(history, steps.after, steps.split, MOST_KEPT, kept)


def lasting(steps: Transitions, kept: Array) -> Array:
    """Return other directions that change only by what actions and the kept ones add up to.

    A goal is one, and so are a step counter and the position of a free cart.
    """
    rest = complement(kept)
    rows = np.flatnonzero(steps.ages >= AHEAD)
    if len(rows) < len(steps) / N_FOLDS:
        return rest[:, :0]
    causes = np.hstack([steps.ones, steps.actions, steps.now @ kept, steps.after @ kept])
    sums = np.vstack([0 * causes[:1], causes.cumsum(axis=0)])
    now, after = steps.now @ rest, steps.after @ rest
    short, long = (
        unexplained(after[rows] - now[first], sums[rows + 1] - sums[first])
        for first in (rows, rows - AHEAD)
    )
    short, long = (each.T @ each / len(rows) for each in (short, long))
    # Sensor noise adds the same over both spans. So does a fast swing, which is left out first.
    sizes, axes = np.linalg.eigh(short)
    slow = axes[:, sizes < 1 / AHEAD]
    rates, axes = np.linalg.eigh(slow.T @ (long - short) @ slow / AHEAD)
    return np.asarray(rest @ slow @ axes[:, rates < FORGETTING])
