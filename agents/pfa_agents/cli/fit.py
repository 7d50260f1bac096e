"""Fit features to an env or a recording, check them, and save the model."""

import argparse
import shlex
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from pfa_agents.cli.inspect import fresh_inspection
from pfa_agents.cli.logs import (
    RECORDING_HELP,
    add_table_options,
    describe_recording,
    is_recording,
    read_recording,
    recording_name,
    refuse_table_options,
)
from pfa_agents.cli.options import ENV_HELP, add_fit_options, add_task_options, task_of
from pfa_agents.cli.values import count, new_file, user_path
from pfa_agents.inspection import Inspection, Validation, least_steps
from pfa_agents.text import slug
from pfa_agents.training.parallel_exploration import PARTS, explore_in_parallel
from pfa_agents.training.tasks import Task
from pfa_gym import FeatureModel
from pfa_gym.analysis.parameters import require_known
from pfa_gym.model.keywords import FIT_ARGUMENTS
from pfa_gym.wrappers.construction import explore_and_fit
from pfa_gym.wrappers.keywords import WrapperKeywords

_ENV_OPTIONS = (
    "env_kwargs",
    "wrapper",
    "distractors",
    "hide",
    "sensor_noise",
    "exploration_steps",
    "parts",
    "jobs",
    "scheduler",
)


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("env", help=f"{ENV_HELP}; or {RECORDING_HELP}")
    add("-o", "--output", type=user_path, metavar="FILE", help="default: the env's name + .pfa")
    add("--force", action="store_true", help="replace the output file if it exists")
    add("--method", type=str.lower, choices=("pfa", "sfa"), default="pfa", help="default: pfa")
    add("--seed", type=int, default=0, help="default: 0")
    add_task_options(parser)
    add_table_options(parser)
    add_fit_options(parser)
    add = parser.add_argument_group("exploring in parallel, if any of these is given").add_argument
    add("--parts", type=count, help=f"envs that each explore a share (default: {PARTS})")
    add("--jobs", type=count, help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="explore on this Dask scheduler's workers instead")


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    fit = _fit_recording if is_recording(options.env) else _fit_env
    path, model, validation = fit(options)
    if validation:
        model.summary["trial"] = asdict(validation)
        model.save(path)
    print(f"{Inspection(model).verdict}\nFor more, run: pfa-gym inspect {shlex.quote(str(path))}")


def _fit_env(options: argparse.Namespace) -> tuple[Path, FeatureModel, Validation | None]:
    refuse_table_options(options, options.env)
    task = task_of(options)
    path = _output(options, task.name)
    _save(model := _explore_and_fit(task, options), path)
    return path, model, fresh_inspection(model, task).validation


def _fit_recording(options: argparse.Namespace) -> tuple[Path, FeatureModel, Validation | None]:
    for name in _ENV_OPTIONS:
        if (value := getattr(options, name)) or (name == "distractors" and value is not None):
            raise ValueError(f"--{name.replace('_', '-')} is for envs, and {options.env} is none.")
    keywords = {"seed": options.seed, **dict(options.fit_kwargs)}
    require_known(keywords, FIT_ARGUMENTS)
    path = _output(options, recording_name(options.env))
    if path.resolve() == user_path(options.env).resolve():
        raise ValueError(f"The model would replace the recording {path}. Give another --output.")
    episodes = read_recording(options.env, options)
    print(describe_recording(episodes))
    _save(model := FeatureModel.fit(episodes, options.method, **keywords), path)
    if episodes.n_steps < least_steps(model):
        return path, model, None
    named = replace(episodes, channel_names=model.layout.flatten.names)
    return path, model, Validation.of(model, named, Path(options.env).name, fresh=False)


def _output(options: argparse.Namespace, name: str) -> Path:
    return new_file(options.output or Path(f"{slug(name)}.pfa"), options.force)


def _save(model: FeatureModel, path: Path) -> None:
    """Save the model before it is checked, so that an interruption does not lose it."""
    model.save(path)
    print(f"Saved {model!r} to {path}")


def _explore_and_fit(task: Task, options: argparse.Namespace) -> FeatureModel:
    keywords: Any = {
        "exploration_steps": options.exploration_steps or "auto",
        "seed": options.seed,
        **dict(options.fit_kwargs),
    }
    require_known(keywords, list(WrapperKeywords.__annotations__))
    in_parallel = None
    if options.parts or options.jobs or options.scheduler:
        if "exploration_seconds" in keywords:
            raise ValueError("exploration_seconds cannot limit an exploration in parallel.")
        in_parallel = partial(
            explore_in_parallel,
            task,
            parts=options.parts or PARTS,
            jobs=options.jobs or -1,
            scheduler=options.scheduler,
        )
    with closing(task.make()) as env:
        return explore_and_fit(env, options.method, keywords, in_parallel).model
