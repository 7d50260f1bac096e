"""The signal on which the paper demonstrates PFA."""

import numpy as np

from pfa_gym.analysis.linalg import Array


def papers_signal(rng: np.random.Generator, n_rows: int) -> Array:
    """Return x(t) of section 2.3, with independent standard normal noise in each channel."""
    waves = np.sin(np.outer(np.arange(n_rows), [0.1, 0.2, 0.4]))
    return np.asarray(waves + rng.normal(size=(n_rows, 3)) * [0.7, 1.0, 5.3])
