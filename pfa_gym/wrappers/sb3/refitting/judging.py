"""Judge new features: whether they offer an agent anything, and whether they drop only noise."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from pfa_gym.analysis.linalg import inverse_root, regress
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.data.episodes import Episodes
from pfa_gym.data.held_out import Split
from pfa_gym.data.spaces import AnyArray
from pfa_gym.data.transitions import products
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.selection.thresholds import SPARE
from pfa_gym.wrappers.sb3.refitting.encoding import steps_in, vector_in

NARROWER = {"raw": 0.5, "features": 0.8}
"""The share of the old width at which fewer features are a gain."""
BETTER = {"raw": 0.1, "features": 0.005}
"""The share of an outcome's variance that is a gain if only the new features explain it.

Raw input lacks nothing but the past, whereas old features may lack a sensor.
"""
STRAINED = 0.01
"""The share of steps with a squeezed output at which a fit that has seen them is a gain."""
FEWER = "they are fewer"
HARMLESS = 0.02
"""The share of any outcome's or future feature's variance that noise may seem to explain."""
_DOUBT = 0.25
"""This share of the way to a lower bound is about one standard error."""
_DISCOUNT = 0.9
_MOST_TARGETS = 32
_UNITS = 96
_MOST_PRODUCTS = 600


def gain(
    episodes: Episodes, models: tuple[FeatureModel | None, FeatureModel], seen: tuple[Any, Any]
) -> str | None:
    """Say what the second model gains over the first, or over raw input; None if nothing.

    ``seen`` holds the episodes' observations as each of them emits them.
    """
    old, new = models
    after = vector_in(seen[1])
    if old:
        kind, before, width = "features", vector_in(seen[0]), old.n_features
    else:
        kind, before = "raw", np.concatenate(episodes.observations)
        varying = before.min(axis=0) < before.max(axis=0)
        width = int(varying[new.layout.sensed].sum())
    if new.n_features <= NARROWER[kind] * width and after.shape[1] < before.shape[1]:
        return FEWER
    if old and _beyond_range(before, old) > max(STRAINED, 2 * _beyond_range(after, new)):
        return "the old ones were often far outside their range"
    steps, goals = steps_in(episodes), _goals(episodes, new)
    before, after = (np.hstack([each, goals])[steps] for each in (before, after))
    least, likely = _explained(_outcomes(episodes), before, after, before, episodes)
    # A sensor that has only begun to matter does so in too few episodes for proof. Where the fit
    # keeps one at little cost in width, the estimate is enough.
    if old and new.n_features <= width + SPARE and _holds_news(after[:, : new.n_features], before):
        least = likely
    if least.max() > BETTER[kind]:
        return f"they explain {likely.max():.1%} more of the outcomes"
    return None


def is_noise(change: AnyArray, episodes: Episodes, model: FeatureModel, seen: Any) -> bool:
    """Return whether a change in the agent's actions stems from inputs that do not matter.

    An agent among distractors reacts to them too, and is well rid of that. Given the new features,
    such a change tells nothing of the outcomes or of the features to come.
    """
    steps, outputs = steps_in(episodes), vector_in(seen)
    ends = np.cumsum([len(each) for each in episodes.rollouts])[:-1]
    following = np.split(outputs[steps + 1, : min(model.n_features, _MOST_TARGETS)], ends)
    targets = np.hstack([_outcomes(episodes), np.concatenate([_ahead(x) for x in following])])
    known = np.hstack([outputs, _goals(episodes, model)])[steps]
    unrelated = np.roll(change, len(change) // 2, axis=0)
    least, likely = _explained(targets, known, change, unrelated, episodes)
    # The estimate alone would let the scatter of a rare outcome veto a sound fit.
    return bool(np.all(likely - _DOUBT * (likely - least) < HARMLESS))


def _beyond_range(outputs: AnyArray, model: FeatureModel) -> float:
    return float(np.mean(np.abs(outputs[:, : model.n_outputs]).max(axis=1) > SOFT_LIMIT.knee))


def _holds_news(features: AnyArray, known: AnyArray) -> bool:
    """Return whether some combination of the features is mostly unrelated to what is known."""
    features, known = (_standardised(each).astype(float) for each in (features, known))
    white = features @ inverse_root(features.T @ features)
    rest = white - known @ regress(known.T @ known, known.T @ white)
    return bool(np.linalg.eigvalsh(rest.T @ rest).max(initial=0) > 0.5)


def _goals(episodes: Episodes, model: FeatureModel) -> AnyArray:
    layout = model.layout
    columns = np.setdiff1d(np.arange(layout.flatten.width), [*layout.sensed, *layout.passed])
    return np.concatenate([each[:, columns] for each in episodes.observations])


def _outcomes(episodes: Episodes) -> AnyArray:
    """Return each step's reward, the rewards to come, and the nearness of a terminal state."""
    ends = [np.eye(1, len(each), len(each) - 1)[0] * each.terminated for each in episodes.rollouts]
    columns = episodes.rewards, map(_ahead, episodes.rewards), map(_ahead, ends)
    return np.column_stack([np.concatenate(list(each)) for each in columns])


def _explained(
    targets: AnyArray, known: AnyArray, more: AnyArray, control: AnyArray, episodes: Episodes
) -> tuple[AnyArray, AnyArray]:
    """Return the share of each target's held-out variance that only ``more`` explains.

    It comes as a lower bound and as an estimate. Two models of equal make read the action and
    ``known``. One reads ``more`` besides, and the other ``control``.
    """
    split = Split.of([len(each) for each in episodes.rollouts])
    train, test = ~split.held_out, split.held_out
    actions, targets = _standardised(np.concatenate(episodes.actions)), _standardised(targets)
    rng = np.random.default_rng(0)
    shared = [np.ones_like(actions[:, :1]), actions, _terms(_standardised(known), actions, rng)]
    errors = []
    for inputs in (control, more):
        design = np.hstack([*shared, _terms(_standardised(inputs), actions, rng)])
        fitted = design[train]
        gram = (fitted.T @ fitted).astype(float)
        weights = regress(gram + 1e-3 * np.diag(np.diag(gram)), fitted.T @ targets[train])
        errors.append((targets[test] - design[test] @ weights.astype(np.float32)) ** 2)
    least, most = split[test].interval(errors[0] - errors[1], n_tests=targets.shape[1])
    return least, (least + most) / 2


def _terms(inputs: AnyArray, actions: AnyArray, rng: np.random.Generator) -> AnyArray:
    """Return the inputs, random units on them and the actions, and their products with those."""
    terms = [inputs, _units(np.hstack([inputs, actions]), rng)]
    if inputs.shape[1] * actions.shape[1] <= _MOST_PRODUCTS:
        terms.append(products(inputs, actions))
    return np.hstack(terms)


def _units(inputs: AnyArray, rng: np.random.Generator) -> AnyArray:
    weights = rng.standard_normal((inputs.shape[1] + 1, _UNITS), np.float32)
    return np.asarray(np.maximum(inputs @ weights[1:] / inputs.shape[1] ** 0.5 + weights[0] / 2, 0))


def _ahead(values: AnyArray) -> AnyArray:
    """Return the discounted sum of what is to come."""
    return np.asarray(lfilter([1.0], [1.0, -_DISCOUNT], values[::-1], axis=0)[::-1])


def _standardised(columns: AnyArray) -> AnyArray:
    centred = columns - columns.mean(axis=0, dtype=float)
    spread = centred.std(axis=0)
    return np.asarray(centred / np.where(spread > 1e-12, spread, np.inf), np.float32)
