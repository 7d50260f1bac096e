"""Keep exploration out of an env's logs, off its screen and away from its random state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Env

from pfa_gym.data.stacks import is_a, layers, link_of, sub_envs
from pfa_gym.exploration.drivers import Driver, driver_for

_RECORDERS = (
    "Monitor",
    "VecMonitor",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "VecVideoRecorder",
    "RenderCollection",
    "HumanRendering",
)
"""Wrappers that only watch. They are taken out of the stack while it is explored."""


@contextmanager
def borrowed(env: Any) -> Iterator[Driver]:
    """Yield a driver for the env, and afterwards undo what driving it has changed.

    After an error nothing more is asked of the env, which may be a robot in trouble.
    """
    driver = driver_for(_past_recorders(env))
    with ExitStack() as undo:

        def keep(owner: Any, *names: str) -> None:
            for name in names:
                undo.callback(setattr, owner, name, getattr(owner, name))

        for layer in layers(driver.env):
            if link := link_of(layer):
                keep(layer, link)
                setattr(layer, link, _past_recorders(getattr(layer, link)))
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
                inner[:] = map(_past_recorders, inner)

        seed = _next_seed(env.unwrapped)
        yield driver
        # This reaches the generators that cannot be put back: a wrapper's own, or a subprocess's.
        driver.reset(seed)


def _past_recorders(env: Any) -> Any:
    while is_a(env, *_RECORDERS) and (link := link_of(env)):
        env = getattr(env, link)
    return env


def _next_seed(base: Any) -> int:
    """Draw from a copy of the env's generator: repeatable if it was seeded, and fresh if not."""
    if is_a(base, "DummyVecEnv", "SubprocVecEnv"):
        generator = base.get_attr("np_random", 0)
    else:
        generator = getattr(base, "np_random", None)
    if isinstance(generator, list | tuple):
        generator = generator[0]
    return int(np.random.default_rng(deepcopy(generator)).integers(2**30))
