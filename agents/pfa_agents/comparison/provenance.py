"""What a run's result depends on besides its settings: the env's behaviour, and code."""

import inspect
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pfa_agents import training
from pfa_agents.training.code import files_digest, methods_digest, source_files
from pfa_agents.training.representations import FITTED, REFITTED
from pfa_agents.training.tasks import Task
from pfa_gym.data.stacks import layers
from pfa_gym.data.storage import digest

PROBE_STEPS = 200


def env_digest(task: Task) -> str:
    """Identify an env by its code, and by what it does in a seeded run of random actions.

    The code shows a change that random actions never meet, and the run shows one that is not in
    the code, such as a new level file. An env that ignores its seed is known by its code alone.
    """
    with closing(task.make()) as env, closing(task.make()) as twin:
        classes = [cls for layer in layers(env) for cls in type(layer).__mro__]
        builders = [getattr(each, "func", each) for each in task.builders()]  # through a partial
        modules = [inspect.getmodule(each) for each in (*classes, *builders)]
        names = [task.module, *(module.__name__ for module in modules if module)]
        behaviour = _behaviour(env)
        return digest(
            [
                files_digest(source_files(filter(None, names))),
                methods_digest(classes),
                env.spec and [env.spec.max_episode_steps, repr(env.spec.kwargs)],
                behaviour if behaviour == _behaviour(twin) else None,
            ]
        )


def code_digest(representation: str) -> str:
    """Identify the code that trains an agent, and the code behind a fitted representation."""
    files = set(Path(training.__file__).parent.glob("*.py"))
    packages = ["gymnasium", "numpy", "stable-baselines3", "torch"]
    if representation in (*FITTED, *REFITTED):
        files |= source_files(["pfa_gym"])
        packages += ["scikit-learn", "scipy"]
    if representation == "sklearn-sfa":
        packages.append("sklearn-sfa")
    return digest([files_digest(files), *map(version, packages)])


def _behaviour(env: Any) -> str:
    record = []
    env.action_space.seed(0)
    with suppress(Exception):  # the runs that meet the env's error report it
        observation, info = env.reset(seed=0)
        record.append(_plain([observation, info.get("state")]))
        for _ in range(PROBE_STEPS):
            observation, reward, *ended, info = env.step(env.action_space.sample())
            record.append(_plain([observation, reward, ended, info.get("is_success")]))
            if any(ended):
                record.append(_plain(env.reset()[0]))
    return digest(record)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    array = np.asarray(value)
    return digest(array) if array.dtype.kind in "biuf" else None
