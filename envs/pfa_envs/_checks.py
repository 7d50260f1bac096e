"""Checks of constructor arguments and actions, with errors that say what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

CAMERA_SIDE = (4, 512)  # pixels


def check_count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number {_span(low, high)}, got {value!r}.")
    return int(value)


def check_amount(name: str, value: object, high: float = math.inf) -> float:
    """Return `value` as a float if it is a finite number from 0 to `high`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number {_span(0, high)}, got {value!r}.")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Raise unless `value` is one of `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def check_camera_shape(shape: Any) -> tuple[int, int]:
    """Return `shape` as a camera's (height, width)."""
    if np.shape(shape) != (2,):
        raise ValueError(f"camera_shape must be (height, width), got {shape!r}.")
    return (
        check_count("The camera's height", shape[0], *CAMERA_SIDE),
        check_count("The camera's width", shape[1], *CAMERA_SIDE),
    )


def check_action(action: Any, size: int) -> list[float]:
    """Return the `size` numbers of `action`, clipped to [-1, 1]."""
    values = np.asarray(action, dtype=np.float64).ravel().tolist()
    if len(values) != size or not all(map(math.isfinite, values)):
        raise ValueError(f"An action must hold {size} finite number(s), got {action!r}.")
    return [min(max(value, -1.0), 1.0) for value in values]


def _span(low: float, high: float) -> str:
    return f"of {low} or more" if high == math.inf else f"from {low} to {high}"
