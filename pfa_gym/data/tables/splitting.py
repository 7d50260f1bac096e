"""Put a log's rows in order, and find where one does not follow from the one before."""

import numpy as np

from pfa_gym.data.spaces import AnyArray

_GAP = 1.5
"""Halfway between the usual interval and that of one missed sample."""


def row_order(episode: AnyArray | None, time: AnyArray | None) -> AnyArray | slice:
    """Return the rows by episode and then by time: as a slice, which copies nothing, if it can be.

    Without episode ids a clock that jumps back starts an episode, so the rows are not sorted. A
    log with the newest row first is turned round.
    """
    if episode is not None:
        keys = [_filled(key) for key in (time, episode) if key is not None]
        order = np.lexsort(keys)
        return slice(None) if (np.diff(order) == 1).all() else order
    if time is None:
        return slice(None)
    forward, back = (np.count_nonzero(sign * np.diff(time) > 0) for sign in (1, -1))
    if min(forward, back) > max(forward, back) / 2:
        raise ValueError(
            f"The time runs back in {back:,} of {len(time):,} rows. Sort the table by time, or "
            "give the column that tells its episodes apart."
        )
    return slice(None, None, -1 if back > forward else 1)


def episode_ends(ended: AnyArray, episode: AnyArray | None, time: AnyArray | None) -> AnyArray:
    """Mark each row that is flagged, or is followed by another episode's or by a gap in time."""
    ends = ended.copy()
    ends[-1] = True
    if episode is not None:
        ends[:-1] |= np.diff(_filled(episode)) != 0
    if time is not None:
        intervals = np.diff(time)
        if len(usual := intervals[(intervals > 0) & ~ends[:-1]]):
            ends[:-1] |= (intervals < 0) | (intervals > _GAP * np.median(usual))
    return ends


def unbroken_runs(seen: AnyArray, acted: AnyArray, ends: AnyArray) -> list[slice]:
    """Return the runs of two or more rows in which each row but the last is a whole step.

    ``seen`` marks the rows that have an observation, and ``acted`` those with action and reward.
    """
    leads_on = (seen & acted & ~ends)[:-1] & seen[1:]
    edges = np.flatnonzero(np.diff(leads_on, prepend=False, append=False))
    return [slice(start, stop + 1) for start, stop in edges.reshape(-1, 2).tolist()]


def _filled(values: AnyArray) -> AnyArray:
    """Give a missing value the one before it, so that its row stays in its place."""
    return np.asarray(
        values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
    )
