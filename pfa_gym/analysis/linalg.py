"""The linear algebra that every solver shares: rank truncation, regression and signs."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

RANK_TOLERANCE = 1e-11
"""Eigenvalues of a correlation matrix below this share of the largest count as zero."""


def inverse_root(covariance: Array, tolerance: float = RANK_TOLERANCE) -> Array:
    """Return S of shape (d, rank) with ``S.T @ covariance @ S`` the identity.

    The rank is judged on standardised columns, so it does not depend on their units.
    ``S @ S.T`` is the paper's thresholded inverse (section 2.2).
    """
    variances = np.diag(covariance)
    moving = variances > 0
    scale = np.sqrt(variances[moving])
    values, vectors = np.linalg.eigh(covariance[np.ix_(moving, moving)] / np.outer(scale, scale))
    kept = values > tolerance * values.max(initial=0.0)
    root = np.zeros((len(covariance), np.count_nonzero(kept)))
    root[moving] = vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]
    return root


def independent_columns(covariance: Array, rounding: Array) -> list[int]:
    """List the columns that earlier ones do not determine, up to each one's rounding variance."""
    floor = rounding + RANK_TOLERANCE * np.diag(covariance)
    white = np.zeros_like(covariance)
    kept: list[int] = []
    for column in range(len(covariance)):
        earlier = white[: len(kept)]
        rest = -(earlier @ covariance[column]) @ earlier
        rest[column] += 1.0
        if (variance := rest @ covariance @ rest) > rest**2 @ floor:
            white[len(kept)] = rest / np.sqrt(variance)
            kept.append(column)
    return kept


def regress(gram: Array, cross: Array) -> Array:
    """Solve the normal equations ``gram @ weights = cross`` by the thresholded inverse."""
    if (scale := np.sqrt(np.maximum(np.diag(gram), 0.0))).all():
        correlation = gram / np.outer(scale, scale)
        if _clear_of_threshold(correlation):  # then a plain solve does the same, ten times as fast
            return np.asarray(np.linalg.solve(correlation, (cross.T / scale).T).T / scale).T
    root = inverse_root(gram)
    return root @ (root.T @ cross)


def _clear_of_threshold(correlation: Array) -> bool:
    """Prove that no eigenvalue counts as zero: the row sums bound the largest."""
    shifted = correlation.copy()
    shifted.flat[:: len(shifted) + 1] -= RANK_TOLERANCE * np.abs(shifted).sum(axis=1).max(initial=0)
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def pairwise_products(columns: Array, *before: Array) -> Array:
    """Return the product of each pair of columns, in the order of `numpy.triu_indices`.

    The columns of ``before`` come first, which spares a copy of the products in joining them.
    """
    by_column, n = np.ascontiguousarray(columns.T), columns.shape[1]
    start = sum(part.shape[1] for part in before)
    products = np.empty(
        (start + n * (n + 1) // 2, len(columns)), np.result_type(np.float32, columns)
    )
    if before:
        products[:start] = np.hstack(before).T
    for i in range(n):
        np.multiply(by_column[i], by_column[i:], out=products[start : start + n - i])
        start += n - i
    return products.T


def fix_signs(directions: Array, covariance: Array) -> Array:
    """Flip columns so that each feature rises with the input it correlates with most.

    Correlations ignore units and duplicated inputs. Near ties go to the earliest input.
    """
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    correlations = covariance @ directions / np.where(scale > 0, scale, 1.0)[:, None]
    sizes = np.abs(correlations)
    leading = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-6), axis=0)
    signs = np.where(correlations[leading, np.arange(directions.shape[1])] < 0, -1.0, 1.0)
    return directions * signs
