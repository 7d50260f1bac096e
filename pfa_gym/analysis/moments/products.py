"""Lagged products of many series in one pass, through a buffer of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.spectral import SpectralProducts
from pfa_gym.analysis.moments.symmetric import SymmetricProducts
from pfa_gym.analysis.stages import CHUNK_ROWS

_DIRECT_ROWS = 2048
_LEAST_BLOCKS, _MOST_BLOCKS = 48, 256
_LEAST_SPECTRAL_WORK = 100
"""The transform pays for itself from about this product of width and depth."""


def lagged_products(
    series: Sequence[tuple[Array, Array]],
    origin: Array,
    depth: int,
    through: Callable[[Array], Array],
    symmetric: bool = False,
) -> Array:
    """Sum ``y(t) y(t - l)ᵀ`` for l = 0 … depth, where y is ``[signal, actions] - origin`` and 1.

    The signal is what ``through`` makes of the rows. No product joins two series. The result has
    shape (depth + 1, width, width). With ``symmetric``, only each sum's symmetric part is right.
    """
    width = len(origin) + 1
    n_rows = sum(len(rows) + depth for rows, _ in series)
    block = 16 if depth < 2 else 32 if depth < 5 else 64 if depth < 12 else 128
    if n_rows < _LEAST_BLOCKS * block or width * depth < _LEAST_SPECTRAL_WORK:
        products = np.zeros((depth + 1, width, width))
        for rows in _packed(series, origin, depth, through, min(n_rows, _DIRECT_ROWS), 1):
            for lag in range(depth + 1):
                products[lag] += rows[depth:].T @ rows[depth - lag : len(rows) - lag]
        return products
    n_buffers = -(-n_rows // (_MOST_BLOCKS * block))
    n_blocks = -(-n_rows // (n_buffers * block))
    spectral = (
        SymmetricProducts(width, block, n_blocks)
        if symmetric and depth == 1
        else SpectralProducts(width, depth, block, n_blocks)
    )
    for rows in _packed(series, origin, depth, through, n_blocks, block):
        spectral.add(rows)
    return spectral.total()


def _packed(
    series: Iterable[tuple[Array, Array]],
    origin: Array,
    depth: int,
    through: Callable[[Array], Array],
    n_blocks: int,
    block: int,
) -> Iterator[Array]:
    """Yield whole blocks of rows, led by the ``depth`` rows before them; zeros part the series."""
    full = depth + n_blocks * block
    buffer = np.zeros((full + depth, len(origin) + 1))
    end = depth
    for signal, actions in series:
        start = 0
        while start < len(signal):
            if end >= full:
                yield buffer[:full]
                buffer[:depth] = buffer[end - depth : end]
                end = depth
            stop = min(len(signal), start + full - end, start + CHUNK_ROWS)
            rows = buffer[end : end + stop - start]
            fill_rows(rows, through(signal[start:stop]), actions[start:stop], origin)
            end += stop - start
            start = stop
        buffer[end : end + depth] = 0.0
        end += depth
    last = min(full, end + (depth - end) % block)
    buffer[end:last] = 0.0
    yield buffer[:last]


def fill_rows(rows: Array, signal: Array, actions: Array, origin: Array) -> None:
    """Write ``[signal, actions] - origin`` and a 1 along the last axis of the rows."""
    n = signal.shape[-1]
    np.subtract(signal, origin[:n], out=rows[..., :n])
    if n < len(origin):
        np.subtract(actions, origin[n:], out=rows[..., n:-1])
    rows[..., -1] = 1.0
