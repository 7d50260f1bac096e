"""From the method's directions to the ones that an agent gets, with the reason for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.objective import Objective
from pfa_gym.analysis.stages import Linear
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.transitions import Transitions
from pfa_gym.selection.candidates import Candidates, find_candidates
from pfa_gym.selection.links import complement
from pfa_gym.selection.relevance import Relevance, find_relevance

ROLES = {
    "outcome": "reward or termination depends on it",
    "driver": "the future of what is kept depends on it",
    "unproven": "exploration gave no evidence that it can go",
    "unrelated": "it is predictable, and the task can do without it",
    "noise": "it is not predictable, and the task can do without it",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """The method's directions, and what is known of their relevance."""

    candidates: Candidates
    relevance: Relevance

    @classmethod
    def of(
        cls,
        rollouts: Sequence[Rollout],
        objective: Objective,
        by_relevance: bool,
        may_keep_all: bool = False,
    ) -> Self:
        """Solve the method and, if asked, judge its directions by the task."""
        candidates = find_candidates(rollouts, objective)
        if not by_relevance:
            return cls(
                candidates, Relevance.unknown(len(candidates.scores), candidates.n_predictable)
            )
        steps, white = Transitions.of(rollouts), candidates.directions
        steps = replace(steps, now=white(steps.now), after=white(steps.after))
        return cls(candidates, find_relevance(steps, candidates, may_keep_all))

    @cached_property
    def weights(self) -> Array:
        """How much each of the first directions, which are worth keeping, matters: 0 to 1."""
        linked = self.relevance.linked.ranked()[1]
        return np.pad(linked, (0, self._kept.shape[1] - len(linked)), constant_values=1.0)

    def first(self, n: int) -> Linear:
        """Return the map from the input to the best ``n`` directions."""
        return self.candidates.directions.then(self._all[:, :n])

    def table(self, n_features: int, padded: bool) -> list[dict[str, Any]]:
        """Describe each direction in JSON values.

        ``padded`` says that any features beyond those worth keeping stay for want of evidence.
        """
        found, n_linked = self.relevance, len(self.relevance.linked)
        n_unproven = max(len(self.weights), n_features * padded)
        predictable = np.sum(self._all[: self.candidates.n_predictable] ** 2, axis=0) > 0.5
        roles = np.where(predictable, "unrelated", "noise").tolist()
        roles[:n_unproven] = ["unproven"] * len(roles[:n_unproven])
        read = np.sum((found.read.T @ self._all[:, :n_linked]) ** 2, axis=0) > 0.5
        roles[:n_linked] = np.where(read, "outcome", "driver").tolist()
        scores = self.candidates.scores @ self._all**2
        return [
            {
                "predictability": round(float(scores[i]), 4),
                "relevance": round(float(self.weights[i] ** 2), 4) if i < n_linked else 0.0,
                "kept": i < n_features,
                "role": role,
                "reason": ROLES[role],
            }
            for i, role in enumerate(roles)
        ]

    @cached_property
    def _kept(self) -> Array:
        linked, unproven = self.relevance.linked.ranked()[0], self.relevance.unproven
        if not linked.size:
            return np.linalg.qr(unproven)[0]
        others = np.linalg.qr(unproven)[0]
        axes, lengths, _ = np.linalg.svd(others - linked @ (linked.T @ others), full_matrices=False)
        return np.hstack([linked, self._in_order(axes[:, lengths**2 > 0.5])])

    @cached_property
    def _all(self) -> Array:
        return np.hstack([self._kept, self._in_order(complement(self._kept))])

    def _in_order(self, basis: Array) -> Array:
        """Turn orthonormal columns to follow the method's ranking."""
        ranks = np.arange(len(basis))
        return np.asarray(basis @ np.linalg.eigh((basis.T * ranks) @ basis)[1])
