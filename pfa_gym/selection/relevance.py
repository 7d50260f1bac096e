"""Rank sources by their bearing on the task, and say which ones can go."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.data.transitions import Transitions
from pfa_gym.selection.dynamics import (
    Dynamics,
    accumulating,
    constant_in_episodes,
    moved_by_actions,
)
from pfa_gym.selection.outcomes import Outcomes
from pfa_gym.selection.traces import Traces

_STRONGEST = 0.7
_FAINT = 0.02
"""An effect on an outcome below this may be no more than a trace of imperfect unmixing."""


class Role(StrEnum):
    """Why a direction is kept or dropped, from the strongest claim to a place to the weakest."""

    OUTCOME = "reward or termination depends on it"
    DRIVER = "it drives a relevant direction"
    FOLLOWER = "a relevant direction drives it"
    ENTANGLED = "what actions do to it depends on the state"
    FREE = "actions move it without bound, so it may matter beyond the explored range"
    CONSTANT = "it is constant within an episode, as a goal would be"
    SPORADIC = "it was active too rarely to judge"
    FAINT = "its noise hides what it measures, and there are too few such to be worth dropping"
    MOVED = "actions move it, and nothing was seen to depend on it"
    PREDICTABLE = "it is predictable"
    UNRELATED = "it is predictable, but has no link to the task"
    REDUNDANT = "it is noisy, and adds little to the directions kept"
    NOISE = "it is not predictable"


LINKED = (Role.OUTCOME, Role.DRIVER, Role.FOLLOWER, Role.ENTANGLED)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The sources' order, and for each source its role, its strength and whether it stays.

    ``judged`` is False if the outcomes were no basis for dropping anything.
    """

    order: list[int]
    roles: list[Role]
    strengths: Array
    kept: Mask
    judged: bool


def rank(steps: Transitions, traces: Traces, faint: Mask) -> Ranking:
    """Grow the task's sources outwards from the outcomes, and sort the rest behind them.

    The ``faint`` ones stay in any case.
    """
    outcomes = Outcomes.of(steps)
    moved = moved_by_actions(steps, traces)
    task = _Task(steps, outcomes, Dynamics.fit(steps, traces.both, moved))
    task.grow()
    linked = ~task.rest

    # Outcomes that the agent was never seen to influence, such as a clock running out or the
    # distance of an object that it never touched, do not show what the task needs.
    steered = (moved | task.dynamics.responsive) & linked
    steerable = steered.any() or outcomes.reward_choices(steps, task.ranked)
    judged = bool(outcomes.frequent and linked.any() and steerable)

    claims = {
        Role.MOVED: moved,
        Role.FAINT: faint,
        Role.SPORADIC: task.dynamics.sporadic(steps),
        Role.CONSTANT: constant_in_episodes(steps),
        Role.FREE: accumulating(steps, moved & task.rest),
        Role.ENTANGLED: task.dynamics.entangled(steps, task.rest),
    }
    roles = [Role.UNRELATED if judged else Role.PREDICTABLE] * len(moved)
    for role, sources in claims.items():
        roles = [role if marked else old for marked, old in zip(sources, roles, strict=True)]
    roles = [task.roles.get(source, role) for source, role in enumerate(roles)]
    tiers = [max(list(Role).index(role), 1) for role in roles]
    speeds = np.mean((steps.after - steps.now) ** 2, axis=0)
    order = np.lexsort((speeds, -task.strengths, np.array(tiers))).tolist()

    # A few more features cost an agent little, and it may yet find a use for what it can move.
    kept = np.array([role not in (Role.MOVED, Role.UNRELATED) or not judged for role in roles])
    if np.count_nonzero(moved & ~linked & ~claims[Role.FREE]) <= np.count_nonzero(linked) / 4 + 2:
        kept |= moved
    return Ranking(order, roles, task.strengths, kept, judged)


class _Task:
    """The sources found so far to be linked to the outcomes.

    A source's strength is that of the weakest link on its strongest path to an outcome.
    """

    def __init__(self, steps: Transitions, outcomes: Outcomes, dynamics: Dynamics) -> None:
        self.steps, self.outcomes, self.dynamics = steps, outcomes, dynamics
        self.effects = dynamics.effects.copy()
        self.ranked: list[int] = []
        self.roles: dict[int, Role] = {}
        self.strengths = np.zeros(len(self.effects))
        self.rest = np.ones(len(self.effects), dtype=bool)

    def grow(self) -> None:
        """Add sources until no link is left.

        Each test is made given the sources found so far, so only the strongest findings of a
        round are taken: weaker ones may be mere stand-ins for them or for their drivers.
        """
        while self.rest.any() and self.outcomes.values.size:
            before = len(self.ranked)
            effects = self.outcomes.effects(self.steps, self.ranked, self.rest)
            for source in np.argsort(-effects)[: None if effects.max() > _FAINT else 1]:
                if effects[source] > _STRONGEST * effects.max():
                    self._add(int(source), Role.OUTCOME, effects[source])
            self._follow_links()
            if self.ranked and self.rest.any():
                found = self.dynamics.product_effects(self.steps, self.ranked, self.rest)
                self.effects = np.maximum(self.effects, found * (found > _STRONGEST * found.max()))
                self._follow_links()
            if len(self.ranked) == before:
                return

    def _follow_links(self) -> None:
        while self.rest.any():
            needed = np.array([self.roles.get(i) != Role.FOLLOWER for i in range(len(self.rest))])
            inward = np.minimum(self.effects, self.strengths * needed).max(axis=1) * self.rest
            either = np.maximum(self.effects, self.effects.T)
            any_way = np.minimum(either, self.strengths).max(axis=1) * self.rest
            strengths, role = (inward, Role.DRIVER) if inward.any() else (any_way, Role.FOLLOWER)
            if not strengths.any():
                return
            self._add(int(strengths.argmax()), role, strengths.max())

    def _add(self, source: int, role: Role, strength: float) -> None:
        self.ranked.append(source)
        self.roles[source] = role
        self.strengths[source] = strength
        self.rest[source] = False
