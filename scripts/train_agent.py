"""Train one agent, and save it with its feature model and its normalisation in one file.

pfa_gym.wrappers.sb3.load_agent(path, env) loads it.
"""

import argparse
from pathlib import Path

from pfa_agents.cli.options import ENV_HELP, add_training_options, experiment_of
from pfa_agents.cli.program import Parser
from pfa_agents.cli.values import new_file, user_path
from pfa_agents.text import slug
from pfa_agents.training.representations import MODELS, REFITTED


def main(options: argparse.Namespace) -> None:
    experiment = experiment_of(options)
    from pfa_agents import train
    from pfa_gym.wrappers.sb3 import save_agent

    name = f"{slug(experiment.title)}-{options.representation}-{options.seed}.zip"
    path = options.output or Path("runs", name)
    path = new_file(path if path.suffix else path.with_suffix(".zip"), options.force)
    trained = train(experiment, options.representation, options.seed)
    returns = trained.evaluation.returns
    print(f"Return {returns.mean():.1f} ± {returns.std():.1f} over {len(returns)} unseen episodes")
    print(f"Saved {save_agent(trained.agent, path)}")


if __name__ == "__main__":
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("env", nargs="?", default="pfa_envs:LaneKeeping-v0", help=f"{ENV_HELP} (%(default)s)")
    add("--representation", choices=[*MODELS, *REFITTED, "raw"], default="pfa", help="default: pfa")
    add("--seed", type=int, default=0)
    add("-o", "--output", type=user_path, metavar="FILE", help="default: a file in runs")
    add("--force", action="store_true", help="replace the output file if it exists")
    add_training_options(parser)
    parser.run(main)
