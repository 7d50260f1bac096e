"""Checks of the settings that users type."""

import secrets
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from math import inf
from numbers import Integral, Real
from typing import Any

_RANGES = {"n_components": (1, 100_000), "order": (1, 100), "horizon": (0, 100), "lag": (1, 10_000)}
_MOST = 2**32 - 1
DEFAULT_SEED = 0
"""Fixed, so that two wrappers on equal envs get the same features."""


def check_setting(name: str, value: object, *words: str) -> None:
    """Refuse a value of r, p, k or Δ that is out of its range and none of the words."""
    check_whole(name, value, *_RANGES[name], *words)


def check_whole(name: str, value: object, least: int, most: int, *words: str | None) -> None:
    """Refuse anything but a whole number in the range, or one of the words."""
    if isinstance(value, str | None) and value in words:
        return
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        others = "".join(f" or {word!r}" for word in words)
        raise ValueError(
            f"{name} must be a whole number from {least} to {most:,}{others}, not {value!r}."
        )


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def check_choice(name: str, value: object, *choices: object) -> None:
    """Refuse anything but one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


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
