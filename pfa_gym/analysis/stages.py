"""Frozen, memoryless steps from an observation to its features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pfa_gym.analysis.linalg import Array

CHUNK_ROWS = 1024
"""The rows that pass through stages at a time, where there may be many."""
_CHUNK_VALUES = 2**22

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

    def idle_within(self) -> tuple[Array | float, Array | float] | None:
        """Return the bounds between which values pass unchanged, if there are any."""
        return None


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

    def idle_within(self) -> tuple[float, float]:
        return -self.limit, self.limit


@dataclass(frozen=True, eq=False)
class SoftLimit(Stage):
    """Keep every value within ± ``limit``, and in its order however far out it is.

    Values up to ``knee`` pass unchanged. An excess e becomes ``g / (1 + g / (limit - knee))``,
    where ``g = knee · log(1 + e / knee)``.
    """

    kind = "soft_limit"
    knee: float
    limit: float

    def __call__(self, rows: Array) -> Array:
        within = np.minimum(np.maximum(rows, -self.knee), self.knee)
        if not (excess := rows - within).any():
            return within
        grown = self.knee * np.log1p(np.abs(excess) / self.knee)
        return np.asarray(
            within + np.copysign(grown / (1 + grown / (self.limit - self.knee)), rows)
        )

    def idle_within(self) -> tuple[float, float]:
        return -self.knee, self.knee


@dataclass(frozen=True, eq=False)
class Bound(Stage):
    """Hold each column between its own ``low`` and ``high``."""

    kind = "bound"
    low: Array
    high: Array

    def __call__(self, rows: Array) -> Array:
        return np.minimum(np.maximum(rows, self.low), self.high)

    def idle_within(self) -> tuple[Array, Array]:
        return self.low, self.high


@dataclass(frozen=True, eq=False)
class GlitchGuard(Stage):
    """Replace a value below its column's ``low``, or above its ``high``, by the ``usual`` one."""

    kind = "glitch_guard"
    low: Array
    high: Array
    usual: Array

    def __call__(self, rows: Array) -> Array:
        return np.where((rows < self.low) | (rows > self.high), self.usual, rows)

    def idle_within(self) -> tuple[Array, Array]:
        return self.low, self.high


SOFT_LIMIT = SoftLimit(10.0, 30.0)
"""What an agent's standardised inputs go through last."""


def apply_stages(stages: Iterable[Stage], rows: Array) -> Array:
    """Pass rows through the stages in order."""
    for stage in stages:
        rows = stage(rows)
    return rows


def chunks(rows: Array) -> list[Array]:
    """Cut rows into pieces whose expansion stays small."""
    step = min(CHUNK_ROWS, 1 + _CHUNK_VALUES // max(rows.shape[1], 1))
    return [rows[start : start + step] for start in range(0, len(rows) or 1, step)]


def apply_in_chunks(stages: Sequence[Stage], rows: Array) -> Array:
    """Pass any number of rows through the stages, holding only a chunk of what lies between."""
    return np.concatenate([apply_stages(stages, chunk) for chunk in chunks(rows)])
