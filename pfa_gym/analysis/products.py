"""Lagged products of many series in one pass, through a buffer of bounded size."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pfa_gym.analysis.linalg import Array

_BUFFER_ROWS = 4096


def lagged_products(
    series: Iterable[tuple[Array, Array]],
    origin: Array,
    depth: int,
    through: Callable[[Array], Array],
) -> Array:
    """Sum ``y(t) y(t - l)ᵀ`` for l = 0 … depth, where y is ``[signal, actions] - origin`` and 1.

    No product joins two series. The result has shape (depth + 1, width, width).
    """
    width = len(origin) + 1
    products = np.zeros((depth + 1, width, width))
    for rows in _packed(series, origin, depth, through):
        for lag in range(depth + 1):
            products[lag] += rows[depth:].T @ rows[depth - lag : len(rows) - lag]
    return products


def _packed(
    series: Iterable[tuple[Array, Array]],
    origin: Array,
    depth: int,
    through: Callable[[Array], Array],
) -> Iterator[Array]:
    """Yield buffers of rows, each led by the ``depth`` rows before it; zeros part the series."""
    full = depth + _BUFFER_ROWS
    buffer = np.zeros((full + depth, len(origin) + 1))
    end = depth
    for signal, actions in series:
        width = len(origin) - actions.shape[1]
        start = 0
        while start < len(signal):
            if end >= full:
                yield buffer[:end]
                buffer[:depth] = buffer[end - depth : end]
                end = depth
            stop = min(len(signal), start + full - end)
            rows = buffer[end : end + stop - start]
            np.subtract(through(signal[start:stop]), origin[:width], out=rows[:, :width])
            np.subtract(actions[start:stop], origin[width:], out=rows[:, width:-1])
            rows[:, -1] = 1.0
            end += stop - start
            start = stop
        buffer[end : end + depth] = 0.0
        end += depth
    yield buffer[:end]
