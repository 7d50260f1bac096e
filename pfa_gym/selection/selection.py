"""From the method's directions to the ones that an agent gets, with the reason for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.stages import Linear
from pfa_gym.data.rollouts import Rollout, hold_out, mapped, moments_of
from pfa_gym.data.transitions import Transitions
from pfa_gym.model.settings import FitSettings
from pfa_gym.selection.candidates import Candidates, find_candidates
from pfa_gym.selection.compaction import LEAST_SOURCES, compact
from pfa_gym.selection.cues import find_cues
from pfa_gym.selection.leaks import find_leaks
from pfa_gym.selection.relevance import LINKED, Role, rank
from pfa_gym.selection.separation import separate
from pfa_gym.selection.traces import Traces

_FEW, _FEW_SHARE = 2, 0.2
"""So few unpredictable directions are not worth the risk of dropping: a state that exploration
hardly moved can hide below its sensor's noise."""
_CUE = 0.02
"""A source less predictable than this is a cue if an outcome depends on it, and else noise."""


@dataclass(frozen=True, eq=False)
class Direction:
    """A combination of the candidates, of unit length, and the verdict on it."""

    weights: Array
    role: Role
    kept: bool
    relevance: float = 0.0


@dataclass(frozen=True, eq=False)
class Selection:
    """All directions, best first. ``judged`` says if outcomes were a basis for dropping any."""

    candidates: Candidates
    directions: list[Direction]
    judged: bool = False

    @property
    def n_kept(self) -> int:
        """How many of the first directions are worth keeping."""
        return sum(direction.kept for direction in self.directions)

    def first(self, n: int) -> Linear:
        """Return the map from the input to the first ``n`` directions."""
        return self.candidates.directions.then(_matrix(self.directions[:n]))

    def table(self, n_features: int) -> list[dict[str, Any]]:
        """Describe each direction in JSON values."""
        return [
            {
                "predictability": round(float(self.candidates.scores @ direction.weights**2), 4),
                "relevance": round(direction.relevance, 4),
                "kept": i < n_features,
                "role": direction.role.name.lower(),
                "reason": direction.role.value,
            }
            for i, direction in enumerate(self.directions)
        ]


def select(rollouts: Sequence[Rollout], settings: FitSettings) -> Selection:
    """Solve the method, and rank its directions as the settings ask."""
    train, test = hold_out(rollouts)
    parts = [
        moments_of(part, settings.objective.depth, settings.lag, settings.use_actions)
        for part in (train, test)
    ]
    candidates = find_candidates(parts[0], parts[1], settings)
    if settings.relevance:
        selection = _by_relevance(candidates, train, test, settings)
    else:
        selection = _by_predictability(candidates)
        if settings.n_features != "auto":
            return selection
    return replace(selection, directions=sorted(selection.directions, key=lambda d: not d.kept))


def _by_predictability(candidates: Candidates) -> Selection:
    directions = [
        Direction(weights, Role.PREDICTABLE if passed else Role.NOISE, bool(passed))
        for weights, passed in zip(
            np.eye(len(candidates.scores)), candidates.predictable, strict=True
        )
    ]
    return Selection(candidates, directions)


def _by_relevance(
    candidates: Candidates, train: Sequence[Rollout], test: Sequence[Rollout], settings: FitSettings
) -> Selection:
    """Unmix the predictable directions and the cues, and rank them by their bearing on the task."""
    rollouts = mapped([*train, *test], candidates.directions)
    steps = Transitions.of(rollouts)
    held_out = np.arange(len(steps)) >= sum(map(len, train))
    useful, noise = _split(steps, candidates.predictable, held_out)
    if not useful.size:
        return _by_predictability(candidates)

    steps = steps.project(useful)
    traces = Traces.of(steps)
    scale = np.sqrt(np.maximum(np.diag(candidates.covariance), 0.0))
    filters = scale[:, None] * candidates.directions.matrix @ useful
    unmixing = separate(steps, traces, filters.T @ filters)
    sources = (useful @ unmixing).T
    faint = sources**2 @ candidates.scores < _CUE
    few = not noise.size and np.count_nonzero(faint) <= _FEW
    steps = steps.project(unmixing)
    ranking = rank(steps, traces, faint & few)
    if (unrelated := np.array([role == Role.UNRELATED for role in ranking.roles])).any():
        sources[ranking.kept] -= find_leaks(steps, ranking.kept, unrelated).T @ sources[unrelated]
        sources /= np.linalg.norm(sources, axis=1, keepdims=True)
    directions = [
        Direction(sources[i], ranking.roles[i], bool(ranking.kept[i]), float(ranking.strengths[i]))
        for i in ranking.order
    ]

    views = [each for each in directions if each.role in LINKED and not _is_cue(each, candidates)]
    if ranking.judged and len(views) >= LEAST_SOURCES:
        others = [each for each in directions if each not in views]
        directions = _compacted(views, rollouts, settings) + others
    directions += [Direction(weights, Role.NOISE, False) for weights in noise.T]
    return Selection(candidates, directions, ranking.judged)


def _split(steps: Transitions, predictable: Mask, held_out: Mask) -> tuple[Array, Array]:
    """Return orthonormal bases of what may be of use, and of the rest."""
    identity = np.eye(len(predictable))
    n_noise = np.count_nonzero(~predictable)
    if predictable.any() and (n_noise <= _FEW or n_noise < _FEW_SHARE * len(predictable)):
        return identity, identity[:, :0]
    useful = np.hstack([identity[:, predictable], find_cues(steps, predictable, held_out)])
    return useful, np.linalg.qr(useful, mode="complete")[0][:, useful.shape[1] :]


def _is_cue(direction: Direction, candidates: Candidates) -> bool:
    return direction.role == Role.OUTCOME and bool(candidates.scores @ direction.weights**2 < _CUE)


def _compacted(
    views: list[Direction], rollouts: Sequence[Rollout], settings: FitSettings
) -> list[Direction]:
    """Replace many sources by the method's directions among them.

    Each takes the role of the source that it holds most of, and their mean relevance.
    """
    sources = _matrix(views)
    mixing, enough = compact(mapped(rollouts, lambda rows: rows @ sources), settings)
    relevance = np.array([view.relevance for view in views])
    return [
        Direction(
            sources @ mix,
            views[np.argmax(mix**2)].role if i < enough else Role.REDUNDANT,
            i < enough,
            float(np.average(relevance, weights=mix**2)),
        )
        for i, mix in enumerate(mixing.T)
    ]


def _matrix(directions: Sequence[Direction]) -> Array:
    return np.column_stack([direction.weights for direction in directions])
