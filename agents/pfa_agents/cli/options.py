"""The options that describe a task, a fit and an agent's training."""

import argparse
import inspect
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from pfa_agents.cli.values import count, keyword
from pfa_agents.extras import require
from pfa_agents.training.experiments import AGENT_SETTINGS, Experiment
from pfa_agents.training.tasks import DISTRACTOR_KINDS, MIXED, Task, name_of
from pfa_gym.analysis.parameters import require_known

ENV_HELP = "a Gymnasium id, module:Id, or module:function for a function that returns an env"


def add_task_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that go with an env's id."""
    add = parser.add_argument_group("env").add_argument
    _add_keywords(add, "--env-kwargs", "for gymnasium.make or the function, such as sensor=camera")
    add(
        "--wrapper",
        nargs="+",
        action=_AddWrapper,
        default=[],
        metavar=("MODULE.NAME", "NAME=VALUE"),
        help="wrap the env in this class or function, with these keywords; may be repeated",
    )
    add(
        "--distractors",
        nargs="*",
        type=keyword,
        metavar="KIND=N",
        help=f"bury the observation among channels that are {', '.join(DISTRACTOR_KINDS)} "
        f"(alone: {' '.join(f'{kind}={n}' for kind, n in MIXED.items())})",
    )
    add("--hide", nargs="+", type=int, default=[], metavar="CHANNEL", help="remove these channels")
    add("--sensor-noise", type=float, metavar="SHARE", help="of each channel's standard deviation")


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of exploring and fitting."""
    add = parser.add_argument_group("features").add_argument
    add("--exploration-steps", type=count, metavar="N", help="default: by the observation's width")
    _add_keywords(add, "--fit-kwargs", "the wrappers' fitting keywords, such as n_features=8")


def add_training_options(parser: argparse.ArgumentParser) -> None:
    """Add the task's, the fit's and the agent's options."""
    add_task_options(parser)
    add_fit_options(parser)
    add = parser.add_argument_group("agent").add_argument
    add("--algorithm", type=str.lower, choices=AGENT_SETTINGS, default="ppo", help="default: ppo")
    add("--steps", type=count, default=100_000, help="exploration included (default: 100k)")
    add("--episodes", type=count, default=24, help="of the final evaluation (default: 24)")
    _add_keywords(add, "--agent-kwargs", "for Stable-Baselines3, such as gamma=0.9")


def task_of(options: argparse.Namespace) -> Task:
    """Return the task that the options describe."""
    return Task(
        options.env.strip(),
        dict(options.env_kwargs),
        MIXED if options.distractors == [] else dict(options.distractors or ()),
        options.hide,
        options.sensor_noise,
        wrappers=options.wrapper,
    )


def describe(task: Task) -> str:
    """Return the arguments that give a task."""
    words = {
        "--env-kwargs": _assignments(task.env_kwargs),
        "--distractors": _assignments(task.distractors),
        "--hide": [str(channel) for channel in task.hidden],
        "--sensor-noise": [] if task.sensor_noise is None else [str(task.sensor_noise)],
    }
    given = [word for option, values in words.items() if values for word in (option, *values)]
    for wrapper, keywords in task.wrapper_calls:
        given += ["--wrapper", name_of(wrapper), *_assignments(keywords)]
    return shlex.join([name_of(task.env_id), *given])


def experiment_of(options: argparse.Namespace, **settings: Any) -> Experiment:
    """Return the experiment that the training options describe."""
    require("stable_baselines3", "Training an agent")
    if options.agent_kwargs:
        import stable_baselines3

        known = inspect.signature(getattr(stable_baselines3, options.algorithm.upper())).parameters
        taken = ("policy", "env", "seed")
        require_known(dict(options.agent_kwargs), [name for name in known if name not in taken])
    return Experiment(
        task_of(options),
        steps=options.steps,
        algorithm=options.algorithm,
        agent_kwargs=dict(options.agent_kwargs),
        fit_kwargs=dict(options.fit_kwargs),
        exploration_steps=options.exploration_steps or "auto",
        evaluation_episodes=options.episodes,
        **settings,
    )


class _AddWrapper(argparse.Action):
    def __call__(self, parser: Any, options: Any, values: Any, option: Any = None) -> None:
        try:
            options.wrapper = [*options.wrapper, (values[0], dict(map(keyword, values[1:])))]
        except argparse.ArgumentTypeError as error:
            message = f"{error}. Each wrapper needs a --wrapper of its own"
            raise argparse.ArgumentError(self, message) from None


def _assignments(keywords: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in keywords.items()]


def _add_keywords(add: Callable[..., object], name: str, text: str) -> None:
    add(name, nargs="+", action="extend", type=keyword, default=[], metavar="NAME=VALUE", help=text)
