"""The entry point of ``pfa-gym``."""

import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from pfa_agents.cli import compare, export, fit, inspect
from pfa_agents.cli.program import Parser

COMMANDS = {"fit": fit, "inspect": inspect, "compare": compare, "export": export}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command that the arguments name."""
    sys.path.append(str(Path.cwd()))  # so that module:name finds a module in this folder
    make_parser().run(lambda options: COMMANDS[options.command].run(options), arguments)


def make_parser() -> Parser:
    """Return the parser of all commands."""
    parser = Parser(prog="pfa-gym", description="See whether predictable features help your env.")
    parser.add_argument("--version", action="version", version=version("pfa-gym"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_options(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return parser
