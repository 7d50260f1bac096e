"""An env, and what is done to its observations, as plain values that can be stored and sent."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FlattenObservation, TransformObservation

from pfa_envs import AddDistractors

MIXED = {"white": 180, "drifting": 10, "oscillating": 10}
"""The benchmarks' distractors."""
DISTRACTOR_KINDS = ("white", "drifting", "oscillating", "constant", "controlled")


@dataclass(frozen=True, eq=False)
class Task:
    """What an agent is to learn, and through which observations.

    Parameters
    ----------
    env_id : str
        A Gymnasium id. Write ``module:Id`` for an env that a module registers, so that worker
        processes find it.
    env_kwargs : dict
        Keywords for `gymnasium.make`.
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

    Examples
    --------
    >>> Task("CartPole-v1", hidden=[1, 3], distractors={"white": 5}).make().observation_space.shape
    (7,)
    """

    env_id: str
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    distractors: Mapping[str, int] = field(default_factory=dict)
    hidden: Sequence[int] = ()
    sensor_noise: float | None = None
    state_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind in self.distractors.keys() - set(DISTRACTOR_KINDS):
            raise ValueError(
                f"There are no {kind!r} distractors. The kinds are {', '.join(DISTRACTOR_KINDS)}."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and as_json(asdict(self)) == as_json(asdict(other))

    def __hash__(self) -> int:
        return hash(as_json(asdict(self)))

    @property
    def name(self) -> str:
        """The env's id without its module."""
        return self.env_id.rpartition(":")[2]

    def make(self, **keywords: Any) -> gym.Env[Any, Any]:
        """Return a new env. `keywords`, such as ``render_mode``, go to `gymnasium.make`."""
        env = gym.make(self.env_id, **{"disable_env_checker": True, **self.env_kwargs, **keywords})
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
        return Task(self.env_id, {**self.env_kwargs, **self.state_kwargs})


def flattened(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """Return `env` with a vector for its observation."""
    space = env.observation_space
    is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1
    return env if is_flat else FlattenObservation(env)


def as_json(settings: Mapping[str, Any]) -> str:
    """Return one text for equal settings, whatever the order of their keys."""
    return json.dumps(settings, sort_keys=True, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(
        f"Settings identify stored results, so they must be numbers, text, lists or dicts, "
        f"not {value!r}. Register an env that builds this value itself."
    )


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
