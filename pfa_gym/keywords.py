"""The keywords of `FeatureModel.fit` and of the wrappers, for type checkers and editors.

`FitSettings` and `explore` describe them and hold their defaults.
"""

import secrets
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pfa_gym.analysis.parameters import check_whole
from pfa_gym.layout import Passthrough

if TYPE_CHECKING:
    from pfa_gym.exploration import ExplorationPolicy

_MOST = 2**32 - 1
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


def whole_number(name: str, value: Any, least: int) -> int:
    """Return a Python int. A float such as ``1e4`` will do."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    check_whole(name, value, least, _MOST)
    return int(value)


def seed_from(seed: int | None) -> int:
    """Return a checked seed, or a fresh one for None."""
    return secrets.randbits(30) if seed is None else whole_number("seed", seed, least=0)
