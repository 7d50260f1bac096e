"""Tell the columns that show something new from mere functions of the parts' places.

The layout shows the parts too, and any smooth function of a place is as predictable as the place.
Such functions tell an agent nothing more, and they are wrong where exploration never went.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.data.held_out import N_FOLDS
from pfa_gym.data.transitions import Transitions

_WAVES = 32
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Candidates:
    """Standardised columns, some of which an image will hand on.

    Attributes
    ----------
    steps : Transitions
    sample : ndarray
        Their values on some frames.
    of_parts : ndarray
        What the parts' own pixels add to ``sample``. The parts may always explain this, and the
        rest, such as a glow around them, only if that holds on other folds. Otherwise the places of
        a few episodes' goals would explain everything else that lasts an episode.
    rng : numpy.random.Generator
    """

    steps: Transitions
    sample: Array
    of_parts: Array
    rng: np.random.Generator

    def novel(
        self, wanted: list[int], kept: list[int], groups: Sequence[list[int]], least: ArrayLike
    ) -> list[int]:
        """List the ``wanted`` columns in which at least so much variance is new and predictable.

        Linear functions of ``kept`` columns are not new, nor are smooth functions of any one of the
        ``groups``, nor is what the listed columns before it show.
        """
        steps = self.steps
        now, after = self.residuals(wanted, kept, groups)
        past = np.hstack([now, steps.earlier(now), steps.actions, steps.ones])
        train, test = ~steps.split.held_out, steps.split.held_out
        errors = after - past @ regress(past[train].T @ past[train], past[train].T @ after[train])
        after -= after.mean(axis=0)
        # Fitted directions vary less on held-out steps, so errors are a share of what is there.
        signal, unseen, noise = (
            each.T @ each / len(each) for each in (after, after[test], errors[test])
        )

        novel, rest = [], np.eye(len(wanted))
        for place, bar in enumerate(np.broadcast_to(least, len(wanted))):
            own = rest[:, place].copy()
            predictable = 1 - (own @ noise @ own) / (own @ unseen @ own + 1e-12)
            if predictable * (own @ signal @ own) > bar:
                novel.append(wanted[place])
                rest -= np.outer(own, own @ signal @ rest) / (own @ signal @ own)
        return novel

    def residuals(self, wanted: list[int], kept: list[int], groups: Sequence[list[int]]) -> Array:
        """Return what is left of the columns before and after each step, by random waves."""
        frequencies = np.zeros((self.sample.shape[1], len(groups) * _WAVES))
        for group, own in zip(groups, np.hsplit(frequencies, len(groups) or 1), strict=False):
            own[group] = self.rng.normal(0, np.sqrt(2 / len(group)), (len(group), _WAVES))
        phases = self.rng.uniform(0, 2 * np.pi, frequencies.shape[1])

        def design(rows: Array) -> Array:
            waves = np.cos(rows @ frequencies + phases, dtype=np.float32)
            return np.hstack([waves, rows[:, kept], np.ones((len(rows), 1))])

        known = design(self.sample)
        weights = _ridge(known.T @ known, known.T @ self.of_parts[:, wanted], len(known))
        designs = np.stack([design(self.steps.now), design(self.steps.after)])
        left = np.stack([self.steps.now, self.steps.after])[..., wanted] - designs @ weights
        crossed = _left_by_other_folds(designs, left, self.steps.split.folds)
        return np.where(crossed[1].var(axis=0) < left[1].var(axis=0), crossed, left)


def _left_by_other_folds(designs: Array, targets: Array, folds: NDArray[np.intp]) -> Array:
    """Return the errors in each fold of a fit to the others. The first axis is now and after."""
    gram, cross = designs[1].T @ designs[1], designs[1].T @ targets[1]
    errors = targets.copy()
    for fold in range(N_FOLDS):
        rows = folds == fold
        own = designs[1, rows]
        weights = _ridge(gram - own.T @ own, cross - own.T @ targets[1, rows], len(folds))
        errors[:, rows] -= designs[:, rows] @ weights
    return errors


def _ridge(gram: Array, cross: Array, n_rows: int) -> Array:
    return regress(gram + _RIDGE * n_rows * np.eye(len(gram)), cross)
