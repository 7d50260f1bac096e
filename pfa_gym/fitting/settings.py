"""The wrappers' fitting keywords, checked before any exploration is spent on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

OUTPUT_LIMIT = 30.0
"""Features and predictions are clipped to ± this many of exploration's standard deviations."""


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
        How many past rows a prediction reads (p). ``"auto"`` decides on held-out episodes.
    horizon : int
        How many further predictions PFA iterates when it ranks directions (k).
    lag : int
        The steps from one row of history to the next (Δ).
    expansion : "auto", None, or whatever `PFA` takes
        ``"auto"`` adds nonlinear features where held-out episodes show a gain.
    relevance : bool
        Rank by what reward and termination depend on, and drop what has no bearing on them.
    basis : {"policy", "white"}
        ``"policy"`` keeps the directions' relative sizes in the standardised input.
        ``"white"`` gives uncorrelated features of unit variance, in their rank's order.
    use_actions : bool
        Whether actions help to predict. They never enter a feature.
    """

    method: Literal["pfa", "sfa"] = "pfa"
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
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                allowed = " or ".join(map(repr, choices))
                raise ValueError(f"{name} must be {allowed}, not {value!r}.")
        for name, (least, most, *words) in _RANGES.items():
            if (value := getattr(self, name)) not in words:
                object.__setattr__(self, name, _whole(name, value, least, most, *words))
        if isinstance(self.predictions, str) or not isinstance(self.predictions, Sequence):
            raise ValueError(
                f"predictions must list numbers of steps ahead, such as (1,), (1, 5) or (), "
                f"not {self.predictions!r}."
            )
        steps = tuple(_whole("Each of predictions", each, 1, 1000) for each in self.predictions)
        object.__setattr__(self, "predictions", steps)


_CHOICES: dict[str, tuple[object, ...]] = {
    "method": ("pfa", "sfa"),
    "basis": ("policy", "white"),
    "relevance": (True, False),
    "use_actions": (True, False),
}
_RANGES: dict[str, tuple[int, int] | tuple[int, int, str]] = {
    "n_features": (1, 100_000, "auto"),
    "order": (1, 100, "auto"),
    "horizon": (0, 100),
    "lag": (1, 1000),
}


def _whole(name: str, value: object, least: int, most: int, *words: object) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        others = "".join(f" or {word!r}" for word in words)
        raise ValueError(
            f"{name} must be a whole number from {least} to {most:,}{others}, not {value!r}."
        )
    return int(value)
