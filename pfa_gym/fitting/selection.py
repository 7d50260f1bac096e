"""From the method's directions to the ones that an agent gets, with the reason for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.stages import Linear
from pfa_gym.fitting.candidates import Candidates
from pfa_gym.fitting.cues import find_cues
from pfa_gym.fitting.relevance import Role, rank
from pfa_gym.fitting.rollouts import Rollout, mapped
from pfa_gym.fitting.separation import separate
from pfa_gym.fitting.traces import Traces
from pfa_gym.fitting.transitions import Transitions

_FEW = 0.2
"""Unpredictable directions below this share of all are not worth the risk of dropping unasked."""


@dataclass(frozen=True, eq=False)
class Selection:
    """All directions, best first; the first ``n_kept`` are worth keeping."""

    directions: Linear
    n_kept: int
    predictability: Array
    relevance: Array
    roles: list[Role]
    judged: bool

    def table(self, n_features: int) -> list[dict[str, Any]]:
        """Describe each direction in JSON values."""
        return [
            {
                "predictability": round(float(self.predictability[i]), 4),
                "relevance": round(float(self.relevance[i]), 4),
                "kept": i < n_features,
                "role": role.name.lower(),
                "reason": role.value,
            }
            for i, role in enumerate(self.roles)
        ]


def by_predictability(candidates: Candidates, reorder: bool) -> Selection:
    """Keep the method's order; with ``reorder``, put what held up on held-out episodes first."""
    predictable = candidates.predictable
    order = np.argsort(~predictable & reorder, kind="stable")
    return Selection(
        candidates.directions.then(np.eye(len(order))[:, order]),
        int(predictable.sum()),
        candidates.scores[order],
        np.zeros(len(order)),
        [Role.PREDICTABLE if passed else Role.NOISE for passed in predictable[order]],
        judged=False,
    )


def by_relevance(
    candidates: Candidates, train: Sequence[Rollout], test: Sequence[Rollout], scale: Array
) -> Selection:
    """Unmix the predictable directions and the cues, and rank them by their bearing on the task.

    ``scale`` is the standard deviation of each input.
    """
    steps = Transitions.of(mapped([*train, *test], candidates.directions))
    held_out = np.arange(len(steps)) >= sum(map(len, train))
    useful, noise = _split(steps, candidates.predictable, held_out)
    if not useful.size:
        return by_predictability(candidates, reorder=False)

    steps = steps.project(useful)
    traces = Traces.of(steps)
    filters = scale[:, None] * candidates.directions.matrix @ useful
    unmixing = separate(steps, traces, filters.T @ filters)
    ranking = rank(steps.project(unmixing), traces)

    order = sorted(ranking.order, key=lambda source: not ranking.kept[source])
    basis = np.hstack([useful @ unmixing[:, order], noise])
    return Selection(
        candidates.directions.then(basis),
        int(ranking.kept.sum()),
        candidates.scores @ basis**2,
        np.concatenate([ranking.strengths[order], np.zeros(noise.shape[1])]),
        [ranking.roles[source] for source in order] + [Role.NOISE] * noise.shape[1],
        ranking.judged,
    )


def _split(steps: Transitions, predictable: Mask, held_out: Mask) -> tuple[Array, Array]:
    """Return orthonormal bases of what may be of use, and of the rest."""
    identity = np.eye(len(predictable))
    if np.mean(~predictable) < _FEW:
        return identity, identity[:, :0]
    useful = np.hstack([identity[:, predictable], find_cues(steps, predictable, held_out)])
    return useful, np.linalg.qr(useful, mode="complete")[0][:, useful.shape[1] :]
