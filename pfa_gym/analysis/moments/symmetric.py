"""The two sums of products that SFA needs, which are the same with time reversed."""

import numpy as np

from pfa_gym.analysis.linalg import Array


class SymmetricProducts:
    """Sums of ``rows[t] rows[t]ᵀ``, and the symmetric part of those of ``rows[t] rows[t - 1]ᵀ``.

    Within a block, the sine transform turns both into weighted sums of the same symmetric
    products. The two together then cost little more than a covariance matrix does.
    """

    def __init__(self, width: int, block: int, n_blocks: int) -> None:
        steps = np.arange(1, block + 1)
        frequencies = np.pi * steps / (block + 1)
        self._waves = np.sqrt(2 / (block + 1)) * np.sin(np.outer(frequencies, steps))
        self._weights = np.vstack([np.ones(block), np.cos(frequencies)])
        self._spectra = np.empty((block, n_blocks, width))
        self._squares = np.empty((block, width, width))
        self._sums = np.zeros((2, width, width))

    def add(self, rows: Array) -> None:
        """Add a whole number of blocks, led by the row that came before them."""
        block = len(self._waves)
        blocks = rows[1:].reshape(-1, block, rows.shape[1])
        spectra = self._spectra[:, : len(blocks)]
        np.matmul(self._waves, blocks, out=spectra.transpose(1, 0, 2))
        for spectrum, square in zip(spectra, self._squares, strict=True):
            np.matmul(spectrum.T, spectrum, out=square)
        self._sums += np.tensordot(self._weights, self._squares, 1)
        self._sums[1] += rows[1::block].T @ rows[:-1:block]  # the pairs that straddle two blocks

    def total(self) -> Array:
        """Return the sums, of shape (2, width, width)."""
        return np.asarray(self._sums + self._sums.transpose(0, 2, 1)) / 2
