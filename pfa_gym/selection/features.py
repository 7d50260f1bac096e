"""From rollouts to the stages that give an agent its features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pfa_gym.analysis.expansions.families import resolve_expansion
from pfa_gym.analysis.expansions.fitting import fit_expansion, widest_expansion
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.model.settings import FitSettings
from pfa_gym.selection.basis import input_basis, policy_basis, white_basis
from pfa_gym.selection.nonlinear import added_features
from pfa_gym.selection.selection import Selection, select


@dataclass(frozen=True, eq=False)
class Features:
    """The stages, the rollouts as they come out of them, and the summary's entries on them."""

    stages: tuple[Stage, ...]
    features: list[Rollout]
    summary: dict[str, Any]


def select_features(rollouts: list[Rollout], settings: FitSettings, seed: int) -> Features:
    """Choose the directions, and give them a basis."""
    width = rollouts[0].observations.shape[1]
    expanding = _expanding(rollouts, settings)
    expanded = _through(expanding, rollouts)
    selection = select(expanded, settings)
    n_directions = _width(selection, settings)
    basis = policy_basis if settings.basis == "policy" else white_basis
    open_ended = settings.n_features == "auto" and settings.basis == "policy"
    if open_ended and not expanding and n_directions == len(selection.directions) < width:
        basis = input_basis
    linear = basis(selection.first(n_directions), selection.candidates.covariance)
    features = mapped(expanded, linear)

    adding: tuple[Stage, ...] = ()
    if open_ended and settings.expansion == "auto":
        adding = added_features(features, settings, seed)
        features = _through(adding, features)
    summary = {
        "expansion": _name(settings.expansion) if expanding else "rbf" if adding else None,
        "judged_by_outcomes": selection.judged,
        "directions": selection.table(n_directions),
    }
    return Features((*expanding, linear, *adding), features, summary)


def _expanding(rollouts: Sequence[Rollout], settings: FitSettings) -> tuple[Stage, ...]:
    """Return the stages of an expansion that the user chose."""
    expansion = None if settings.expansion == "auto" else resolve_expansion(settings.expansion)
    if expansion is None:
        return ()

    def reduce(most: int) -> Linear:
        linear = replace(settings, n_features="auto")
        selection = select(rollouts, linear)
        return selection.first(min(most, _width(selection, linear)))

    order = 2 if settings.order == "auto" else settings.order
    widest = widest_expansion(sum(map(len, rollouts)), order)
    return fit_expansion([each.observations for each in rollouts], expansion, reduce, widest)


def _through(stages: Sequence[Stage], rollouts: list[Rollout]) -> list[Rollout]:
    return mapped(rollouts, partial(apply_in_chunks, stages)) if stages else rollouts


def _name(expansion: object) -> str:
    if isinstance(expansion, str):
        return expansion
    return getattr(expansion, "__name__", type(expansion).__name__)


def _width(selection: Selection, settings: FitSettings) -> int:
    if selection.n_kept == 0:
        quality = "predictable" if settings.method == "pfa" else "slow"
        raise ValueError(
            f"Nothing in the observation is {quality} on held-out episodes, so the features "
            "would be noise. Raise exploration_steps, try an exploration_policy that moves the "
            "env more, or train on the raw observation."
        )
    if settings.n_features == "auto":
        return selection.n_kept
    if settings.n_features > (rank := len(selection.directions)):
        raise ValueError(
            f"n_features={settings.n_features} is more than the {rank} independent directions in "
            'which the observation varied. Lower it, or use n_features="auto".'
        )
    return settings.n_features
