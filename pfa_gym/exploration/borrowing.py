"""Keep exploration out of an env's logs and statistics, its screen and its random state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper

from pfa_gym.data.stacks import is_a, layers, link_of, sub_envs
from pfa_gym.exploration.drivers import Driver, driver_for

_BYPASSED = (
    "Monitor",
    "VecMonitor",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "VecVideoRecorder",
    "RenderCollection",
    "HumanRendering",
    "NormalizeReward",
)
"""Wrappers that count or show steps. They are taken out of the stack while it is explored."""


@contextmanager
def borrowed(env: Any) -> Iterator[Driver]:
    """Yield a driver for the env, and afterwards undo what driving it has changed.

    After an error nothing more is asked of the env, which may be a robot in trouble.
    """
    explored, base = _past_bypassed(env), env.unwrapped
    with ExitStack() as undo:

        def keep(owner: Any, *names: str) -> None:
            for name in names:
                undo.callback(setattr, owner, name, getattr(owner, name))

        for layer in layers(explored):
            if is_a(layer, "EpisodicLifeEnv"):  # Its reset() is a mere step until the game is over.
                layer.was_real_done = True
                keep(layer, "was_real_done")
            if link := link_of(layer):
                keep(layer, link)
                setattr(layer, link, _past_bypassed(getattr(layer, link)))
            elif isinstance(layer, Env):
                keep(layer, "_np_random", "_np_random_seed")
                if layer.render_mode == "human":
                    keep(layer, "render_mode")
                    layer.render_mode = None
            elif is_a(layer, "VecEnv"):  # Seeds and options that are queued for the next reset
                keep(layer, "_seeds", "_options")
                layer.set_options(None)
            if inner := sub_envs(layer):
                undo.callback(inner.__setitem__, slice(None), list(inner))
                inner[:] = map(_CopyLastObservation, inner)

        seed, driver = _next_seed(base), driver_for(explored)
        reward_statistics = _in_subprocesses(base, "return_rms")
        game_over = [True] * len(_in_subprocesses(base, "was_real_done"))
        _set_in_subprocesses(base, "was_real_done", game_over)
        yield driver
        # This reaches the generators that cannot be put back: a wrapper's own, or a subprocess's.
        _set_in_subprocesses(base, "was_real_done", game_over)
        driver.reset(seed)
        _set_in_subprocesses(base, "was_real_done", game_over)
        _set_in_subprocesses(base, "return_rms", reward_statistics)


class _CopyLastObservation(Wrapper[Any, Any, Any, Any]):
    """A vector env keeps a last observation uncopied, and a reset may reuse its buffer."""

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation = deepcopy(observation) if terminated or truncated else observation
        return observation, reward, terminated, truncated, info


def _past_bypassed(env: Any) -> Any:
    while is_a(env, *_BYPASSED) and (link := link_of(env)):
        env = getattr(env, link)
    return env


def _in_subprocesses(base: Any, name: str) -> list[Any]:
    """Return a wrapper's attribute from each subprocess, or nothing unless all have it."""
    if not is_a(base, "SubprocVecEnv", "AsyncVectorEnv"):
        return []
    call = base.env_method if is_a(base, "SubprocVecEnv") else base.call
    return list(base.get_attr(name)) if all(call("has_wrapper_attr", name)) else []


def _set_in_subprocesses(base: Any, name: str, values: list[Any]) -> None:
    if values and is_a(base, "AsyncVectorEnv"):
        base.set_attr(name, values)
        return
    for row, value in enumerate(values):
        base.env_method("set_wrapper_attr", name, value, indices=row)


def _next_seed(base: Any) -> int:
    """Draw from a copy of the env's generator: repeatable if it was seeded, and fresh if not."""
    if is_a(base, "DummyVecEnv", "SubprocVecEnv"):
        generator = base.get_attr("np_random", 0)
    else:
        generator = getattr(base, "np_random", None)
    if isinstance(generator, list | tuple):
        generator = generator[0]
    return int(np.random.default_rng(deepcopy(generator)).integers(2**30))
