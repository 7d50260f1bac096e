"""Explore an env, fit features, try them on fresh episodes, and save the model."""

import argparse
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from pfa_agents.cli.inspect import fresh_inspection
from pfa_agents.cli.options import ENV_HELP, add_fit_options, add_task_options, task_of
from pfa_agents.cli.values import new_file, user_path
from pfa_agents.text import slug
from pfa_gym import PFAObservationWrapper, SFAObservationWrapper

WRAPPERS = {"pfa": PFAObservationWrapper, "sfa": SFAObservationWrapper}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("env", help=ENV_HELP)
    add("-o", "--output", type=user_path, metavar="FILE", help="default: the env's name + .pfa")
    add("--force", action="store_true", help="replace the output file if it exists")
    add("--method", type=str.lower, choices=WRAPPERS, default="pfa", help="default: pfa")
    add("--seed", type=int, default=0, help="default: 0")
    add_task_options(parser)
    add_fit_options(parser)


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    task = task_of(options)
    path = new_file(options.output or Path(f"{slug(task.name)}.pfa"), options.force)
    keywords = {"exploration_steps": options.exploration_steps or "auto", "seed": options.seed}
    wrapper = WRAPPERS[options.method](task.make(), **keywords | dict(options.fit_kwargs))
    with closing(wrapper):
        model = wrapper.feature_model
    model.save(path)  # now, so that an interrupted trial does not lose the fit
    print(f"Saved {model!r} to {path}")

    inspection = fresh_inspection(model, task)
    assert inspection.trial is not None
    model.summary["trial"] = asdict(inspection.trial)
    model.save(path)
    print(f"{inspection.verdict}\nFor more, run: pfa-gym inspect {path}")
