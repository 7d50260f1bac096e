"""Checks of the settings that users type."""

from math import inf
from numbers import Integral, Real

_RANGES = {"n_components": (1, 100_000), "order": (1, 100), "horizon": (0, 100), "lag": (1, 10_000)}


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
