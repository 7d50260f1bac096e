"""Which source drives which, and which ones actions move."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask, inverse_root, pairwise_products
from pfa_gym.data.transitions import (
    Transitions,
    beyond_chance,
    block_means,
    product_shares,
    standardised,
    unexplained,
)
from pfa_gym.selection.traces import Traces

_LEAST_LINEAR, _LEAST_PRODUCT = 0.025, 0.01
"""The share of a source's prediction error that another must remove to count as driving it."""
_LEAST_SHARED = 0.005
_CHANCE = 25.0
"""A χ² with two degrees of freedom passes this about four times in a million."""
_BLUR = 0.1
"""Sources are read as if with noise of this share of their step. Without any, a position's own
past would hide that the velocity drives it."""
_CLOCKWORK = 0.005
_LEAK = 0.02
"""The share of a source's step that a pure oscillation may seem to drive through leaks alone."""
_MOST_FACTORS = 16
_MOST_STATES = 64
_ENTANGLED = 0.05
_ACTIVE = 0.4
_RESPONSE = 0.1
_STILL = 0.002
_NARROW_START = 0.3
_KEPT = (0.98, 0.995)
"""What a free source must keep of its level in a step: if it always starts at one value, and if
its starts are barely narrow. A slow leaky one also starts narrow, but less so."""


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A linear model of the sources, seen as a graph.

    Attributes
    ----------
    effects : ndarray of shape (m, m)
        Entry (j, i) is the share of source i's prediction error that source j removes, given
        all the others, or zero if that is negligible.
    surprises : ndarray of shape (N, m)
        The standardised prediction errors.
    responsive : ndarray of bool
        The sources whose prediction the current action clearly improves.
    """

    effects: Array
    surprises: Array
    responsive: Mask

    @classmethod
    def fit(cls, steps: Transitions, traces: Array, moved: Mask) -> Self:
        """Regress each source's next value on two rows of all sources and on the action traces.

        ``moved`` marks the sources that actions move.
        """
        rows = steps.with_history
        n, m = np.count_nonzero(rows), steps.now.shape[1]
        step_sizes = np.mean((steps.after - steps.now) ** 2, axis=0)
        blur = _BLUR**2 * step_sizes + 1e-8
        design = np.hstack([steps.now, steps.earlier(steps.now), traces]) * rows[:, None]
        gram = design.T @ design / n
        gram[np.diag_indices(2 * m)] += np.tile(blur, 2)
        root = inverse_root(gram)
        inverse = root @ root.T
        weights = inverse @ (design.T @ steps.after / n)
        errors = steps.after * rows[:, None] - design @ weights
        error_variances = np.sum(errors**2, axis=0) / n + blur

        pairs = np.arange(2 * m).reshape(2, m).T
        uncertainty = inverse[pairs[:, :, None], pairs[:, None, :]]
        removed = np.sum(weights[pairs] * np.linalg.solve(uncertainty, weights[pairs]), axis=1)
        effects = removed / (removed + error_variances)
        np.fill_diagonal(effects, 0.0)
        effects[effects < max(_LEAST_LINEAR, _CHANCE / n)] = 0.0
        surprises = errors / np.sqrt(error_variances)
        pushes = steps.actions.T @ (errors + design[:, 2 * m :] @ weights[2 * m :]) / n
        responsive = np.sum(pushes**2, axis=0) > _RESPONSE * error_variances
        clockwork = _clockwork(steps) & ~moved
        effects[np.outer(clockwork, ~clockwork) & (removed < _LEAK * step_sizes)] = 0.0
        effects = np.maximum(effects, _shared_shocks(steps, surprises * ~clockwork, traces))
        return cls(effects, surprises, responsive)

    def product_effects(self, steps: Transitions, ranked: list[int], rest: Mask) -> Array:
        """Return the effects between ``ranked`` sources and the ``rest`` that act by products.

        An angle's sine, say, changes by its cosine times the angular velocity.
        """
        leading = ranked[:_MOST_FACTORS]
        factors = np.hstack([standardised(steps.now[:, leading]), steps.actions])
        others = standardised(unexplained(steps.now[:, rest], steps.now[:, ranked], steps.ones))
        effects, outside = np.zeros_like(self.effects), np.flatnonzero(rest).tolist()

        inward = product_shares(self.surprises[:, ranked], factors, others)
        if inward.max() >= _LEAST_PRODUCT:
            # Others may be standing in for products of the sources that are known already.
            left = unexplained(self.surprises[:, ranked], pairwise_products(factors, steps.ones))
            inward = np.minimum(inward, product_shares(left, factors, others))
        effects[np.ix_(outside, ranked)] = inward.max(axis=1).T
        outward = product_shares(self.surprises[:, rest], factors, steps.now[:, ranked])
        effects[np.ix_(ranked, outside)] = outward.max(axis=1).T
        return np.where(effects < _LEAST_PRODUCT, 0.0, np.minimum(effects, 1.0))

    def entangled(self, steps: Transitions, among: Mask) -> Mask:
        """Mark the sources on which an action's effect depends on the state, as a view's does."""
        means = block_means(self.surprises[:, among], steps.now[:, :_MOST_STATES], steps.actions)
        # Products of different blocks' means carry no chance correlation.
        n = len(means)
        shares = (means.sum(axis=0) ** 2 - np.sum(means**2, axis=0)) / (n * (n - 1))
        return _spread(shares.sum(axis=(1, 2)) > _ENTANGLED, among)

    def sporadic(self, steps: Transitions) -> Mask:
        """Mark the sources that were active in too few stretches of time for a link to show."""
        activity = block_means(self.surprises**2, steps.ones)[:, :, 0]
        return np.asarray(activity.mean(axis=0) ** 2 < _ACTIVE * np.mean(activity**2, axis=0))


def _clockwork(steps: Transitions) -> Mask:
    """Mark the sources that their own last two values predict all but exactly, as a sinusoid's do.

    Such a source brings no news by which to unmix it, so a trace of it stays in any other source
    that swings at a similar rate.
    """
    rows = steps.with_history.astype(float)
    window = steps.after - steps.now, steps.now, steps.earlier(steps.now)
    moments = np.array([[rows @ (one * other) for one in window] for other in window]).T
    cross = moments[:, 1:, :1]
    explained = np.sum(cross * (np.linalg.pinv(moments[:, 1:, 1:]) @ cross), axis=(1, 2))
    return np.asarray(explained > (1 - _CLOCKWORK) * moments[:, 0, 0])


def _shared_shocks(steps: Transitions, surprises: Array, traces: Array) -> Array:
    """Return the squared correlations between the sizes of the sources' prediction errors.

    Parts of one body are all hard to predict at the same moments, such as a foot's touchdown.
    Views of different rooms take turns.
    """
    rows = steps.with_history
    given = traces[rows], np.abs(steps.actions[rows]), steps.ages[rows, None] == np.arange(1, 4)
    sizes = standardised(unexplained(np.abs(surprises[rows]), *given))
    shared = beyond_chance(block_means(sizes, sizes)) ** 2
    np.fill_diagonal(shared, 0.0)
    return np.where(shared < _LEAST_SHARED, 0.0, shared)


def moved_by_actions(steps: Transitions, traces: Traces) -> Mask:
    """Mark the sources that the episode's actions explain to a clear degree."""
    of_step, of_level = traces.shares(steps)
    return np.asarray((of_step > 0.25) | ((of_step > 0.03) & (of_level > 0.1)))


