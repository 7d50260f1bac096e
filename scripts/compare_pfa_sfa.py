"""Compare PPO on raw, PCA, SFA, PFA and true-state observations of the two simulators.

With no options, these are the runs of the learning benchmark's lane and rooms suites.
"""

import argparse
from dataclasses import replace

from pfa_agents.cli.comparisons import (
    add_running_options,
    print_and_save,
    raise_failures,
    run_experiments,
)
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import SEEDS_HELP, count, seeds
from pfa_agents.training.presets import SIMULATORS


def main(options: argparse.Namespace) -> None:
    budget = {"steps": options.steps} if options.steps else {}
    experiments = [replace(SIMULATORS[name], seeds=options.seeds, **budget) for name in options.env]
    reports = run_experiments(experiments, options)
    for report in reports:
        print_and_save(report, options.folder)
    raise_failures(reports, options)


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    parser.add_argument("--env", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
    parser.add_argument("--seeds", type=seeds, default="5", help=SEEDS_HELP)
    parser.add_argument("--steps", type=count, help="for every run, exploration included")
    add_running_options(parser)
    parser.run(main)
