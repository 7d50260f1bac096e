"""Means over seeds, with bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 5000


def interval(values: ArrayLike) -> NDArray[np.float64]:
    """Return the ends of a 95% percentile bootstrap interval for the mean over the first axis."""
    rows = np.asarray(values, dtype=np.float64)
    counts = np.random.default_rng(0).multinomial(
        len(rows), [1 / len(rows)] * len(rows), size=RESAMPLES
    )
    return np.quantile(counts @ rows / len(rows), [0.025, 0.975], axis=0)


@dataclass(frozen=True)
class Estimate:
    """A mean and its interval. One value has no interval.

    Examples
    --------
    >>> f"{Estimate.of([1, 2, 6]):.1f}", f"{Estimate.of([3]):.1f}"
    ('3.0 [1.0, 6.0]', '3.0')
    """

    mean: float
    bounds: tuple[float, float] | None

    @classmethod
    def of(cls, values: ArrayLike) -> "Estimate":
        """Summarise one value for each seed."""
        rows = np.asarray(values, dtype=np.float64)
        low, high = interval(rows)
        return cls(float(rows.mean()), (float(low), float(high)) if len(rows) > 1 else None)

    def __format__(self, spec: str) -> str:
        if self.bounds is None:
            return format(self.mean, spec)
        return f"{self.mean:{spec}} [{self.bounds[0]:{spec}}, {self.bounds[1]:{spec}}]"
