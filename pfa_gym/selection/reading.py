"""Which directions an outcome reads: grow its model for as long as held-out steps gain."""

from dataclasses import dataclass

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.held_out import N_FOLDS
from pfa_gym.selection.limits import LONGEST_DELAY, MOST_FACTORS, MOST_SEARCHED
from pfa_gym.selection.links import extended, find_links
from pfa_gym.selection.readout import NEXT, Delayed, Readout
from pfa_gym.selection.thresholds import EXACT, LEAST_GAIN, POLISH

_AT_ONCE = 3


@dataclass(frozen=True, eq=False)
class Reading:
    """What is known of one outcome. Shares are of what the action alone leaves of it.

    Attributes
    ----------
    directions : ndarray of shape (d, k)
        What it reads. A column's squared length is what that explains, over the error.
    noise : float
        The variance of the error in each of their entries.
    residual : ndarray of shape (N,)
        What they leave of it, over all steps.
    weight : float
        Rescales the directions from the error plus `EXACT` to the error plus `POLISH`, which is
        the scale on which drivers are judged.
    unexplained : float
        That residual's share, on held-out steps.
    samples : float
        How many independent samples of it there are.
    evidence : float
        Those of the residual, times the ratio of explained to unexplained variance, times the
        explained share squared: a large residual may be a wrong model as well as noise.
    rewards_choice : bool
        Whether the best action depends on the directions, as it does on a cue.
    """

    directions: Array
    noise: float
    residual: Array
    weight: float
    unexplained: float
    samples: float
    evidence: float
    rewards_choice: bool


def read(data: Delayed, n_predictable: int, likely: Array) -> Reading:
    """Search the predictable columns, which come first, and all columns when those yield no more.

    The first search also tries the leading ``likely`` directions.
    """
    blind = model = Readout.of_actions(data)
    widths = sorted({n_predictable, data.signal.shape[1]} - {0})
    floor = EXACT * blind.error + 1e-6 * blind.target.var()
    while model.error > LEAST_GAIN * floor and model.directions.shape[1] < MOST_FACTORS:
        is_first = model is blind
        guesses = likely[:, : _AT_ONCE * is_first]
        tries = (
            _grown(
                model,
                width,
                late,
                floor,
                guesses if width == widths[0] and late == is_first else None,
            )
            for width in widths
            for late in ((True,) if is_first else (False, True))
        )
        if (
            better := next((each for each in tries if _is_better(each, model, floor)), None)
        ) is None:
            break
        model = better
    # Rescaling alone can lower the error, so the gain is taken on one scale.
    rescaled = Readout.of_actions(data, model.target)
    return _summed_up(model if _is_better(model, rescaled, floor) else rescaled, rescaled, floor)


def _summed_up(model: Readout, blind: Readout, floor: float) -> Reading:
    data, scale = model.data, model.error + floor
    share = len(data.outcome.rows) / len(data.steps)
    values, axes = np.linalg.eigh(model.sensitivity)
    # An event that is predicted without fail has no sensitivity left, and matters all the same.
    boost = max((blind.error - model.error) / max(values.sum(), 1e-300), not data.outcome.is_event)
    gains = share * boost * np.abs(values) / scale
    polish = floor * POLISH / EXACT
    residual = np.zeros(len(data.steps))
    residual[data.outcome.rows] = model.residual / np.sqrt(model.residual.var() + polish)

    # For an outcome that is zero but for k equal events, this ratio is about k.
    swings = np.abs(blind.residual - np.median(blind.residual))
    events = max(swings.sum() ** 2 / max(swings @ swings, 1e-300), 1.0)
    fresh = max(events * min(data.split.n_independent(model.residual) / len(swings), 1.0), 1.0)
    # A few held-out events can all be predicted by luck, so one more is taken to be missed.
    ratio = (blind.error - model.error) / (model.error + polish + blind.error * N_FOLDS / events)
    return Reading(
        directions=model.directions @ axes * np.sqrt(gains),
        noise=share * model.error / scale / fresh,
        residual=residual,
        weight=np.sqrt(scale / (model.error + polish)),
        unexplained=model.error / max(blind.error, floor),
        samples=min(events, data.split.n_independent(blind.residual)),
        evidence=fresh * ratio * (ratio / (1 + ratio)) ** 2,
        rewards_choice=_is_better(model, _without_choice(model), floor),
    )


