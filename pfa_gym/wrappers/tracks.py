"""The raw steps of envs in use, kept in bounded memory."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium import Space

from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import AnyArray, Flattener

_RETURNS_KEPT = 32


class Track:
    """One env's first episodes and its latest ones, each up to about a number of steps.

    Attributes
    ----------
    first : list of Rollout
        The first episodes, once they are no longer among the latest.
    returns : list of float
        Of the first few episodes and of the latest few.
    """

    def __init__(self, spaces: tuple[Space[Any], Space[Any]], first: int, latest: int) -> None:
        self.see, self.act = Flattener(spaces[0], "observation"), Flattener(spaces[1], "action")
        self.first: list[Rollout] = []
        self.returns: list[float] = []
        self._latest: deque[Rollout] = deque()
        self._room, self._limit, self._held = first, latest, 0
        self._rows: list[AnyArray] = []
        self._actions: list[AnyArray] = []
        self._rewards: list[float] = []
        self._terminated = False

    def begin(self, row: AnyArray) -> None:
        """End the episode under way, and start one with this flat observation."""
        if self._rewards:
            self._latest.append(self.running())
            self._held += len(self._rewards)
            self.returns.append(sum(self._rewards))
            del self.returns[_RETURNS_KEPT:-_RETURNS_KEPT]
        while self._latest and self._held - len(self._latest[0]) >= self._limit:
            self._held -= len(oldest := self._latest.popleft())
            if self._room > 0:
                self.first.append(oldest)
                self._room -= len(oldest)
        self._rows = [self.see.packed(row[None])]
        self._actions, self._rewards, self._terminated = [], [], False

    def add(self, action: AnyArray, reward: float, row: AnyArray, terminated: bool) -> None:
        """Note a step. If its episode's start was missed, the record starts after it."""
        if not self._rows:
            self.begin(row)
            return
        if len(self._rewards) >= self._limit:  # An endless episode is cut into pieces.
            self.begin(self._rows[-1][0])
        self._rows.append(self.see.packed(row[None]))
        self._actions.append(action)
        self._rewards.append(reward)
        self._terminated = terminated

    def running(self) -> Rollout:
        """Return the episode under way, which may have no step yet."""
        actions = np.reshape(self._actions, (len(self._rewards), self.act.width))
        clipped = np.clip(actions, *self.act.bounds())
        rows = np.concatenate(self._rows) if self._rows else np.zeros((0, self.see.width))
        return Rollout(rows, clipped, np.array(self._rewards), self._terminated)

    def latest(self) -> list[Rollout]:
        """Return the latest episodes in their order, with no step missing."""
        return [*self._latest, *([self.running()] if self._rewards else [])]
