"""From rollouts to the stages that give an agent its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.expansions.families import resolve_expansion
from pfa_gym.analysis.expansions.fitting import fit_expansion, widest_expansion
from pfa_gym.analysis.objective import Objective, nominal_order
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.selection.basis import holding_channels, policy_basis, standardising
from pfa_gym.selection.glitches import find_glitches
from pfa_gym.selection.limits import with_few_actions
from pfa_gym.selection.nonlinear import added_features
from pfa_gym.selection.selection import Selection
from pfa_gym.selection.thresholds import SPARE, is_most
from pfa_gym.selection.unproven import idle_channels


class Settings(Protocol):
    """What the selection reads of `FitSettings`."""

    @property
    def objective(self) -> Objective: ...
    @property
    def n_features(self) -> int | Literal["auto"]: ...
    @property
    def expansion(self) -> Any: ...
    @property
    def relevance(self) -> bool: ...
    @property
    def basis(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Features:
    """The stages, the rollouts as they come out of them, and the summary's entries on them."""

    stages: tuple[Stage, ...]
    features: list[Rollout]
    summary: dict[str, Any]


def select_features(rollouts: list[Rollout], settings: Settings, seed: int) -> Features:
    """Repair glitches, expand, choose the directions, and give them a basis."""
    glitches = find_glitches(rollouts)
    sample = with_few_actions(glitches.repaired)
    expanding = _expanding(sample, settings)
    sample = _through(expanding, sample)

    open_ended = settings.n_features == "auto" and settings.basis == "policy" and not expanding
    idle = np.zeros(0, int)
    if open_ended and settings.relevance:
        idle = np.union1d(idle_channels(sample), glitches.eventful)
    width = sample[0].observations.shape[1]
    all_idle = len(idle) > 0 and is_most(len(idle), width)
    selection = Selection.of(
        sample, settings.objective, settings.relevance and not all_idle, open_ended
    )
    linear = _chosen(selection, settings, idle if open_ended else None)

    adding: tuple[Stage, ...] = ()
    if open_ended and settings.expansion == "auto" and selection.relevance.poorly_explained:
        adding = added_features(mapped(sample, linear), settings.objective, seed)
    stages = (*expanding, linear, *adding)
    guarded = stages if glitches.guard is None else (glitches.guard, *stages)

    found, varied = selection.relevance, np.diag(selection.candidates.covariance) > 0
    n_directions = int(linear.matrix[varied].any(axis=0).sum())
    summary = {
        "expansion": _name(settings.expansion) if expanding else "rbf" if adding else None,
        "judged_by_outcomes": found.judged,
        "poorly_explained": found.poorly_explained,
        "audit": {"restored": found.restored, "passed": found.passed},
        "glitches": glitches.faulty.tolist(),
        "directions": selection.table(n_directions, padded=open_ended),
    }
    return Features(guarded, _through(stages, glitches.repaired), summary)


def _chosen(selection: Selection, settings: Settings, idle: NDArray[np.intp] | None) -> Linear:
    """Return the map to the features. Given ``idle`` channels to add, whole ones are preferred."""
    covariance, mean = selection.candidates.covariance, selection.candidates.directions.mean
    rank, n_kept = len(selection.candidates.scores), len(selection.weights)
    if idle is not None:
        n_seldom = int(np.count_nonzero(np.diag(covariance)[idle]))
        in_doubt = selection.relevance.poorly_explained and 0 < n_kept >= rank - SPARE
        few_go = in_doubt or is_most(n_kept + n_seldom, rank)
        if n_kept == rank or (few_go and settings.relevance):
            return standardising(mean, covariance, np.arange(len(covariance)))
    white = selection.first(_width(selection, settings))
    if settings.basis == "white":
        return white
    if idle is None:
        return policy_basis(white, covariance)
    if (channels := holding_channels(white, selection.weights, covariance)) is not None:
        return standardising(mean, covariance, np.union1d(channels, idle))
    parts = policy_basis(white, covariance), standardising(mean, covariance, idle)
    return Linear(mean, np.hstack([part.matrix for part in parts]))


def _expanding(rollouts: Sequence[Rollout], settings: Settings) -> tuple[Stage, ...]:
    """Return the stages of an expansion that the user chose."""
    expansion = None if settings.expansion == "auto" else resolve_expansion(settings.expansion)
    if expansion is None:
        return ()

    def reduce(most: int) -> Linear:
        selection = Selection.of(rollouts, settings.objective, settings.relevance)
        return selection.first(min(most, len(selection.weights)) or most)

    widest = widest_expansion(sum(map(len, rollouts)), nominal_order(settings.objective.order))
    return fit_expansion([each.observations for each in rollouts], expansion, reduce, widest)


def _through(stages: Sequence[Stage], rollouts: list[Rollout]) -> list[Rollout]:
    return mapped(rollouts, partial(apply_in_chunks, stages)) if stages else rollouts


def _name(expansion: object) -> str:
    if isinstance(expansion, str):
        return expansion
    return getattr(expansion, "__name__", type(expansion).__name__)


def _width(selection: Selection, settings: Settings) -> int:
    if not len(selection.weights):
        quality = "predictable" if settings.objective.method == "pfa" else "slow"
        raise ValueError(
            f"Nothing in the observation is {quality} on held-out episodes, so the features "
            "would be noise. If the task is to remember what it shows, train on the raw "
            "observation. Otherwise raise exploration_steps, or try an exploration_policy that "
            "moves the env more."
        )
    if settings.n_features == "auto":
        return len(selection.weights)
    if settings.n_features > (rank := len(selection.candidates.scores)):
        raise ValueError(
            f"n_features={settings.n_features} is more than the {rank} independent directions in "
            'which the observation varied. Lower it, or use n_features="auto".'
        )
    return settings.n_features
