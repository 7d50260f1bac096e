"""Components that are each predictable from their own past alone (appendix A.2)."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import null_space
from sklearn.exceptions import ConvergenceWarning

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.estimators.criteria import Criterion, Predictability, Predictor, Signal
from pfa_gym.analysis.estimators.predictive import PredictiveExtractor
from pfa_gym.analysis.expansions.families import ExpansionLike
from pfa_gym.analysis.linalg import Array, regress
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.parameters import check_choice
from pfa_gym.analysis.solvers import least_errors, prediction_errors

_MOST_TURNS = 2000
_STABLE = 1e-9


@dataclass(frozen=True)
class SinglePredictability(Predictability):
    """Eq. 55, one component after another."""

    method: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, "pfa", "alternating")

    def extract(self, white: Signal) -> tuple[Array, Array]:
        moments = white.moments
        if moments.has_actions:
            raise ValueError(
                "A single component is predicted from its own past alone. Leave out actions, or "
                "use PFA."
            )
        found = np.zeros((moments.n_signals, 0))
        for _ in range(self.n_components):
            rest = null_space(found.T)
            found = np.column_stack([found, rest @ self._first(moments.project(rest))])
        singles = [moments.project(direction[:, None]) for direction in found.T]
        errors = [prediction_errors(single, self.order, 0).item() for single in singles]
        return np.maximum(errors, 0.0), found

    def predictor(self, features: Signal) -> Predictor:
        n = self.n_components
        weights = np.zeros((self.order, n, n))
        for i, unit in enumerate(np.eye(n)):
            single = Autoregression.fit(features.moments.project(unit[:, None]), self.order)
            weights[:, i, i] = single.weights.ravel()
        return Autoregression(weights, np.zeros(n))

    def _first(self, white: LaggedMoments) -> Array:
        if self.method == "alternating":
            return _alternate(white, self.order)
        return least_errors(prediction_errors(white, self.order, self.horizon))[1][:, 0]


def _alternate(white: LaggedMoments, order: int) -> Array:
    window = white.window([(lag, white.signal) for lag in range(order + 1)], order)
    blocks = window.reshape(order + 1, white.n_signals, order + 1, -1).transpose(0, 2, 1, 3).copy()

    def error_filter(lagged: Array) -> Array:
        return np.concatenate([[1.0], -regress(lagged[1:, 1:], lagged[1:, 0])])

    taps = error_filter(np.trace(blocks, axis1=2, axis2=3))  # eq. 61
    for _ in range(_MOST_TURNS):
        direction = least_errors(np.tensordot(np.outer(taps, taps), blocks))[1][:, 0]  # eq. 56
        before, taps = taps, error_filter(blocks @ direction @ direction)  # eq. 57
        if np.abs(taps - before).max() < _STABLE:
            break
    else:
        warnings.warn(
            f"A component was still changing after {_MOST_TURNS} turns. Try method='pfa'.",
            ConvergenceWarning,
            stacklevel=1,
        )
    return direction


class SingleComponentPFA(PredictiveExtractor):
    """Uncorrelated components, each predicted from its own past alone (appendix A.2).

    Each is sought in the part of the signal that is uncorrelated with those before it.
    ``errors_`` holds their errors by eq. 55 in that order, which need not be ascending.

    Parameters
    ----------
    n_components, order, horizon, lag, expansion
        As in `PFA`, without ``"auto"``. Only ``method="pfa"`` reads the horizon.
    method : {"pfa", "alternating"}
        PFA with r = 1, or eqs. 56 and 57 in turns from eq. 61, which may end in a local minimum.
    """

    def __init__(
        self,
        n_components: int = 2,
        order: int = 2,
        horizon: int = 4,
        lag: int = 1,
        expansion: ExpansionLike = None,
        method: Literal["pfa", "alternating"] = "pfa",
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.horizon = horizon
        self.lag = lag
        self.expansion = expansion
        self.method = method

    def _criterion(self) -> Criterion:
        return SinglePredictability(
            self.n_components, self.order, self.lag, self.horizon, False, self.method
        )
