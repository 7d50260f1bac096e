"""The rows at one end of many episodes, kept to correct lagged products with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.products import fill_rows
from pfa_gym.analysis.stages import CHUNK_ROWS


@dataclass(frozen=True, eq=False)
class Edge:
    """Rows of shape (positions, episodes, width).

    Only their sums of products over the episodes matter, so merging may fold many episodes into
    fewer. Where episodes far outnumber columns, it is cheaper to map those sums than the rows,
    and the mapping is left ``pending``.
    """

    rows: Array
    pending: Array | None = None
    _known: dict[tuple[int, int], Array] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        series: Sequence[tuple[Array, Array]],
        span: slice,
        origin: Array,
        through: Callable[[Array], Array],
    ) -> Self:
        """Take the same span of rows from each series, in the form that `fill_rows` gives."""
        n = len(series[0][0][span])
        rows = np.empty((n, len(series), len(origin) + 1))
        step = max(1, CHUNK_ROWS // n)
        for start in range(0, len(series), step):
            some = series[start : start + step]
            signals = through(np.concatenate([signal[span] for signal, _ in some]))
            actions = np.concatenate([taken[span] for _, taken in some])
            fill_rows(
                rows[:, start : start + step].transpose(1, 0, 2),
                signals.reshape(len(some), n, signals.shape[1]),
                actions.reshape(len(some), n, actions.shape[1]),
                origin,
            )
        return cls(rows)

    @property
    def n_episodes(self) -> int:
        """The number of episodes that the rows stand for."""
        return round(float(self.rows[0, :, -1] @ self.rows[0, :, -1]))

    @property
    def first_sum(self) -> Array:
        """The sum of the episodes' rows at the first position."""
        return self._through(self.rows[0, :, -1] @ self.rows[0])

    def take_from(
        self, block: Array, positions: range, gap: int, later: slice, earlier: slice
    ) -> None:
        """Subtract ``row(i + gap)[later] row(i)[earlier]ᵀ``, over all episodes and positions i."""
        if self._is_crowded:
            for i in positions:
                if (i, gap) not in self._known:
                    product = self.rows[i + gap].T @ self.rows[i]
                    self._known[i, gap] = self._through(self._through(product).T).T
                block -= self._known[i, gap][later, earlier]
        elif positions:
            width = self.rows.shape[2]
            first = self.rows[positions.start + gap : positions.stop + gap].reshape(-1, width)
            second = self.rows[positions.start : positions.stop].reshape(-1, width)
            block -= np.dot(first[:, later].T, second[:, earlier])

    def mapped(self, mapping: Array) -> Self:
        """Return the edge with each row multiplied by a matrix that keeps its last entry."""
        mapping = mapping if self.pending is None else self.pending @ mapping
        if self.rows.shape[1] > 4 * len(mapping) and 2 * mapping.shape[1] > len(mapping):
            return type(self)(self.rows, mapping)
        return type(self)(np.tensordot(self.rows, mapping, 1))

    def __add__(self, other: Self) -> Self:
        """Join two edges, keeping memory bounded: a QR factor has the same sums of products."""
        rows = np.concatenate([edge._through(edge.rows) for edge in (self, other)], axis=1)
        n, n_episodes, width = rows.shape
        if n_episodes > 2 * n * width:
            factor = np.asarray(np.linalg.qr(np.hstack(list(rows)), mode="r"))
            rows = np.stack(np.hsplit(factor, n))
        return type(self)(rows)

    @property
    def _is_crowded(self) -> bool:
        """Whether products, which many windows share, are small enough beside the rows to keep."""
        return bool(2 * self.rows.shape[1] >= self.rows.shape[2])

    def _through(self, rows: Array) -> Array:
        return rows if self.pending is None else rows @ self.pending
