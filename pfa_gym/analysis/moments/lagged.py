"""The one accumulator under every linear method: exact, mergeable lagged moments."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.edges import Edge
from pfa_gym.analysis.moments.products import lagged_products

Term = tuple[int, slice]
"""Some columns of the row that lies a given number of lags back."""


@dataclass(frozen=True, eq=False)
class LaggedMoments:
    """Second moments of windows that never cross an episode's boundary.

    A row is ``[signal, actions] - origin`` followed by a 1, so that sums and counts are moments
    too. Plain lagged products include pairs from windows that stick out of an episode; the rows
    at the episodes' edges are kept to take those pairs out again, for any window length.

    Attributes
    ----------
    products : ndarray of shape (depth + 1, width, width)
        The sum of ``row(t) row(t - l)ᵀ`` for each lag l.
    edges : dict of int to a pair of Edge
        First and last n rows of the episodes, where n is the length capped at depth + 1.
    origin : ndarray of shape (width - 1,)
        A point near the data, taken off to keep large offsets from costing precision.
    n_signals : int
        The width of the signal.
    has_actions : bool
        Whether actions were given, even of width zero. Predictors then get an intercept.
    """

    products: Array
    edges: dict[int, tuple[Edge, Edge]]
    origin: Array
    n_signals: int
    has_actions: bool

    @classmethod
    def of(
        cls,
        episodes: Sequence[Array],
        actions: Sequence[Array] | None = None,
        *,
        depth: int,
        lag: int = 1,
        through: Callable[[Array], Array] | None = None,
        origin: Array | None = None,
        symmetric: bool = False,
    ) -> Self:
        """Accumulate episodes for windows that reach up to ``depth`` lags of ``lag`` steps back.

        Row t of an episode's actions is the action taken at t. With ``lag`` above 1 an episode
        counts as that many interleaved series, whose actions are those of `actions_per_lag`.
        ``through`` maps the episodes' rows to the signal, a chunk at a time. Moments that will be
        added to others merge fastest if given their ``origin``. ``symmetric`` is faster, and serves
        only what is the same with time reversed, as SFA's objective is.
        """
        through = through or np.asarray
        series = list(_interleaved(episodes, actions, lag))
        origin = _typical_row(series, through) if origin is None else origin
        by_length = defaultdict(list)
        for pair in series:
            by_length[min(len(pair[0]), depth + 1)].append(pair)
        edges = {
            n: (
                Edge.of(group, slice(n), origin, through),
                Edge.of(group, slice(-n, None), origin, through),
            )
            for n, group in by_length.items()
        }
        products = lagged_products(series, origin, depth, through, symmetric)
        n_signals = len(origin) - series[0][1].shape[1]
        return cls(products, edges, origin, n_signals, actions is not None)

    @property
    def depth(self) -> int:
        """The longest lag held."""
        return len(self.products) - 1

    @property
    def n_actions(self) -> int:
        """The number of action columns."""
        return len(self.origin) - self.n_signals

    @property
    def signal(self) -> slice:
        """The signal's columns."""
        return slice(0, self.n_signals)

    @property
    def constant(self) -> Term:
        """The column of ones."""
        return 0, slice(len(self.origin), len(self.origin) + 1)

    @property
    def mean(self) -> Array:
        """The signal's mean over all rows."""
        return np.asarray(
            self.origin[self.signal] + self.products[0, -1, self.signal] / self.count()
        )

    @property
    def covariance(self) -> Array:
        """The signal's covariance over all rows, divided by their number as in the paper."""
        moments = self.products[0] / self.count()
        mean = moments[-1, self.signal]
        return np.asarray(moments[self.signal, self.signal] - np.outer(mean, mean))

    @property
    def mean_action(self) -> Array:
        """The mean of the action columns over all rows."""
        n = self.n_signals
        return np.asarray(self.origin[n:] + self.products[0, -1, n:-1] / self.count())

    @property
    def mean_start(self) -> Array:
        """The signal's mean over the episodes' first rows."""
        sums = np.sum([heads.first_sum for heads, _ in self.edges.values()], axis=0)
        return np.asarray(self.origin[self.signal] + sums[self.signal] / sums[-1])

    def count(self, reach: int = 0) -> int:
        """Count the rows that have ``reach`` lags of their own episode before them."""
        lacking = sum(min(n, reach) * heads.n_episodes for n, (heads, _) in self.edges.items())
        return round(float(self.products[0, -1, -1])) - lacking

    def window(self, terms: Sequence[Term], reach: int) -> Array:
        """Average the outer product of the joined terms over the rows that `count` counts."""
        sizes = [columns.stop - columns.start for _, columns in terms]
        spans = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        result = np.empty((sum(sizes), sum(sizes)))
        for i, first in enumerate(terms):
            for j, second in enumerate(terms[: i + 1]):
                block = self._block(first, second, reach)
                result[spans[i], spans[j]] = block
                result[spans[j], spans[i]] = block.T
        result /= self.count(reach)
        return result

    def project(self, matrix: Array, mean: Array | None = None) -> Self:
        """Return the moments of ``(signal - mean) @ matrix``, with the same actions."""
        n_in, n_out = matrix.shape
        mapping = np.zeros((len(self.origin) + 1, n_out + self.n_actions + 1))
        mapping[:n_in, :n_out] = matrix
        mapping[n_in:, n_out:] = np.eye(self.n_actions + 1)
        mapping[-1, :n_out] = (self.origin[:n_in] - (0.0 if mean is None else mean)) @ matrix
        return self._mapped(mapping, np.concatenate([np.zeros(n_out), self.origin[n_in:]]), n_out)

    def up_to(self, depth: int) -> Self:
        """Return the moments without the lags beyond ``depth``, which makes `project` cheaper."""
        return replace(self, products=self.products[: depth + 1])

    def __add__(self, other: Self) -> Self:
        """Merge with the moments of other episodes."""
        if not np.array_equal(self.origin, other.origin):
            shift = np.eye(len(self.origin) + 1)
            shift[-1, :-1] = other.origin - self.origin
            other = other._mapped(shift, self.origin, self.n_signals)
        edges = self.edges | other.edges
        for n in self.edges.keys() & other.edges.keys():
            (heads, tails), (more_heads, more_tails) = self.edges[n], other.edges[n]
            edges[n] = heads + more_heads, tails + more_tails
        return replace(self, products=self.products + other.products, edges=edges)

    def _mapped(self, mapping: Array, origin: Array, n_signals: int) -> Self:
        edges = {
            n: (heads.mapped(mapping), tails.mapped(mapping))
            for n, (heads, tails) in self.edges.items()
        }
        products = mapping.T @ self.products @ mapping
        return replace(self, products=products, edges=edges, origin=origin, n_signals=n_signals)

    def _block(self, first: Term, second: Term, reach: int) -> Array:
        (near, rows), (far, columns) = first, second
        if near > far:
            return self._block(second, first, reach).T
        gap = far - near
        block = self.products[gap, rows, columns].copy()
        for n, (heads, tails) in self.edges.items():
            # Each range lists the earlier rows of the pairs that no whole window holds.
            surplus = [(heads, range(n - gap))]
            if n > reach:
                surplus = [(heads, range(reach - far)), (tails, range(n - far, n - gap))]
            for edge, positions in surplus:
                edge.take_from(block, positions, gap, rows, columns)
        return block


