"""Look for directions that go with other columns, and confirm them on held-out steps."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.linalg import eigh

from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.data.held_out import Split
from pfa_gym.selection.thresholds import LEAST_SHARE, MATTERS


@dataclass(frozen=True, eq=False)
class Links:
    """Directions, strongest first.

    Attributes
    ----------
    directions : ndarray of shape (d, n)
        Of unit length.
    sizes : ndarray of shape (n,)
        Each one's covariance, on held-out steps, with the mix of probes that it was found by.
    largest : ndarray of shape (n,)
        The most that each size could be, were it not for chance.
    real : ndarray of bool
        Whether the link is beyond chance, by its values or by their signs.
    noise : ndarray of shape (n,)
        The squared size below which a direction would be more error than signal.
    """

    directions: Array
    sizes: Array
    largest: Array
    real: Mask
    noise: Array

    def weighted(self, in_doubt: bool = False) -> Array:
        """Return the directions that are real and worth a feature, each times its size.

        ``in_doubt`` adds those that chance could explain, but that could as well matter.
        """
        likely = self.real | in_doubt & (self.largest > np.sqrt(MATTERS))
        worthy = self.sizes > np.sqrt(LEAST_SHARE + self.noise)
        return np.asarray((self.directions * self.sizes)[:, likely & worthy])


def find_links(
    probes: Array, signal: Array, split: Split, n: int, known: Array | None = None
) -> Links:
    """Find the ``n`` directions of a white signal that covary most with the probes.

    They are orthogonal to the orthonormal columns of ``known``. Each is picked on the steps that
    are not held out, judged on those that are, and then estimated anew from all.
    """
    known = np.zeros((signal.shape[1], 0)) if known is None else known
    n = min(n, probes.shape[1], signal.shape[1] - known.shape[1])
    if n < 1 or not split.held_out.any():
        return Links(known[:, :0], np.zeros(0), np.zeros(0), np.zeros(0, bool), np.zeros(0))
    unseen_probes, unseen_signal = probes[split.held_out], signal[split.held_out]
    whole = signal.T @ probes
    seen = whole - unseen_signal.T @ unseen_probes
    whole, seen = (cross - known @ (known.T @ cross) for cross in (whole, seen))
    if len(seen) < seen.shape[1]:
        mixes = _unit(seen.T @ _leading(seen @ seen.T, n))
    else:
        mixes = _leading(seen.T @ seen, n)
    ours = unseen_signal @ _unit(seen @ mixes).astype(signal.dtype)
    theirs = unseen_probes @ mixes.astype(probes.dtype)
    terms = ours * theirs
    # Values show a link that rests on rare steps, and signs one whose size varies a lot with time.
    both = np.hstack([terms, _signs(ours) * _signs(theirs)])
    lower, upper = split[split.held_out].interval(both, n_tests=2 * n)
    real = (lower[:n] > 0) | (lower[n:] > 0)
    noise = np.mean(terms**2, axis=0) * (len(known) - known.shape[1]) / len(signal)
    return Links(_unit(whole @ mixes), terms.mean(axis=0, dtype=float), upper[:n], real, noise)


def extended(basis: Array, directions: Array) -> Array:
    """Append to orthonormal columns whatever the directions add to their span, in order."""
    for direction in _unit(directions).T:
        rest = direction - basis @ (basis.T @ direction)
        if (length := np.linalg.norm(rest)) > 1e-4:
            basis = np.column_stack([basis, rest / length])
    return basis


def principal(weighted: Array, noise: float) -> Array:
    """Return the principal axes of weighted directions, as far as they exceed their errors.

    ``noise`` is the variance of each entry's error.
    """
    axes, lengths, _ = np.linalg.svd(weighted, full_matrices=False)
    noise *= np.sum(np.sqrt(weighted.shape)) ** 2
    return np.asarray((axes * lengths)[:, lengths**2 > max(LEAST_SHARE, noise)])


def complement(basis: Array) -> Array:
    """Return orthonormal columns that span what the given ones do not."""
    return np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]


def single(*columns: Array) -> Array:
    """Join columns in single precision, which is enough for a search and twice as fast."""
    return cast(Array, np.hstack(columns, dtype=np.float32))


def _leading(gram: Array, n: int) -> Array:
    return np.asarray(eigh(gram, subset_by_index=(len(gram) - n, len(gram) - 1))[1][:, ::-1])


def _signs(columns: Array) -> Array:
    signs = np.sign(columns)
    return np.asarray(signs - signs.mean(axis=0))


def _unit(columns: Array) -> Array:
    return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300))
