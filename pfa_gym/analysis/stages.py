"""Frozen, memoryless steps from an observation to its features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pfa_gym.analysis.linalg import Array

CHUNK_ROWS = 1024
"""The rows that pass through stages at a time, where there may be many."""

STAGE_KINDS: dict[str, type["Stage"]] = {}
"""The stages that can be stored, by the name under which they are."""


@dataclass(frozen=True, eq=False)
class Stage(ABC):
    """A map from rows of shape (N, d) to new rows.

    A subclass that sets ``kind`` can be stored: each of its fields is then an array or a JSON
    scalar, and a constructor keyword.
    """

    kind: ClassVar[str | None] = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if kind := vars(cls).get("kind"):
            STAGE_KINDS[kind] = cls

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """Map the rows, leaving them as they are."""


@dataclass(frozen=True, eq=False)
class Linear(Stage):
    """``(rows - mean) @ matrix``."""

    kind = "linear"
    mean: Array
    matrix: Array

    def __call__(self, rows: Array) -> Array:
        return (rows - self.mean) @ self.matrix

    def then(self, matrix: Array) -> "Linear":
        """Return this map followed by a product with ``matrix``."""
        return Linear(self.mean, self.matrix @ matrix)

    def first(self, n: int) -> "Linear":
        """Return the map to the first ``n`` outputs."""
        return Linear(self.mean, self.matrix[:, :n].copy())


@dataclass(frozen=True, eq=False)
class Clip(Stage):
    """Limit every value to ± ``limit``."""

    kind = "clip"
    limit: float

    def __call__(self, rows: Array) -> Array:
        return np.minimum(np.maximum(rows, -self.limit), self.limit)


@dataclass(frozen=True, eq=False)
class Bound(Stage):
    """Hold each column between its own ``low`` and ``high``."""

    kind = "bound"
    low: Array
    high: Array

    def __call__(self, rows: Array) -> Array:
        return np.minimum(np.maximum(rows, self.low), self.high)


def apply_stages(stages: Iterable[Stage], rows: Array) -> Array:
    """Pass rows through the stages in order."""
    for stage in stages:
        rows = stage(rows)
    return rows


def chunks(rows: Array) -> list[Array]:
    """Cut rows into pieces whose expansion stays small."""
    return [rows[start : start + CHUNK_ROWS] for start in range(0, len(rows) or 1, CHUNK_ROWS)]


def apply_in_chunks(stages: Sequence[Stage], rows: Array) -> Array:
    """Pass any number of rows through the stages, holding only a chunk of what lies between."""
    return np.concatenate([apply_stages(stages, chunk) for chunk in chunks(rows)])
