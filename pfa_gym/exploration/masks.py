"""Which actions an env calls legal."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pfa_gym.data.layout import MASK_KEY
from pfa_gym.data.spaces import AnyArray
from pfa_gym.data.stacks import is_a, kind_of, layers, spaces_of

_METHOD = "action_masks"


class ActionMasks:
    """Reads masks from ``action_masks()``, else from the info, else from a Dict observation.

    A mask is flat, as in sb3-contrib: a flag for each option of each choice. One of another size
    is for the actions beneath some wrapper, and is passed over.
    """

    def __init__(self, env: Any) -> None:
        self._size = int(_options(spaces_of(env)[1]).sum())
        self._ask = _mask_method(env) if self._size else None

    def __call__(self, latest: Sequence[tuple[Any, Any, bool]]) -> list[AnyArray | None]:
        """Return each env's mask, given its observation and its info."""
        if not self._size:
            return [None] * len(latest)
        if self._ask:
            return [self._flat(mask) for mask in self._ask()]
        return [self._flat(_told(info, observation)) for observation, info, _ in latest]

    def _flat(self, mask: Any) -> AnyArray | None:
        if mask is None:
            return None
        flat = np.ravel(mask) if isinstance(mask, np.ndarray) else np.hstack(mask).ravel()
        return flat != 0 if len(flat) == self._size else None


def made_legal(action: Any, mask: AnyArray, space: Any, rng: np.random.Generator) -> Any:
    """Draw each illegal choice anew among the legal ones. A uniform action stays uniform."""
    start = getattr(space, "start", 0)
    choices = np.ravel(action - start)
    for index, allowed in enumerate(np.split(mask, np.cumsum(_options(space))[:-1])):
        if allowed.any() and not allowed[choices[index]]:
            choices[index] = rng.choice(np.flatnonzero(allowed))
    return (choices.reshape(space.shape) + start).astype(space.dtype)[()]


def _options(space: Space[Any]) -> AnyArray:
    """Return how many options each of an action's choices has."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2).ravel()
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel()
    return np.array([space.n] if isinstance(space, spaces.Discrete) else [], int)


def _told(*sources: Any) -> Any:
    holding = (each for each in sources if isinstance(each, Mapping) and MASK_KEY in each)
    return next((each[MASK_KEY] for each in holding), None)


def _mask_method(env: Any) -> Callable[[], Sequence[Any]] | None:
    """Return a function that asks every sub-env for its mask, if they have the method."""
    kind, base = kind_of(env), env.unwrapped
    if kind == "Env":
        return (
            (lambda: [env.get_wrapper_attr(_METHOD)()]) if env.has_wrapper_attr(_METHOD) else None
        )
    for layer in layers(env):
        if kind_of(layer) == kind and hasattr(type(layer), _METHOD):
            batched: Callable[[], Sequence[Any]] = getattr(layer, _METHOD)
            return batched
    if kind == "VecEnv":
        with suppress(NotImplementedError):
            return (lambda: env.env_method(_METHOD)) if env.has_attr(_METHOD) else None
    if is_a(base, "SyncVectorEnv", "AsyncVectorEnv") and all(
        base.call("has_wrapper_attr", _METHOD)
    ):
        return lambda: base.call(_METHOD)
    return None
