"""The keywords of `FeatureModel.fit` and of the wrappers, for type checkers and editors.

`FitSettings` and `explore` describe them and hold their defaults.
"""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pfa_gym.layout import Passthrough

if TYPE_CHECKING:
    from pfa_gym.exploration import ExplorationPolicy

DEFAULT_SEED = 0
"""Fixed, so that two wrappers on equal envs get the same features."""


class FitKeywords(TypedDict, total=False):
    """The fields of `FitSettings` other than the method."""

    n_features: int | Literal["auto"]
    predictions: Sequence[int]
    order: int | Literal["auto"]
    horizon: int
    lag: int
    expansion: Any
    relevance: bool
    basis: Literal["policy", "white"]
    use_actions: bool


class WrapperKeywords(FitKeywords, total=False):
    """What every wrapper takes besides its env and ``feature_model``."""

    passthrough: Passthrough
    seed: int | None
    exploration_steps: int | Literal["auto"]
    exploration_policy: "ExplorationPolicy"
    exploration_seconds: float | None
    progress: bool


def require_known(given: Mapping[str, Any], known: Sequence[str]) -> None:
    """Refuse a mistyped keyword, and suggest the one that was meant."""
    for name in given:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(known)}."
            raise TypeError(f"There is no keyword {name!r}. {hint}")


def whole_number(name: str, value: object, least: int) -> int:
    """Return a Python int. A float such as ``1e4`` will do."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