def _is_better(model: Readout, other: Readout, floor: float) -> bool:
    """Say whether a held-out gain counts. One that only polishes has to be beyond chance."""
    gain, split = other.error - model.error, model.data.split
    if gain > LEAST_GAIN * (model.error + floor * POLISH / EXACT):
        return True
    gains = (other.residual**2 - model.residual**2)[split.held_out]
    is_real = split[split.held_out].interval(gains)[0] > 0
    return bool(is_real and gain > LEAST_GAIN * (model.error + floor))


def _grown(model: Readout, width: int, late: bool, floor: float, guesses: Array | None) -> Readout:
    """Add the directions that go with the residual, fit, and cut off what is of no use.

    A first estimate of a direction is often too rough to stand out from chance, and fitting then
    finds the rest of it. So given ``guesses``, even none, the search is followed up regardless.
    """
    data = model.data
    delays = range(NEXT, min(LONGEST_DELAY, data.steps.ages.max()) + 1) if late else model.forms
    news = model.residual - _autocorrelation(data, model.residual) * _before(data, model.residual)
    news = (news - news.mean()).astype(np.float32)[:, None]
    read = data.signal @ model.directions.astype(np.float32)
    known = extended(np.zeros((width, 0)), model.directions[:width])
    found = []
    for delay in delays:
        rows, given = data.at(delay)
        own, signal = np.hstack([given, read[rows]]), data.signal[rows, :width]
        links = [
            find_links(news * factors, signal, data.split, _AT_ONCE, known)
            for factors in (own, signal[:, :MOST_SEARCHED])
        ]
        directions = np.hstack([each.directions for each in links])
        if delay not in model.forms and read.size:  # What is read already may count then, too.
            links.append(find_links(news * own, own, data.split, 1))
        real = any(each.real.any() for each in links)
        found.append((real, max(each.sizes.max(initial=0.0) for each in links), delay, directions))
    real, _, delay, directions = max(found, key=lambda each: each[:2])
    if not real and guesses is None:
        return model
    directions = directions if guesses is None else np.hstack([directions, guesses[:width]])
    directions = np.pad(directions, [(0, len(model.directions) - width), (0, 0)])
    larger = model.grown(extended(model.directions, directions), delay)
    return _pruned(larger.refined(width, rounds=3), floor) if larger.directions.size else model


def _pruned(model: Readout, floor: float) -> Readout:
    """Keep as few of the directions to which the model is most sensitive as do as well."""
    axes = np.linalg.eigh(model.sensitivity)[1][:, ::-1]
    best, too_few, enough = model, 0, model
    while (k := (too_few + enough.directions.shape[1]) // 2) > too_few:
        smaller = model.narrowed(axes[:, :k]).refined(0, rounds=0)
        best = min(best, smaller, key=lambda each: each.error)
        if _is_better(best, smaller, floor):
            too_few = k
        else:
            enough = smaller
    return enough


def _without_choice(model: Readout) -> Readout:
    """Return the model without the products of the action with what it reads."""
    n = len(model.forms[0]) - model.directions.shape[1]
    forms = {delay: form.copy() for delay, form in model.forms.items()}
    for form in forms.values():
        form[1:n, n:] = form[n:, 1:n] = 0.0
    return model.with_forms(forms)


def _before(data: Delayed, values: Array) -> Array:
    """Return each row's value one step earlier, or zero if the outcome has none there."""
    rows = data.outcome.rows
    follows = (np.diff(rows, prepend=-2) == 1) & (data.steps.ages[rows] > 0)
    return np.asarray(np.roll(values, 1) * follows)


def _autocorrelation(data: Delayed, values: Array) -> float:
    return max(float(values @ _before(data, values)) / max(float(values @ values), 1e-300), 0.0)
