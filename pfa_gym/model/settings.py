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
    predictions : sequence of int
        For each number, append the change of the features that is predicted for that many lags
        ahead under the mean exploration action, standardised. ``()`` gives features alone.
    order : int or "auto"
        How many past rows a prediction reads (p). ``"auto"`` picks 1 to 4 on held-out episodes,
        and lets a noisy feature whose rate no other holds follow its own trend over five rows.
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
        Whether actions help to predict. They never enter a feature.
    """

    method: Method = "pfa"
    n_features: int | Literal["auto"] = "auto"
    predictions: Sequence[int] = (1,)
    order: int | Literal["auto"] = "auto"
    horizon: int = 0
    lag: int = 1
    expansion: Any = "auto"
    relevance: bool = True
    basis: Literal["policy", "white"] = "policy"
    use_actions: bool = True

    def __post_init__(self) -> None:
        check_choice("method", self.method, "pfa", "sfa")
        check_choice("basis", self.basis, "policy", "white")
        check_choice("relevance", self.relevance, True, False)
        check_choice("use_actions", self.use_actions, True, False)
        check_whole("n_features", self.n_features, 1, 100_000, "auto")
        check_setting("order", self.order, "auto")
        check_setting("horizon", self.horizon)
        check_setting("lag", self.lag)
        if not (isinstance(self.expansion, str) and self.expansion == "auto"):
            resolve_expansion(self.expansion)
        if isinstance(self.predictions, str) or not isinstance(self.predictions, Sequence):
            raise ValueError(
                f"predictions must list numbers of steps ahead, such as (1,), (1, 5) or (), "
                f"not {self.predictions!r}."
            )
        for ahead in self.predictions:
            check_whole("Each of predictions", ahead, 1, 1000)

        # NumPy's integers do not go into JSON.
        object.__setattr__(self, "predictions", tuple(map(int, self.predictions)))
        for name in ("n_features", "order", "horizon", "lag"):
            if (value := getattr(self, name)) != "auto":
                object.__setattr__(self, name, int(value))

    @property
    def objective(self) -> Objective:
        """What ranks the directions."""
        return Objective(self.method, self.order, self.horizon, self.lag, self.use_actions)
