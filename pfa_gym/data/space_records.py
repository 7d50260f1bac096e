"""Spaces as plain data for a file, and what differs between two of them."""

from math import prod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pfa_gym.data.spaces import leaves, subscripts

_OPTIONAL = ("dtype", "listed", "assumed")
"""Keys that a record holds only where they are needed, so that older fingerprints stay valid."""


class AssumedBox(spaces.Box):
    """Stands in for a space that a recording does not state: only its width is known.

    A model that was fitted with it suits any env whose values are that many numbers. A width of
    zero says that no actions were recorded, and suits every action space.
    """

    def __init__(self, width: int) -> None:
        super().__init__(-np.inf, np.inf, (width,), np.float64)


def to_record(space: Any) -> dict[str, Any]:
    """Describe a space by JSON values and arrays."""
    if isinstance(space, AssumedBox):
        return {"kind": "Box", "low": space.low, "high": space.high, "assumed": True}
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [[key, to_record(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [to_record(part) for part in space.spaces]}
    if isinstance(space, spaces.Box):
        return {"kind": "Box", "low": space.low, "high": space.high}
    if isinstance(space, spaces.Discrete):
        dtype = {} if space.dtype == np.int64 else {"dtype": str(space.dtype)}
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)} | dtype
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "n": space.nvec, "start": space.start}
    listed = {"listed": True} if space.n == (space.shape[0],) else {}  # [3] is unequal to 3
    return {"kind": "MultiBinary", "shape": list(space.shape)} | listed


def from_record(record: dict[str, Any]) -> Space[Any]:
    """Rebuild the space that `to_record` described."""
    match record:
        case {"kind": "Dict", "parts": parts}:
            return spaces.Dict([(key, from_record(part)) for key, part in parts])
        case {"kind": "Tuple", "parts": parts}:
            return spaces.Tuple([from_record(part) for part in parts])
        case {"kind": "Box", "low": low, "assumed": True}:
            return AssumedBox(len(low))
        case {"kind": "Box", "low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype)
        case {"kind": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"kind": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"kind": "MultiDiscrete", "n": n, "start": start}:
            return spaces.MultiDiscrete(n, n.dtype, start=start)
        case {"kind": "MultiBinary", "shape": shape}:
            return spaces.MultiBinary(shape if len(shape) > 1 or "listed" in record else shape[0])
    raise ValueError(f"it holds a space of the unknown kind {record['kind']!r}")


def differences(fitted: Space[Any], given: Space[Any], name: str) -> list[str]:
    """List how an env's space differs from the one that a model was fitted for.

    The order of a Dict's keys is no difference, since its values are read by key.

    >>> differences(spaces.Box(-1, 1, (4,)), spaces.Box(-1, 1, (3,)), "observation")
    ['observation: its shape is (4,) in the model and (3,) in the env']
    """
    if isinstance(fitted, AssumedBox):
        (width,) = fitted.shape
        if not width or (given.shape is not None and prod(given.shape) == width):
            return []
        return [f"{name}: the recording had {width:,} columns, and the env's space is {given}"]
    ours, theirs = dict(leaves(fitted)), dict(leaves(given))
    found = []
    for path in ours | theirs:
        if path not in ours or path not in theirs:
            owner, space = ("model", ours[path]) if path in ours else ("env", theirs[path])
            problem = f"only the {owner} has this {type(space).__name__} of shape {space.shape}"
        else:
            problem = _first_difference(_traits(ours[path]), _traits(theirs[path]))
        if problem:
            found.append(f"{name}{subscripts(path)}: {problem}")
    return found


def _traits(space: Space[Any]) -> dict[str, Any]:
    record = {key: value for key, value in to_record(space).items() if key not in _OPTIONAL}
    dtype = {"dtype": str(space.dtype)} if isinstance(space, spaces.Box) else {}
    return {"kind": record["kind"], "shape": str(space.shape)} | dtype | record


def _first_difference(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    for trait, value in ours.items():
        other = theirs[trait]
        if isinstance(value, np.ndarray):
            index = int(np.argmax(value != other)) if value.size else slice(0)
            trait, value, other = f"{trait} at index {index}", value.flat[index], other.flat[index]
        if np.any(value != other):
            return f"its {trait} is {value!s} in the model and {other!s} in the env"
    return ""
