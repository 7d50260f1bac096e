"""Look through a stack of wrappers of any kind, without importing Stable-Baselines3."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from gymnasium import Env, Space, Wrapper
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv, VectorWrapper

Kind = Literal["Env", "VectorEnv", "VecEnv"]


def is_a(layer: object, *names: str) -> bool:
    """Return whether an object's class, or a base of it, has one of the names."""
    return any(cls.__name__ in names for cls in type(layer).__mro__)


def kind_of(env: object) -> Kind:
    """Tell a single env, a Gymnasium vector env and a Stable-Baselines3 one apart."""
    if isinstance(env, Env):
        return "Env"
    if isinstance(env, VectorEnv):
        return "VectorEnv"
    if is_a(env, "VecEnv"):
        return "VecEnv"
    raise TypeError(
        "Expected a gymnasium.Env, a gymnasium.vector.VectorEnv or a Stable-Baselines3 VecEnv, "
        f"not {env!r}. Build one with gymnasium.make."
    )


def link_of(layer: object) -> str | None:
    """Return the name of the attribute in which a wrapper holds its env."""
    if isinstance(layer, Wrapper | VectorWrapper):
        return "env"
    return "venv" if is_a(layer, "VecEnvWrapper") else None


def sub_envs(layer: object) -> list[Any]:
    """Return a vector env's own list of sub-envs, if they live in this process."""
    return vars(layer)["envs"] if is_a(layer, "SyncVectorEnv", "DummyVecEnv") else []


def layers(env: Any) -> Iterator[Any]:
    """Yield every wrapper and env of a stack that lives in this process, outermost first."""
    yield env
    link = link_of(env)
    for inner in [getattr(env, link)] if link else sub_envs(env):
        yield from layers(inner)


def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
    """Return the observation space and the action space of one env of the stack."""
    if kind_of(env) == "VectorEnv":
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def name_of(env: Any) -> str | None:
    """Return the id of the innermost env, else its class, or None if neither can be told."""
    base = env.unwrapped
    # A sub-env's text crosses a process boundary even where its spec cannot be pickled.
    if is_a(base, "DummyVecEnv", "SubprocVecEnv"):
        text = base.env_method("__str__", indices=0)[0]
    elif is_a(base, "SyncVectorEnv", "AsyncVectorEnv"):
        text = base.call("__str__")[0]
    else:
        return str(getattr(getattr(base, "spec", None), "id", type(base).__name__))
    found = re.search(r"<([^<> ]+)( instance)?>+$", text)
    return found[1] if found else None


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    """Return when a vector env resets a finished sub-env. Next-step is Gymnasium's default."""
    # Sync and async envs write their mode into metadata that all envs of a class may share.
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))


def keeps_autoresets(env: VectorEnv) -> bool:
    """Return whether a sub-env that has ended resets on its next step even after ``reset()``.

    The workers of an ``AsyncVectorEnv`` without shared memory do so, as of Gymnasium 1.4.
    """
    base = env.unwrapped
    unshared = isinstance(base, AsyncVectorEnv) and not base.shared_memory
    return unshared and autoreset_mode(env) is AutoresetMode.NEXT_STEP


def finish_autoresets(env: VectorEnv, ended: Any) -> None:
    """Before a ``reset()``, use up the autoresets that would outlast it in the rows ``ended``."""
    if keeps_autoresets(env):
        base: Any = env.unwrapped
        for row in np.flatnonzero(ended):
            base.parent_pipes[row].send(("step", None))  # The worker ignores this action.
            base.parent_pipes[row].recv()
