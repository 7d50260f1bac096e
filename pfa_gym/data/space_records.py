"""Spaces as plain data for a file, and what differs between two of them."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pfa_gym.data.spaces import leaves, subscripts


def to_record(space: Any) -> dict[str, Any]:
    """Describe a space by JSON values and arrays."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [[key, to_record(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [to_record(part) for part in space.spaces]}
    if isinstance(space, spaces.Box):
        return {"kind": "Box", "low": space.low, "high": space.high}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "n": space.nvec, "start": space.start}
    return {"kind": "MultiBinary", "shape": list(space.shape)}


def from_record(record: dict[str, Any]) -> Space[Any]:
    """Rebuild the space that `to_record` described."""
    match record:
        case {"kind": "Dict", "parts": parts}:
            return spaces.Dict([(key, from_record(part)) for key, part in parts])
        case {"kind": "Tuple", "parts": parts}:
            return spaces.Tuple([from_record(part) for part in parts])
        case {"kind": "Box", "low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype)
        case {"kind": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"kind": "MultiDiscrete", "n": n, "start": start}:
            return spaces.MultiDiscrete(n, n.dtype, start=start)
        case {"kind": "MultiBinary", "shape": shape}:
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    raise ValueError(f"it holds a space of the unknown kind {record['kind']!r}")


def differences(fitted: Space[Any], given: Space[Any], name: str) -> list[str]:
    """List how an env's space differs from the one that a model was fitted for.

    The order of a Dict's keys is no difference, since its values are read by key.

    >>> differences(spaces.Box(-1, 1, (4,)), spaces.Box(-1, 1, (3,)), "observation")
    ['observation: its shape is (4,) in the model and (3,) in the env']
    """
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
    record = to_record(space)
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
