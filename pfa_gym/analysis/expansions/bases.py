"""Fitted expansions: stages that map a few columns to many nonlinear ones (the paper's h)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike, NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Stage


@dataclass(frozen=True, eq=False)
class Monomials(Stage):
    """Every product of 1 to ``degree`` columns, lowest degree first."""

    kind = "monomials"
    degree: int

    def __call__(self, rows: Array) -> Array:
        blocks = [rows]
        for earlier, last in monomial_factors(rows.shape[1], self.degree):
            blocks.append(blocks[-1].take(earlier, axis=1) * rows.take(last, axis=1))
        return np.concatenate(blocks, axis=1)


@dataclass(frozen=True, eq=False)
class LegendreProducts(Stage):
    """Products of the columns' Legendre polynomials, of total degree 1 to ``degree``."""

    kind = "legendre"
    degree: int

    def __call__(self, rows: Array) -> Array:
        n_rows, n_inputs = rows.shape
        table = legvander(rows, self.degree).reshape(n_rows, n_inputs * (self.degree + 1))
        first, *others = legendre_factors(n_inputs, self.degree)
        products = table.take(first, axis=1)
        for factor in others:
            products *= table.take(factor, axis=1)
        return np.asarray(products)


@dataclass(frozen=True, eq=False)
class Cosines(Stage):
    """``cos(rows @ frequencies + phases)``."""

    kind = "cosines"
    frequencies: Array
    phases: Array

    def __call__(self, rows: Array) -> Array:
        return np.cos(rows @ self.frequencies + self.phases)


@dataclass(frozen=True, eq=False)
class RadialBumps(Stage):
    """Gaussians of standard deviation ``radius`` around the centres, scaled to sum to one."""

    kind = "radial_bumps"
    centres: Array
    radius: float

    @cached_property
    def _exponents(self) -> tuple[Array, Array]:
        # A row's own squared length is common to all bumps, and cancels in the scaling.
        slopes = np.ascontiguousarray(self.centres.T) / self.radius**2
        return slopes, -0.5 * np.sum(self.centres.T * slopes, axis=0)

    def __call__(self, rows: Array) -> Array:
        slopes, offsets = self._exponents
        bumps = rows @ slopes
        bumps += offsets
        bumps -= bumps.max(axis=1, keepdims=True)
        # The floor keeps products of bumps clear of subnormal numbers, which are slow.
        np.exp(np.maximum(bumps, -100.0, out=bumps), out=bumps)
        bumps /= bumps.sum(axis=1, keepdims=True)
        return bumps


@dataclass(frozen=True)
class Function(Stage):
    """A user's function of rows. It works in memory, and cannot be stored."""

    function: Callable[[Array], ArrayLike]

    def __call__(self, rows: Array) -> Array:
        expanded = np.asarray(self.function(rows.astype(np.float64)), dtype=np.float64)
        if expanded.ndim != 2 or len(expanded) != len(rows):
            raise ValueError(
                f"The expansion turned rows of shape {rows.shape} into shape {expanded.shape}. "
                f"Return a 2-D array of {len(rows)} rows, one for each row given."
            )
        if not np.isfinite(expanded).all():
            raise ValueError(
                "The expansion returned NaN or infinity. Make it finite over the input's range."
            )
        return expanded


def _terms(n_inputs: int, degree: int) -> list[tuple[int, ...]]:
    return list(combinations_with_replacement(range(n_inputs), degree))


@cache
def monomial_factors(n_inputs: int, degree: int) -> list[NDArray[np.intp]]:
    """For each degree from 2: which monomial of the degree below times which column."""
    factors = []
    for below in range(1, degree):
        position = {term: i for i, term in enumerate(_terms(n_inputs, below))}
        pairs = [(position[term[:-1]], term[-1]) for term in _terms(n_inputs, below + 1)]
        factors.append(np.array(pairs).T.copy())
    return factors


@cache
def legendre_factors(n_inputs: int, degree: int) -> NDArray[np.intp]:
    """Each product's places in the table of polynomials. Place 0 holds ones, and pads."""
    terms = [term for total in range(1, degree + 1) for term in _terms(n_inputs, total)]
    factors = np.zeros((min(n_inputs, degree), len(terms)), dtype=np.intp)
    for i, term in enumerate(terms):
        places = [column * (degree + 1) + term.count(column) for column in sorted(set(term))]
        factors[: len(places), i] = places
    return factors
