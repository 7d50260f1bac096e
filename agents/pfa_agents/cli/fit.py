"""Explore an env, fit features, try them on fresh episodes, and save the model."""

import argparse
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pfa_agents.cli.inspect import fresh_inspection
from pfa_agents.cli.options import ENV_HELP, add_fit_options, add_task_options, task_of
from pfa_agents.cli.values import count, new_file, user_path
from pfa_agents.text import slug
from pfa_agents.training.parallel_exploration import PARTS, explore_in_parallel
from pfa_agents.training.tasks import Task
from pfa_gym import FeatureModel
from pfa_gym.analysis.parameters import require_known
from pfa_gym.wrappers.construction import explore_and_fit
from pfa_gym.wrappers.keywords import WrapperKeywords


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("env", help=ENV_HELP)
    add("-o", "--output", type=user_path, metavar="FILE", help="default: the env's name + .pfa")
    add("--force", action="store_true", help="replace the output file if it exists")
    add("--method", type=str.lower, choices=("pfa", "sfa"), default="pfa", help="default: pfa")
    add("--seed", type=int, default=0, help="default: 0")
    add_task_options(parser)
    add_fit_options(parser)
    add = parser.add_argument_group("exploring in parallel, if any of these is given").add_argument
    add("--parts", type=count, help=f"envs that each explore a share (default: {PARTS})")
    add("--jobs", type=count, help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="explore on this Dask scheduler's workers instead")


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    task = task_of(options)
    path = new_file(options.output or Path(f"{slug(task.name)}.pfa"), options.force)
    model = _explore_and_fit(task, options)
    model.save(path)  # now, so that an interrupted trial does not lose the fit
    print(f"Saved {model!r} to {path}")

    inspection = fresh_inspection(model, task)
    assert inspection.trial is not None
    model.summary["trial"] = asdict(inspection.trial)
    model.save(path)
    print(f"{inspection.verdict}\nFor more, run: pfa-gym inspect {path}")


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
