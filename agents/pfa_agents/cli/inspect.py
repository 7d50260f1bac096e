"""Show what a model found and whether to trust it, in the terminal and as an HTML page."""

import argparse
from contextlib import closing
from pathlib import Path

import gymnasium as gym

from pfa_agents.cli.logs import (
    RECORDING_HELP,
    add_table_options,
    read_recording,
    refuse_table_options,
)
from pfa_agents.cli.options import ENV_HELP, add_task_options, describe, task_of
from pfa_agents.cli.values import new_file, user_path
from pfa_agents.inspection import Inspection, validation_steps
from pfa_agents.training.experiments import EVALUATION_SEED
from pfa_agents.training.tasks import Task
from pfa_gym import FeatureModel, explore
from pfa_gym.data import differences


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("model", type=user_path, help="a file that fit or FeatureModel.save wrote")
    parser.add_argument(
        "-o", "--output", type=user_path, metavar="FILE", help="default: the model's name + .html"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--env", help=f"try the model on this env: {ENV_HELP}")
    add("--episodes", metavar="RECORDING", help=f"or on {RECORDING_HELP}")
    add_task_options(parser)
    add_table_options(parser)


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    from pfa_agents.inspection.page import write_page

    model = FeatureModel.load(options.model)
    page = options.output or options.model.with_suffix(".html")
    if page.resolve() == options.model.resolve() or page.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The page needs a name of its own that ends in .html, not {page}.")
    new_file(page, force=True)
    inspection = _inspection(model, options)
    write_page(inspection, page)
    print(f"{inspection}\n\nWrote {page}")


def fresh_inspection(model: FeatureModel, task: Task) -> Inspection:
    """Explore the task on seeds of its own, and try the model on those episodes."""
    with closing(task.make()) as env:
        model.check_spaces(env.observation_space, env.action_space)
        episodes = explore(env, validation_steps(model), seed=EVALUATION_SEED)
    return Inspection(model, episodes, describe(task))


def _inspection(model: FeatureModel, options: argparse.Namespace) -> Inspection:
    if not options.episodes:
        refuse_table_options(options, options.env or options.model.name)
    if options.env:
        return fresh_inspection(model, task_of(options))
    changes = [options.env_kwargs, options.wrapper, options.hide, options.sensor_noise]
    if any(changes) or options.distractors is not None:
        raise ValueError("The env's options need --env, to say which env they are for.")
    if options.episodes:
        episodes = read_recording(options.episodes, options, model.layout.flatten.names)
        return Inspection(model, episodes, Path(options.episodes).name)
    # Only an id that is registered already will do: a file must not choose a module to import.
    if "trial" not in model.summary and model.env_name in gym.registry:
        task = Task(str(model.env_name))
        with closing(task.make()) as env:
            matches = not differences(model.observation_space, env.observation_space, "observation")
        if matches:
            return fresh_inspection(model, task)
    return Inspection(model)
