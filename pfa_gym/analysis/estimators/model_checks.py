"""Test a prediction model numerically against the criteria of section 3."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.stats import ortho_group

from pfa_gym.analysis.estimators.models import resolve_model
from pfa_gym.analysis.estimators.pfa import PFA
from pfa_gym.analysis.estimators.series import Series, holds_episodes
from pfa_gym.analysis.estimators.windows import training_windows
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.parameters import check_positive, check_whole


@dataclass(frozen=True)
class ModelCheck:
    """The worst violation found of each criterion, as a mean squared error of sphered data.

    Attributes
    ----------
    orthogonal_agnosticity : float
        Definition 1 (eq. 26).
    projective_agnosticity : float
        Definition 2 (eq. 27).
    commutation : float
        Definition 3 (eq. 28), which implies the first two and is not required.
    information_consistency : float
        Definition 4 (eq. 29).
    tolerance : float
    """

    orthogonal_agnosticity: float
    projective_agnosticity: float
    commutation: float
    information_consistency: float
    tolerance: float

    @property
    def violated(self) -> tuple[str, ...]:
        """The names of the criteria violated by more than the tolerance."""
        names = [field.name for field in fields(self)]
        return tuple(name for name in names if not getattr(self, name) <= self.tolerance)

    @property
    def passed(self) -> bool:
        """Whether the model meets the two criteria that Theorem 2 needs."""
        return not {"projective_agnosticity", "information_consistency"} & set(self.violated)

    def __bool__(self) -> bool:
        return self.passed


def check_model(
    model: Any,
    X: Any = None,
    *,
    order: int = 2,
    trials: int = 5,
    tolerance: float = 1e-6,
    seed: int = 0,
) -> ModelCheck:
    """Fit a model to random rotations and projections of a signal, and compare its errors.

    A violation disproves a criterion. Passing is evidence, on this signal, and no proof.

    Parameters
    ----------
    model : what `GeneralPFA` takes
    X : array of shape (T, d), list of such, or None
        The signal, which is sphered first. None is a mixture of three noisy sinusoids and noise.
    order : int
    trials : int
        The number of random rotations.
    tolerance : float
    seed : int

    Examples
    --------
    >>> from pfa_gym.analysis import DiagonalModel, LinearModel
    >>> check_model(LinearModel()).passed, check_model(DiagonalModel()).passed
    (True, False)
    """
    check_whole("trials", trials, 1, 10_000)
    check_positive("tolerance", tolerance)
    fit, rng = resolve_model(model).fit, np.random.default_rng(seed)
    if X is None:
        X = np.sin(np.arange(400)[:, None] * [0.2, 0.7, 1.9, 0.0]) + rng.normal(0, 0.3, (400, 4))
    episodes = list(X) if holds_episodes(X) else [X]
    white = Series(PFA(np.shape(episodes[0])[-1], order).fit_transform(episodes))
    history, targets = training_windows(white, order, 1)

    def residuals(directions: Array) -> Array:
        past, present = history @ directions, targets @ directions
        return present - fit(past, present)(past)

    n = targets.shape[1]
    plain = residuals(np.eye(n))
    worst = np.zeros(4)
    for _ in range(trials):
        rotation = ortho_group.rvs(n, random_state=rng).reshape(n, n)
        refitted, turned = residuals(rotation), plain @ rotation
        # Entry r - 1 is the error of the first r components.
        after, before = (np.cumsum(np.mean(each**2, axis=0)) for each in (refitted, turned))
        alone = [_error(residuals(rotation[:, :r])) for r in range(1, n + 1)]
        gaps = np.abs(after - before)
        worst = np.maximum(
            worst, [gaps[-1], gaps.max(), _error(refitted - turned), max(before - alone)]
        )
    agnostic, projective, commuting, consistent = worst.tolist()
    return ModelCheck(agnostic, projective, commuting, consistent, tolerance)


def _error(residuals: Array) -> float:
    return float(np.sum(residuals**2) / len(residuals))
