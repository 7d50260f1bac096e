"""The one solve from moments to directions, for either method."""

from dataclasses import dataclass
from typing import Literal

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.solvers import (
    check_moves,
    differences,
    prediction_errors,
    smallest_first,
    sphering,
)
from pfa_gym.analysis.stages import Linear

Method = Literal["pfa", "sfa"]


@dataclass(frozen=True)
class Objective:
    """What makes a direction good: being predictable, or being slow.

    The fields are those of `FitSettings` that bear the same names.
    """

    method: Method = "pfa"
    order: int | Literal["auto"] = "auto"
    horizon: int = 0
    lag: int = 1
    use_actions: bool = True

    @property
    def depth(self) -> int:
        """The longest lag that the moments must hold."""
        if self.method == "sfa":
            return 1
        return nominal_order(self.order) + self.horizon

    def order_for(self, moments: LaggedMoments) -> int:
        """Return the rows read. Two reveal a hidden rate, if episodes are long enough for them."""
        if self.method == "sfa":
            return 1
        if self.order != "auto":
            return self.order
        return 2 if 2 * moments.count(2) >= moments.count(1) else 1

    def solve(self, moments: LaggedMoments) -> tuple[Array, Linear]:
        """Return each direction's error in ascending order, and the white directions."""
        sphere = sphering(moments)
        check_moves(sphere.matrix.shape[1])
        white = moments.project(sphere.matrix, sphere.mean)
        if self.method == "sfa":
            errors = differences(white)
        else:
            errors = prediction_errors(white, self.order_for(moments), self.horizon)
        return smallest_first(errors, sphere, moments.covariance)


def nominal_order(order: int | Literal["auto"]) -> int:
    """Return the most rows of history that an order may come to read."""
    return 2 if order == "auto" else order