def actions_per_lag(actions: Array, lag: int) -> Array:
    """Join in row t the actions t … t + lag - 1, which lead to the row one lag later.

    Past the end the last action repeats; no prediction within the episode reads those.
    """
    if lag == 1:
        return actions
    steps = np.minimum(np.arange(len(actions))[:, None] + np.arange(lag), len(actions) - 1)
    return np.reshape(actions[steps], (len(actions), lag * actions.shape[1]))


def _interleaved(
    episodes: Sequence[Array], actions: Sequence[Array] | None, lag: int
) -> Iterator[tuple[Array, Array]]:
    for index, episode in enumerate(episodes):
        taken = episode[:, :0] if actions is None else actions_per_lag(actions[index], lag)
        for phase in range(min(lag, len(episode))):
            yield episode[phase::lag], taken[phase::lag]


def _typical_row(series: Sequence[tuple[Array, Array]], through: Callable[[Array], Array]) -> Array:
    """Return a sample's median. It is exact for a constant column, whose moments are then zero."""
    some = series[:: max(1, len(series) // 16)]
    rows, actions = (
        np.vstack([part[:: max(1, len(part) // 16)] for part in parts])
        for parts in zip(*some, strict=True)
    )
    return np.asarray(np.median(np.hstack([through(rows), actions], dtype=np.float64), axis=0))
