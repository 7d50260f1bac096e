"""Train the same agent on several representations and seeds, and report which learns best."""

import argparse
from contextlib import closing

from pfa_agents.cli.comparisons import (
    add_running_options,
    print_and_save,
    raise_failures,
    run_experiments,
)
from pfa_agents.cli.options import ENV_HELP, add_training_options, experiment_of, task_of
from pfa_agents.cli.values import SEEDS_HELP, seeds
from pfa_agents.training.baselines import reports_state
from pfa_agents.training.experiments import LEARNING_RATES
from pfa_agents.training.representations import REPRESENTATIONS
from pfa_agents.training.tasks import Task

DEFAULT_REPRESENTATIONS = ("raw", "pca", "sfa", "pfa")


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("env", help=ENV_HELP)
    parser.add_argument(
        "--representations",
        nargs="+",
        type=str.lower,
        choices=REPRESENTATIONS,
        metavar="NAME",
        help=f"any of {', '.join(REPRESENTATIONS)} "
        f"(default: {' '.join(DEFAULT_REPRESENTATIONS)}, and state where it differs from raw)",
    )
    add = parser.add_argument
    add("--seeds", type=seeds, default="5", help=SEEDS_HELP)
    add(
        "--learning-rates",
        nargs="+",
        type=float,
        metavar="RATE",
        help="give each representation its best of these, chosen on a seed that is not reported "
        f"(default: {' '.join(map(str, LEARNING_RATES))})",
    )
    add("--title", default="", help="of the table, the plot and their files")
    add_training_options(parser)
    add_running_options(parser)


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    names = options.representations or _default_representations(task_of(options))
    experiment = experiment_of(
        options,
        representations=names,
        seeds=options.seeds,
        learning_rates=options.learning_rates,
        title=options.title,
    )
    (report,) = run_experiments([experiment], options)
    print_and_save(report, options.folder)
    raise_failures([report], options)


def _default_representations(task: Task) -> tuple[str, ...]:
    with closing(task.make()) as env:
        has_state = task != task.unobscured() or reports_state(env)
    return ("state", *DEFAULT_REPRESENTATIONS) if has_state else DEFAULT_REPRESENTATIONS
