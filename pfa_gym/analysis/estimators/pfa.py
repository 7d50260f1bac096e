"""Predictable Feature Analysis with the paper's default model."""

from typing import Literal, cast

from pfa_gym.analysis.estimators.criteria import Criterion, Predictability
from pfa_gym.analysis.estimators.cross_validation import CrossValidated
from pfa_gym.analysis.estimators.predictive import PredictiveExtractor
from pfa_gym.analysis.expansions.families import ExpansionLike
from pfa_gym.analysis.parameters import check_setting

_STARTING_POINT = {"n_components": 1, "order": 2, "horizon": 4}


class PFA(PredictiveExtractor):
    """Predictable Feature Analysis: the white features that an autoregression predicts best.

    This is sections 2.2 and 2.3 of Richthofer and Wiskott. ``X`` is one series of shape (T, d) or
    a list of episodes. ``actions``, if given, help to predict and never enter a feature.

    Parameters
    ----------
    n_components : int or "auto"
        The number of features (r). Here and below, ``"auto"`` chooses on held-out data.
    order : int or "auto"
        How many past rows a prediction reads (p).
    horizon : int or "auto"
        How many further predictions are iterated, against overfitting (k).
    lag : int
        The steps from one row of history to the next (Δ).
    expansion : str, Expansion, callable or None
        The nonlinear expansion (h): ``"quadratic"``, ``"cubic"``, ``"legendre"``, ``"fourier"``,
        ``"rbf"``, an `Expansion` with other settings, or a function from rows to wider rows.
    refine : bool
        Go on from the paper's solution to features that their own past predicts better (eq. 19).

    Attributes
    ----------
    errors_ : ndarray of shape (r,)
        Each feature's share of eq. 24, divided by k + 1; ascending. White noise has 1.
    n_components_, order_, horizon_ : int
        The settings used, whether given or chosen.
    mean_, components_ : ndarrays of shape (d,) and (r, d)
        Without an expansion, the features are ``(X - mean_) @ components_.T``.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> wave = np.sin(0.9 * np.arange(1000))
    >>> X = np.column_stack([wave, rng.normal(size=(1000, 9))]) @ rng.normal(size=(10, 10))
    >>> pfa = PFA(n_components=1).fit(X[:800])
    >>> pfa.transform(X[800:]).shape
    (200, 1)
    >>> round(pfa.score(X[800:]), 3)
    1.0
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        order: int | Literal["auto"] = 2,
        horizon: int | Literal["auto"] = 4,
        lag: int = 1,
        expansion: ExpansionLike = None,
        refine: bool = False,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.horizon = horizon
        self.lag = lag
        self.expansion = expansion
        self.refine = refine

    def _criterion(self) -> Criterion:
        given = {name: getattr(self, name) for name in _STARTING_POINT}
        for name, value in given.items():
            check_setting(name, value, "auto")
        automatic = tuple(name for name, value in given.items() if value == "auto")
        given |= {name: _STARTING_POINT[name] for name in automatic}
        if automatic:
            return CrossValidated(**given, lag=self.lag, refine=self.refine, automatic=automatic)
        return Predictability(**given, lag=self.lag, refine=self.refine)

    @property
    def order_(self) -> int:
        """The order used."""
        return self._solution.criterion.order

    @property
    def horizon_(self) -> int:
        """The horizon used."""
        return cast(Predictability, self._solution.criterion).horizon
