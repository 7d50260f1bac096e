"""The wrappers' fitting keywords, checked before any exploration is spent on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pfa_gym.analysis.expansions.families import resolve_expansion
from pfa_gym.analysis.objective import Method, Objective
from pfa_gym.analysis.parameters import check_choice, check_setting, check_whole


@dataclass(frozen=True)
class FitSettings:
    """How features are fitted.

    Parameters
    ----------
    method : {"pfa", "sfa"}
        What makes a direction a candidate: being predictable, or being slow.
    n_features : int or "auto"
        How many features. ``"auto"`` drops a direction only on held-out evidence.
    predictions : sequence of int or "auto"
        For each number, append the change of the features that is predicted for that many lags
        ahead under the mean exploration action, standardised. ``"auto"`` is ``(1,)`` for up to
        eight features; more get only what they lack of the state, and images their last change.
    order : int or "auto"
        How many past rows PFA reads (p), and how many the filter is first fitted on. At 1 there
        is no memory. ``"auto"`` gives the filter as many as the data can bear.
    horizon : int
        How many further predictions PFA iterates when it ranks directions (k).
    lag : int
        The steps from one row of history to the next (Δ).
    expansion : "auto", None, or whatever `PFA` takes
        ``"auto"`` adds a few nonlinear features where held-out episodes show a gain. It needs the
        default ``n_features`` and ``basis``, and adds none otherwise.
    relevance : bool
        Rank by what reward and termination depend on, and drop what has no bearing on them.
    basis : {"policy", "white"}
        ``"policy"`` keeps the directions' relative sizes in the standardised input.
        ``"white"`` gives uncorrelated features of unit variance, in their rank's order.
    use_actions : bool
        Whether actions help to rank directions, to predict and to filter. `relevance` reads them
        either way.
    filter : "auto" or False
        ``"auto"`` takes sensor noise off the features where held-out steps show some. Unless
        ``n_features`` is a number, it appends hidden rates even with ``predictions=()``. With
        False the features are those of `FeatureModel.transform`.
    """

    method: Method = "pfa"
    n_features: int | Literal["auto"] = "auto"
    predictions: Sequence[int] | Literal["auto"] = "auto"
    order: int | Literal["auto"] = "auto"
    horizon: int = 0
    lag: int = 1
    expansion: Any = "auto"
    relevance: bool = True
    basis: Literal["policy", "white"] = "policy"
    use_actions: bool = True
    filter: Literal["auto", False] = "auto"

    def __post_init__(self) -> None:
        check_choice("method", self.method, "pfa", "sfa")
        check_choice("basis", self.basis, "policy", "white")
        check_choice("relevance", self.relevance, True, False)
        check_choice("use_actions", self.use_actions, True, False)
        check_choice("filter", self.filter, "auto", False)
        check_whole("n_features", self.n_features, 1, 100_000, "auto")
        check_setting("order", self.order, "auto")
        check_setting("horizon", self.horizon)
        check_setting("lag", self.lag)
        if not (isinstance(self.expansion, str) and self.expansion == "auto"):
            resolve_expansion(self.expansion)
        if not (isinstance(self.predictions, str) and self.predictions == "auto"):
            object.__setattr__(self, "predictions", _steps_ahead(self.predictions))
        # NumPy's integers do not go into JSON.
        for name in ("n_features", "order", "horizon", "lag"):
            if (value := getattr(self, name)) != "auto":
                object.__setattr__(self, name, int(value))

    @property
    def objective(self) -> Objective:
        """What ranks the directions."""
        return Objective(self.method, self.order, self.horizon, self.lag, self.use_actions)


def _steps_ahead(predictions: object) -> tuple[int, ...]:
    if isinstance(predictions, str) or not isinstance(predictions, Sequence):
        raise ValueError(
            "predictions must list numbers of steps ahead, such as (1,), (1, 5) or (), or be "
            f'"auto", not {predictions!r}.'
        )
    for ahead in predictions:
        check_whole("Each of predictions", ahead, 1, 1000)
    return tuple(map(int, predictions))
