"""What ``expansion=`` takes: the settings of each nonlinear expansion, and their names."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from math import comb

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.expansions.bases import (
    Cosines,
    Function,
    LegendreProducts,
    Monomials,
    RadialBumps,
)
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.parameters import check_positive, check_whole
from pfa_gym.analysis.stages import Bound, Linear, Stage

_DEFAULT_WIDTH = 200
_MOST_FUNCTIONS = 5000
_ROWS_PER_CENTRE = 40


@dataclass(frozen=True)
class Expansion(ABC):
    """The settings of an expansion. Subclass it for one of your own that needs fitting.

    Parameters
    ----------
    max_inputs : int or None
        Wider input is first reduced to this many columns by the linear method.
    """

    max_inputs: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_whole("max_inputs", self.max_inputs, 1, 100_000, None)

    def n_inputs(self, available: int, widest: int) -> int:
        """Return how many of the available columns to expand, to stay within ``widest``."""
        return min(available, self.max_inputs or available)

    @abstractmethod
    def fit(self, rows: Array, widest: int) -> tuple[Stage, ...]:
        """Return the stages that expand standardised rows. The data bear ``widest`` columns."""


@dataclass(frozen=True)
class _Products(Expansion):
    degree: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("degree", self.degree, 1, 50)

    def width(self, n_inputs: int) -> int:
        """Return the number of columns that this many expand to."""
        return comb(n_inputs + self.degree, n_inputs) - 1

    def n_inputs(self, available: int, widest: int) -> int:
        counts = range(1, super().n_inputs(available, widest) + 1)
        return max((n for n in counts if self.width(n) <= widest), default=1)


@dataclass(frozen=True)
class Polynomial(_Products):
    """All monomials up to ``degree``: ``"quadratic"`` is 2 and ``"cubic"`` is 3."""

    degree: int = 2

    def fit(self, rows: Array, widest: int) -> tuple[Stage, ...]:
        return (Monomials(int(self.degree)),)


@dataclass(frozen=True)
class Legendre(_Products):
    """Legendre polynomials over the explored range, of total degree up to ``degree``.

    They span the same functions as `Polynomial`, and stay well conditioned at high degrees.
    """

    degree: int = 4

    def fit(self, rows: Array, widest: int) -> tuple[Stage, ...]:
        low, high = rows.min(axis=0), rows.max(axis=0)
        to_unit_box = Linear((low + high) / 2, np.diag(2 / (high - low)))
        return Bound(low, high), to_unit_box, LegendreProducts(int(self.degree))


@dataclass(frozen=True)
class _Kernel(Expansion):
    n_functions: int | None = None
    smoothness: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("n_functions", self.n_functions, 2, _MOST_FUNCTIONS, None)
        check_positive("smoothness", self.smoothness)
        check_whole("seed", self.seed, 0, 2**32 - 1)

    def _size(self, widest: int) -> int:
        return self.n_functions or max(2, min(_DEFAULT_WIDTH, widest))


@dataclass(frozen=True)
class Fourier(_Kernel):
    """Random Fourier features of a Gaussian kernel.

    Parameters
    ----------
    n_functions : int or None
        How many cosines. None is 200, or fewer if the data are few.
    smoothness : float
        The kernel's radius, as a share of the standardised rows' root mean square length.
    seed : int
    max_inputs : int or None
    """

    max_inputs: int | None = field(default=16, kw_only=True)

    def fit(self, rows: Array, widest: int) -> tuple[Stage, ...]:
        rng = np.random.default_rng(self.seed)
        shape = rows.shape[1], self._size(widest)
        frequencies = rng.normal(size=shape) / (self.smoothness * np.sqrt(shape[0]))
        return (Cosines(frequencies, rng.uniform(0, 2 * np.pi, shape[1])),)


@dataclass(frozen=True)
class RadialBasis(_Kernel):
    """Normalised radial basis functions on k-means centres.

    Parameters
    ----------
    n_functions : int or None
        How many centres. None is 200, or fewer if the data are few. There are never more centres
        than distinct rows.
    smoothness : float
        The functions' radius, in median distances from a centre to the nearest other.
    seed : int
    max_inputs : int or None
    """

    max_inputs: int | None = field(default=64, kw_only=True)

    def fit(self, rows: Array, widest: int) -> tuple[Stage, ...]:
        from sklearn.cluster import KMeans  # slow to import, and needed only here

        size = self._size(widest)
        # Sorted by length, the sample does not depend on the order of the episodes.
        by_length = np.argsort(np.einsum("ij,ij->i", rows, rows))
        sample = rows[by_length[:: max(1, len(rows) // (_ROWS_PER_CENTRE * size))]]
        if len(_distinct(sample)) <= size:
            sample = _distinct(rows)
        search = KMeans(min(size, len(sample)), n_init=1, max_iter=25, random_state=self.seed)
        with threadpool_limits(1):  # threads would add up the clusters in varying order
            centres = search.fit(sample).cluster_centers_
        gaps = np.asarray(KDTree(centres).query(centres, k=[2])[0])
        return (RadialBumps(centres, float(self.smoothness * np.median(gaps))),)


def _distinct(rows: Array) -> Array:
    """Return one of each set of rows that differ only by the rounding of earlier stages."""
    return rows[np.unique(rows.round(9) + 0.0, axis=0, return_index=True)[1]]


ExpansionLike = str | Expansion | Function | Callable[[Array], ArrayLike] | None

NAMED_EXPANSIONS: dict[str, Expansion] = {
    "quadratic": Polynomial(2),
    "cubic": Polynomial(3),
    "legendre": Legendre(),
    "fourier": Fourier(),
    "rbf": RadialBasis(),
}


def resolve_expansion(expansion: object) -> Expansion | Function | None:
    """Return what an ``expansion`` argument stands for, or raise a `ValueError`."""
    if isinstance(expansion, Expansion | Function | None):
        return expansion
    if isinstance(expansion, str) and expansion in NAMED_EXPANSIONS:
        return NAMED_EXPANSIONS[expansion]
    if callable(expansion) and not isinstance(expansion, type):
        return Function(expansion)
    raise ValueError(
        f"expansion must be None, one of {', '.join(map(repr, NAMED_EXPANSIONS))}, an object such "
        f"as Polynomial(4) or RadialBasis(400), or a function of rows, not {expansion!r}."
    )
