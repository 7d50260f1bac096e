"""Train the same agent on several representations and seeds, and report which learns best."""

import argparse
from contextlib import closing

from pfa_agents.cli.options import ENV_HELP, add_training_options, experiment_of, task_of
from pfa_agents.cli.running import add_running_options, publish, raise_failures, run_experiments
from pfa_agents.cli.values import count
from pfa_agents.training.baselines import reports_state
from pfa_agents.training.representations import REPRESENTATIONS
from pfa_agents.training.tasks import Task

USUAL = ("raw", "pca", "sfa", "pfa")


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("env", help=ENV_HELP)
    parser.add_argument(
        "--representations",
        nargs="+",
        type=str.lower,
        choices=REPRESENTATIONS,
        metavar="NAME",
        help=f"any of {', '.join(REPRESENTATIONS)} (default: {' '.join(USUAL)}, and state "
        "where it differs from raw)",
    )
    parser.add_argument("--seeds", type=count, default=5, help="how many (default: 5)")
    add_training_options(parser)
    add_running_options(parser)


def run(options: argparse.Namespace) -> None:
    """Run the command."""
    names = options.representations or _usual(task_of(options))
    experiment = experiment_of(options, representations=names, seeds=range(options.seeds))
    (report,) = run_experiments([experiment], options)
    publish(report, options.folder)
    raise_failures([report], options)


def _usual(task: Task) -> tuple[str, ...]:
    with closing(task.make()) as env:
        has_state = task != task.unobscured() or reports_state(env)
    return ("state", *USUAL) if has_state else USUAL
