"""Lagged products through the Fourier transform of blocks, at a cost nearly free of the depth."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pfa_gym.analysis.linalg import Array

_FREQUENCIES_AT_ONCE = 16


class SpectralProducts:
    """Sums of ``rows[t] rows[t - l]ᵀ`` for l = 0 … depth, over up to ``n_blocks`` blocks at a time.

    With A and B the blocks' cosine and sine sums at frequency ω, lag l gets
    ``cos(ωl) (AᵀA + BᵀB) + sin(ωl) (BᵀA - AᵀB)``. That takes only two products: BᵀA, and the
    symmetric (A + B)ᵀ(A + B).
    """

    def __init__(self, width: int, depth: int, block: int, n_blocks: int) -> None:
        self.depth, self.block = depth, block
        self._spectra = np.empty((len(_waves(depth + block, depth)[0]), n_blocks, width))
        self._pairs = np.empty((2 * _FREQUENCIES_AT_ONCE, width, width))
        self._sums = np.zeros((2 * (depth + 1), width * width))
        self._part = np.empty_like(self._sums)

    def add(self, rows: Array) -> None:
        """Add a whole number of blocks, led by the ``depth`` rows that came before them.

        Each block is taken with its own lead, whose products among themselves come off again.
        """
        windows = sliding_window_view(rows, self.depth + self.block, axis=0)
        blocks = windows[:: self.block].transpose(0, 2, 1)
        self._add_within(blocks, 1.0)
        self._add_within(blocks[:, : self.depth], -1.0)

    def total(self) -> Array:
        """Return the sums, of shape (depth + 1, width, width)."""
        plain, transposed = self._sums.reshape(2, self.depth + 1, *self._pairs.shape[1:])
        return np.asarray(plain + transposed.transpose(0, 2, 1))

    def _add_within(self, blocks: Array, sign: float) -> None:
        waves, weights = _waves(blocks.shape[1], self.depth)
        spectra = self._spectra[: len(waves), : len(blocks)]
        np.matmul(waves, blocks, out=spectra.transpose(1, 0, 2))
        for start in range(0, len(waves), len(self._pairs)):
            pairs = self._pairs[: len(waves) - start]
            for i in range(0, len(pairs), 2):
                cosines, sines = spectra[start + i : start + i + 2]
                np.matmul(sines.T, cosines, out=pairs[i])
                cosines += sines
                np.matmul(cosines.T, cosines, out=pairs[i + 1])
            shares = sign * weights[:, start : start + len(pairs)]
            self._sums += np.matmul(shares, pairs.reshape(len(pairs), -1), out=self._part)


@cache
def _waves(length: int, depth: int) -> tuple[Array, Array]:
    """Return cosines and sines in turn, and the weight of each pair of products in each lag.

    The period leaves room for every lag. Odd multiples of half its frequency avoid the special
    cases of a real transform, at zero and at the highest frequency.
    """
    n = (length + depth + 1) // 2
    frequencies = np.pi * (np.arange(n) + 0.5) / n
    phases = np.outer(frequencies, np.arange(length))
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(2 * n, length)
    turns = np.outer(np.arange(depth + 1), frequencies)
    cos, sin = np.cos(turns) / n, np.sin(turns) / n
    weights = np.stack([np.vstack([sin - cos, -sin - cos]), np.vstack([cos, 0 * cos])], axis=2)
    return waves, weights.reshape(2 * (depth + 1), 2 * n)
