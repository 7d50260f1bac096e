"""What each estimator minimises over the sphered signal."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.estimators.refinement import LONG_ORDER, refined
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.parameters import check_choice, check_setting
from pfa_gym.analysis.solvers import differences, least_errors, prediction_errors
from pfa_gym.analysis.stages import Stage

Predictor = Callable[[Array], Array]
"""Maps history of shape (N, order, n_signals + n_actions), newest first, to the next rows."""


@dataclass(frozen=True, eq=False)
class Signal:
    """A signal's moments, and a way to compute its rows where the criterion does not stream."""

    moments: LaggedMoments
    rows: Callable[[], Series]


@dataclass(frozen=True)
class Criterion(ABC):
    """An estimator's checked settings, and the part of fitting that is its own."""

    n_components: int
    order: int
    lag: int

    reversible: ClassVar[bool] = False
    """Whether it is the same with time reversed."""

    def __post_init__(self) -> None:
        for name in ("n_components", "order", "lag"):
            check_setting(name, getattr(self, name))

    @property
    def depth(self) -> int:
        """The longest lag whose moments are read."""
        return self.order

    @property
    def needs_all_rows(self) -> str | None:
        """What needs the rows themselves, so that the moments alone will not do."""
        return None

    def resolved(self, series: Series, stages: tuple[Stage, ...]) -> "Criterion":
        """Return the criterion with whatever it leaves to the data decided."""
        return self

    def for_reduction(self) -> "Criterion":
        """Return the criterion that narrows the input of an expansion."""
        return self

    def rows_needed(self, rank: int, n_actions: int) -> int:
        """Return how many rows one series needs; with fewer, noise can be fitted exactly."""
        return (self.order + 1) * rank + self.order * n_actions + 1

    @abstractmethod
    def extract(self, white: Signal) -> tuple[Array, Array]:
        """Return each feature's value of the criterion, and orthonormal directions (n, r)."""

    def predictor(self, features: Signal) -> Predictor:
        """Fit the prediction model to the features (eq. 17)."""
        return Autoregression.fit(features.moments, self.order)


@dataclass(frozen=True)
class Slowness(Criterion):
    """Eq. 3."""

    reversible = True

    def rows_needed(self, rank: int, n_actions: int) -> int:
        return rank + 2

    def extract(self, white: Signal) -> tuple[Array, Array]:
        return least_errors(differences(white.moments), self.n_components)

    def predictor(self, features: Signal) -> Predictor:
        """Return the model that slowness implies: each feature stays as it is."""
        n = self.n_components
        return Autoregression(np.eye(len(features.moments.origin), n)[None], np.zeros(n))


@dataclass(frozen=True)
class Predictability(Criterion):
    """Eq. 24."""

    horizon: int
    refine: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting("horizon", self.horizon)
        check_choice("refine", self.refine, True, False)

    @property
    def depth(self) -> int:
        return max(self.order + self.horizon, LONG_ORDER if self.refine else 0)

    def for_reduction(self) -> Criterion:
        return Predictability(self.n_components, self.order, self.lag, self.horizon, refine=False)

    def extract(self, white: Signal) -> tuple[Array, Array]:
        objective = prediction_errors(white.moments, self.order, self.horizon)
        errors, directions = least_errors(objective, self.n_components)
        if not self.refine:
            return errors, directions
        subspace = refined(white.moments, self.order, directions)
        errors, rotation = least_errors(subspace.T @ objective @ subspace)
        return errors, subspace @ rotation
