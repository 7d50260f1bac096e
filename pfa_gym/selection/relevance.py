"""The subspace that a task needs: what outcomes read, what drives that, and what is unproven."""

from dataclasses import dataclass, replace

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.transitions import Transitions, unexplained, whitened
from pfa_gym.selection.audit import audit
from pfa_gym.selection.candidates import Candidates
from pfa_gym.selection.closure import Subspace, closed, followers
from pfa_gym.selection.limits import MOST_FACTORS, MOST_KEPT, MOST_SEARCHED
from pfa_gym.selection.links import extended, find_links, principal
from pfa_gym.selection.outcomes import outcomes_of
from pfa_gym.selection.reading import Reading, read
from pfa_gym.selection.readout import Delayed
from pfa_gym.selection.thresholds import (
    LEAST_EVIDENCE,
    LEAST_SAMPLES,
    MATTERS,
    MOSTLY_NOISE,
    is_most,
)
from pfa_gym.selection.unproven import action_history, lasting, moved

_MOST_AUDITS = 8


@dataclass(frozen=True, eq=False)
class Relevance:
    """What to keep of a white signal whose predictable columns come first.

    Attributes
    ----------
    linked : Subspace
        What the task was found to depend on.
    read : ndarray
        Orthonormal columns for the part of it that outcomes read.
    unproven : ndarray
        Columns that stay beside it for want of evidence.
    judged : bool
        Whether outcomes were a basis for dropping what is predictable.
    restored : int
        How many directions the audit put back.
    passed : bool
        False if the audit still found more when it gave up. All that is predictable stays then.
    poorly_explained : bool
        Whether much of an outcome was left unexplained.
    """

    linked: Subspace
    read: Array
    unproven: Array
    judged: bool = False
    restored: int = 0
    passed: bool = True
    poorly_explained: bool = False

    @classmethod
    def unknown(cls, width: int, n_kept: int) -> "Relevance":
        """Keep the first columns, with nothing known of them."""
        nothing = np.zeros((width, 0))
        return cls(Subspace(nothing, nothing, np.zeros(0)), nothing, np.eye(width, n_kept))


def find_relevance(steps: Transitions, candidates: Candidates, may_keep_all: bool) -> Relevance:
    """Drop only what held-out steps show that outcomes, and what is kept, can do without."""
    width, n_predictable = steps.now.shape[1], candidates.n_predictable
    history = action_history(steps)
    pushed = moved(steps, history).weighted()
    if may_keep_all and pushed.shape[1] >= MOST_FACTORS and is_most(n_predictable, width):
        return Relevance.unknown(width, width)

    signal = Delayed.signal_of(steps)
    outcomes = [Delayed(steps, signal, each) for each in outcomes_of(steps)]
    readings = [read(each, n_predictable, pushed) for each in outcomes]
    readings.sort(key=lambda each: -each.evidence)
    kept, predictable = _merged(readings, pushed, n_predictable, len(steps))
    poorly = any(each.unexplained > MOSTLY_NOISE for each in readings)
    undecided = Relevance(kept, kept.basis, predictable, poorly_explained=poorly)
    if not kept or not any(map(_is_evidence, readings)):
        return undecided

    leading = np.eye(width, min(n_predictable, MOST_SEARCHED))
    searched = extended(leading, np.hstack([kept.basis, predictable @ (predictable.T @ pushed)]))
    residuals = np.column_stack([each.residual for each in readings])
    found = replace(undecided, judged=True)
    for _ in range(_MOST_AUDITS):
        inner = steps.project(searched)
        within = closed(inner, kept.mapped(searched.T))
        kept = within.plus(np.sqrt(MATTERS) * lasting(inner, within.basis)).mapped(searched)
        if is_most(min(len(kept), MOST_KEPT), predictable.shape[1]):
            return replace(found, linked=kept)
        if len(kept) >= MOST_KEPT:
            clear = np.eye(width, int(np.sum(candidates.scores > MOSTLY_NOISE)))
            fast = principal(pushed - clear @ (clear.T @ pushed), 0.0)
            clear = extended(clear, fast[:, np.sum(fast**2, axis=0) > MOSTLY_NOISE])
            return replace(found, linked=_within(undecided.linked, clear), unproven=clear)
        if len(kept) > len(within):
            continue
        if (lost := audit(steps, kept, searched, residuals)).size:
            # One that was never searched may only be a trace in a kept one, and gets a second look.
            sure = lost[:, np.sum((searched.T @ lost) ** 2, axis=0) > np.sum(lost**2, axis=0) / 2]
            found = replace(found, restored=found.restored + sure.shape[1])
            kept, searched = kept.plus(sure), extended(searched, lost)
        elif _has_a_say(steps, history, kept, readings):
            others = extended(within.basis, moved(inner, history, within.basis).weighted())
            others = extended(others, followers(inner, within, others))[:, len(within) :]
            return replace(found, linked=kept, unproven=searched @ others)
        else:
            return undecided
    return replace(found, linked=kept, passed=False)


def _within(kept: Subspace, space: Array) -> Subspace:
    """Move the directions that lie mostly in a space wholly into it."""
    axes, shares, _ = np.linalg.svd(kept.basis.T @ space)
    basis, inside = kept.basis @ axes, np.count_nonzero(shares**2 > 0.5)
    basis[:, :inside] = space @ (space.T @ basis[:, :inside]) / shares[:inside]
    return replace(kept, basis=basis)


def _merged(
    readings: list[Reading], pushed: Array, n_predictable: int, n_steps: int
) -> tuple[Subspace, Array]:
    """Return what the outcomes read, and the predictable columns with any others that are needed.

    What a fit leaves in the unpredictable columns by chance is taken out.
    """
    space = np.eye(len(pushed), n_predictable)
    for directions, noise in [
        (pushed, 1 / n_steps),
        *((each.directions, each.noise) for each in readings),
    ]:
        space = extended(space, principal(directions - space @ (space.T @ directions), noise))
    needed = [space.T @ each.directions for each in readings]
    basis = np.zeros((space.shape[1], 0))
    for directions, each in zip(needed, readings, strict=True):
        basis = extended(basis, principal(directions - basis @ (basis.T @ directions), each.noise))
    needed = [directions * each.weight for directions, each in zip(needed, readings, strict=True)]
    errors = np.array([each.noise * each.weight**2 for each in readings for _ in each.directions.T])
    return Subspace(basis, np.hstack([basis[:, :0], *needed]), errors).mapped(space), space


def _is_evidence(reading: Reading) -> bool:
    return reading.evidence >= LEAST_EVIDENCE and reading.samples >= LEAST_SAMPLES


def _has_a_say(steps: Transitions, history: Array, kept: Subspace, readings: list[Reading]) -> bool:
    """Say whether actions were seen to bear on the outcomes, if there are any actions.

    Otherwise the agent's means may be among the rest, as an arm is that never touched its object.
    """
    if not steps.actions.size or any(each.rewards_choice for each in readings):
        return True
    news = np.hstack([history, steps.actions])
    now, after = steps.now @ kept.basis, steps.after @ kept.basis
    changes = after - now, whitened(unexplained(after, now, steps.ones))
    return any(find_links(news, each, steps.split, 1).real.any() for each in changes)
