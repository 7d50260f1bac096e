"""An env, and what is done to its observations, as plain values that can be stored and sent."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FlattenObservation, TransformObservation

from pfa_agents.training.code import describe_callable
from pfa_envs import AddDistractors

MIXED = {"white": 180, "drifting": 10, "oscillating": 10}
"""The benchmarks' distractors."""
DISTRACTOR_KINDS = ("white", "drifting", "oscillating", "constant", "controlled")

Builder = str | Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Task:
    """What an agent is to learn, and through which observations.

    Parameters
    ----------
    env_id : str or callable
        A Gymnasium id, or a function or class that returns an env, which ``module:function`` also
        names. Write ``module:Id`` for an env that a module registers, so that worker processes
        find it.
    env_kwargs : dict
        Keywords for `gymnasium.make`, or for the function.
    distractors : dict
        The number of channels of each kind for `pfa_envs.AddDistractors`. Unnamed kinds get none.
    hidden : sequence of int
        Channels of the flattened observation to remove, such as velocities.
    sensor_noise : float, optional
        Noise in standard deviations of each channel, added by `pfa_envs.AddDistractors`.
        The default is that wrapper's if there are distractors, and none otherwise.
    state_kwargs : dict
        Env keywords that replace `env_kwargs` for the true-state agent, to spare it a costly
        sensor.
    wrappers : sequence
        Applied in order, before anything is hidden or added. Each is a callable or its dotted
        name, or a pair of that and its keywords.

    Examples
    --------
    >>> Task("CartPole-v1", hidden=[1, 3], distractors={"white": 5}).make().observation_space.shape
    (7,)
    """

    env_id: Builder
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    distractors: Mapping[str, int] = field(default_factory=dict)
    hidden: Sequence[int] = ()
    sensor_noise: float | None = None
    state_kwargs: Mapping[str, Any] = field(default_factory=dict)
    wrappers: Sequence[Builder | tuple[Builder, Mapping[str, Any]]] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.env_id, str) or callable(self.env_id)):
            raise TypeError(
                f"A task needs an env's id, or a function that returns a new env, not "
                f"{self.env_id!r}."
            )
        if isinstance(self.wrappers, str) or callable(self.wrappers):
            raise TypeError(f"wrappers must be a list, such as [{self.wrappers!r}].")
        for kind in self.distractors.keys() - set(DISTRACTOR_KINDS):
            raise ValueError(
                f"There are no {kind!r} distractors. The kinds are {', '.join(DISTRACTOR_KINDS)}."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and as_json(self.settings()) == as_json(other.settings())

    def __hash__(self) -> int:
        return hash(as_json(self.settings()))

    def settings(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | self._described

    @cached_property
    def _described(self) -> dict[str, Any]:
        """Describe the callables once, since calling them may change the values that they hold."""

        def described(builder: Builder) -> Any:
            return builder if isinstance(builder, str) else describe_callable(builder)

        return {
            "env_id": described(self.env_id),
            "wrappers": [(described(each), keywords) for each, keywords in self.wrapper_calls],
        }

    @property
    def name(self) -> str:
        """The env's id, or the function's name, without its module."""
        return name_of(self.env_id).rpartition(":")[2]

    @property
    def module(self) -> str:
        """The module that the env's id or function comes from, if the task names one."""
        return name_of(self.env_id).rpartition(":")[0]

    @property
    def wrapper_calls(self) -> list[tuple[Builder, Mapping[str, Any]]]:
        """Each wrapper with its keywords."""
        return [each if isinstance(each, tuple | list) else (each, {}) for each in self.wrappers]

    def builders(self) -> list[Callable[..., Any]]:
        """Return the function that makes the env, and then each wrapper."""
        return [_env_function(self.env_id), *(_resolve(each) for each, _ in self.wrapper_calls)]

    def make(self, **keywords: Any) -> gym.Env[Any, Any]:
        """Return a new env. `keywords`, such as ``render_mode``, are added to `env_kwargs`."""
        build, *wrappers = self.builders()
        env = _checked(build(**{**self.env_kwargs, **keywords}), self.env_id)
        for wrap, (name, arguments) in zip(wrappers, self.wrapper_calls, strict=True):
            env = _checked(wrap(env, **arguments), name)
        if self.hidden:
            env = _hide(flattened(env), self.hidden)
        if self.distractors or self.sensor_noise:
            settings: dict[str, Any] = {**dict.fromkeys(DISTRACTOR_KINDS, 0), **self.distractors}
            if self.sensor_noise is not None:
                settings["sensor_noise"] = self.sensor_noise
            env = AddDistractors(flattened(env), **settings)
        return env

    def unobscured(self) -> "Task":
        """Return the task that the true-state agent gets: nothing added and nothing hidden."""
        task = Task(self.env_id, {**self.env_kwargs, **self.state_kwargs}, wrappers=self.wrappers)
        vars(task)["_described"] = self._described
        return task


def name_of(builder: Builder) -> str:
    """Return an id as it is, and a function as ``module:function``."""
    if isinstance(builder, str):
        return builder
    function = getattr(builder, "func", builder)  # through a partial
    return f"{function.__module__}:{getattr(function, '__name__', type(function).__name__)}"


def flattened(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """Return `env` with a vector for its observation."""
    space = env.observation_space
    is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1
    try:
        return env if is_flat else FlattenObservation(env)
    except NotImplementedError:
        raise TypeError(
            f"{space} cannot be flattened. Add a wrapper that keeps only its numeric parts."
        ) from None


def as_json(settings: Mapping[str, Any]) -> str:
    """Return one text for equal settings, whatever the order of their keys."""
    return json.dumps(settings, sort_keys=True, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(
        f"Settings identify stored results, so they must be numbers, text, lists or dicts, "
        f"not {value!r}. Give the task a function that builds this value itself."
    )


def _env_function(env_id: Builder) -> Callable[..., Any]:
    if not isinstance(env_id, str):
        return env_id
    module, _, name = env_id.rpartition(":")
    if module and all(part.isidentifier() for part in name.split(".")):
        import_module(module)
        if not any(spec.name == name and not spec.namespace for spec in gym.registry.values()):
            return _resolve(env_id)
    return partial(gym.make, env_id, disable_env_checker=True)


def _resolve(name: Builder) -> Callable[..., Any]:
    try:
        found: Callable[..., Any] = resolve_name(name) if isinstance(name, str) else name
    except AttributeError as error:
        raise ValueError(f"Cannot find {name}: {error}.") from None
    if not callable(found):
        raise TypeError(f"{name} must be a function or a class, and is a {type(found).__name__}.")
    return found


def _checked(env: object, builder: Builder) -> gym.Env[Any, Any]:
    if not isinstance(env, gym.Env):
        raise TypeError(
            f"{name_of(builder)} must return a single gymnasium.Env, and returned {env!r}."
        )
    return env


def _hide(env: gym.Env[Any, Any], hidden: Sequence[int]) -> gym.Env[Any, Any]:
    space = env.observation_space
    assert isinstance(space, gym.spaces.Box)
    channels = set(range(space.shape[0]))
    if not set(hidden) < channels:
        raise ValueError(
            f"Cannot hide channels {list(hidden)}: the observation has channels 0 to "
            f"{len(channels) - 1}, and at least one must stay."
        )
    kept = np.array(sorted(channels - set(hidden)))
    visible = gym.spaces.Box(space.low[kept], space.high[kept], dtype=space.dtype.type)
    return TransformObservation(env, lambda observation: observation[kept], visible)