def accumulating(steps: Transitions, among: Mask) -> Mask:
    """Mark the sources that keep what the actions add to them, as a free cart keeps its speed.

    The decay is estimated with the previous row as instrument, since noise would exaggerate it.
    """
    steps = steps.project(np.eye(len(among))[:, among])
    after, now, before = np.hsplit(steps.windows(steps.ones, steps.actions), 3)
    memory = np.mean(now * before, axis=0)
    starts = steps.now[steps.ages == 0].var(axis=0)
    kept = np.interp(starts, (0, _NARROW_START), _KEPT)
    lasting = (memory > 0.5) & (np.mean(after * before, axis=0) > kept * memory)
    return _spread(lasting & (starts < _NARROW_START), among)


def constant_in_episodes(steps: Transitions) -> Mask:
    """Mark the sources that, but for sensor noise, keep one value through each episode.

    White noise scatters about an episode's mean by half the mean square of its steps. Anything
    that moves, however slowly, scatters by more.
    """
    starts = np.flatnonzero(steps.ages == 0)
    lengths = np.diff(starts, append=len(steps))
    means = np.add.reduceat(steps.now, starts) / lengths[:, None]
    squares = np.sum((steps.now - np.repeat(means, lengths, axis=0)) ** 2, axis=0)
    scatter = squares / max(len(steps) - len(starts), 1)
    noise = np.mean((steps.after - steps.now) ** 2, axis=0) / 2
    return np.asarray((scatter < _STILL + 1.2 * noise) & (noise < 0.25))


def _spread(marks: Mask, among: Mask) -> Mask:
    """Turn marks for the sources ``among`` into marks for all."""
    whole = among.copy()
    whole[among] = marks
    return whole
