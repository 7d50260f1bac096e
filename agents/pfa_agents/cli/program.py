"""Running a command-line program so that a mistake gets one line and no traceback."""

import argparse
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pfa_agents.text import one_line

Command = Callable[[argparse.Namespace], None]


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a mistake in one line, and runs a command."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.add_argument(
            "--traceback",
            action="store_true",
            default=argparse.SUPPRESS,
            help="show where an error came from",
        )

    def error(self, message: str) -> NoReturn:
        """Exit with status 2."""
        self.exit(2, f"{self.prog}: error: {one_line(message)} (see --help)\n")

    def run(self, command: Command, arguments: Sequence[str] | None = None) -> None:
        """Parse the arguments and call `command`. An error exits with status 1."""
        options = self.parse_args(arguments)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = self._show_warning
                command(options)
        except BrokenPipeError:  # the output's reader, such as head, has seen enough
            self.exit(1)
        except KeyboardInterrupt as interrupt:
            self.exit(130, f"{self.prog}: {_with_notes('interrupted', interrupt)}\n")
        except Exception as error:
            if "traceback" in options:
                raise
            self.exit(1, f"{self.prog}: error: {_with_notes(_describe(error), error)}\n")

    def _show_warning(self, message: Warning | str, *where: Any, **more: Any) -> None:
        print(f"{self.prog}: warning: {one_line(str(message))}", file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, LookupError) or not str(error):  # these say little without their type
        return f"{error!r} (--traceback shows where)"
    return str(error)


def _with_notes(message: str, error: BaseException) -> str:
    """Add the error's notes, which say where any rescued episodes are."""
    return one_line(message, *getattr(error, "__notes__", ()))
