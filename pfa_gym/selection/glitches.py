"""Find readings that neither their past, nor their future, nor anything else bears out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.stages import GlitchGuard
from pfa_gym.data.held_out import ERROR_RATE
from pfa_gym.data.rollouts import Rollout
from pfa_gym.selection.thresholds import GLITCH, MATTERS

_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Glitches:
    """Spikes in the channels: far-out values that come and go at once.

    Attributes
    ----------
    repaired : list of Rollout
        With each glitch replaced by the reading before it.
    guard : GlitchGuard or None
        Replaces later glitches of about that size, in the channels that had any.
    faulty, eventful : ndarray of int
        The channels whose spikes are glitches, and those that are mostly real spikes.
    """

    repaired: list[Rollout]
    guard: GlitchGuard | None
    faulty: NDArray[np.intp]
    eventful: NDArray[np.intp]


def find_glitches(rollouts: Sequence[Rollout]) -> Glitches:
    """Find the spikes, and repair those that are no real events."""
    rows = np.concatenate([each.observations for each in rollouts], dtype=float)
    sample = np.arange(0, len(rows), len(rows) // _SAMPLE + 1)
    low, usual, high = np.quantile(rows[sample], [0.05, 0.5, 0.95], axis=0)
    fences = np.where(high > low, GLITCH * (high - low), np.inf)
    distances = np.abs(rows - usual)
    spikes = np.zeros(rows.shape, bool)
    for channel in np.flatnonzero(distances.max(axis=0) > fences):
        spikes[:, channel] = _abrupt(distances[:, channel] / fences[channel])
    if not len(spiky := np.flatnonzero(spikes.any(axis=0))):
        return Glitches(list(rollouts), None, spiky, spiky)

    smooth = rows.copy()
    before = np.maximum.accumulate(~spikes[:, spiky] * np.arange(len(rows))[:, None])
    smooth[:, spiky] = np.where(spikes[before, spiky], usual[spiky], rows[before, spiky])
    real = _borne_out(spikes[:, spiky], smooth, rollouts, sample)
    real |= _in_commotion(spikes[:, spiky], smooth / fences)
    # Such a channel looks like noise between its events, and they are too few to judge it by.
    mostly_spikes = smooth[:, spiky].var(axis=0) < MATTERS * rows[:, spiky].var(axis=0)
    faulty, eventful = spiky[~real], spiky[real & mostly_spikes]
    if not len(faulty):
        return Glitches(list(rollouts), None, faulty, eventful)

    rows[:, faulty] = smooth[:, faulty]
    least_glitch = distances.min(axis=0, where=spikes, initial=np.inf)
    most_real = distances.max(axis=0, where=~spikes, initial=0.0)
    reach = np.full(len(usual), np.inf)
    reach[faulty] = np.max([least_glitch / 2, 2 * most_real, fences], axis=0)[faulty]
    episodes = np.split(rows, np.cumsum([len(each) + 1 for each in rollouts[:-1]]))
    repaired = [replace(old, observations=new) for old, new in zip(rollouts, episodes, strict=True)]
    return Glitches(repaired, GlitchGuard(usual - reach, usual + reach, usual), faulty, eventful)


def _abrupt(distances: Array) -> Mask:
    """Mark the runs beyond 1 that are entered from, and left for, less than half as far out."""
    padded = np.pad(distances, 1)
    starts, stops = np.flatnonzero(np.diff(padded > 1)).reshape(-1, 2).T
    sudden = (padded[starts] < padded[starts + 1] / 2) & (padded[stops + 1] < padded[stops] / 2)
    edges = np.zeros(len(distances) + 1, int)
    edges[starts[sudden]], edges[stops[sudden]] = 1, -1
    return np.asarray(edges.cumsum()[:-1] > 0)


def _in_commotion(spikes: Mask, smooth: Array) -> Mask:
    """Say for each column whether, at most of its spikes, most other channels jump too."""
    commotion = np.median(np.abs(np.diff(smooth, axis=0, prepend=smooth[:1])), axis=1)
    rare = commotion > np.quantile(commotion, 1 - ERROR_RATE / 2)
    return np.asarray(2 * spikes[rare].sum(axis=0) > spikes.sum(axis=0))


def _borne_out(
    spikes: Mask, smooth: Array, rollouts: Sequence[Rollout], sample: NDArray[np.intp]
) -> Mask:
    """Say for each column whether its spikes come with unusual steps or outcomes.

    Spikes are too few for a test over stretches. So each one's rank gives a p-value, and Fisher's
    method combines them.
    """
    rewards = np.concatenate([part for each in rollouts for part in ([0.0], each.rewards)])
    ended = np.zeros(len(rewards))
    ends = np.cumsum([len(each) + 1 for each in rollouts]) - 1
    ended[ends] = [each.terminated for each in rollouts]
    outcomes = np.column_stack([rewards - np.median(rewards), ended])

    def witnesses(rows: NDArray[np.intp]) -> Array:
        times = (rows, np.minimum(rows + 1, len(smooth) - 1))
        steps = [smooth[each] - smooth[each - 1] for each in times]
        return np.asarray(np.abs(np.hstack([*steps, *(outcomes[each] for each in times)])).T)

    # A run of spikes is one event.
    onsets = spikes & ~np.roll(spikes, 1, axis=0)
    rows = np.flatnonzero(onsets.any(axis=1))
    pairs = zip(np.sort(witnesses(sample)), witnesses(rows), strict=True)
    larger = np.array([len(usual) - np.searchsorted(usual, seen) for usual, seen in pairs])
    surprise = -np.log((larger + 1) / (len(sample) + 1)) @ onsets[rows]
    chance = gammaincc(onsets.sum(axis=0), surprise.max(axis=0))
    return np.asarray(chance < ERROR_RATE / surprise.size)
