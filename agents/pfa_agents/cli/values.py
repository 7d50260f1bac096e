"""Readers for the values that people type on a command line."""

import argparse
import ast
import json
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

SEEDS_HELP = "how many, or a list such as 1,2,3 (default: 5)"


def count(text: str) -> int:
    """Read a positive whole number.

    Examples
    --------
    >>> [count(text) for text in ("12", "80,000", "8e4", "80k", "1.5M")]
    [12, 80000, 80000, 80000, 1500000]
    """
    with suppress(ValueError):
        digits = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text.lower())
        number = float(digits.replace("k", "e3").replace("m", "e6"))
        if number >= 1 and number.is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(
        f"must be a whole number from 1, such as 5 or 80k, not {text!r}"
    )


def seeds(text: str) -> Sequence[int]:
    """Read how many seeds to count from 0, or a list of them with commas.

    Examples
    --------
    >>> [list(seeds(text)) for text in ("3", "1,2,3", "7,", "100,200")]
    [[0, 1, 2], [1, 2, 3], [7], [100, 200]]
    """
    if re.fullmatch(r"((0|[1-9]\d*), *)+(0|[1-9]\d*)?", text):
        return [int(each) for each in re.findall(r"\d+", text)]
    return range(count(text))


def keyword(text: str) -> tuple[str, Any]:
    """Read ``name=value``. The value is JSON or a Python literal if it can be, and else text.

    Examples
    --------
    >>> dict(map(keyword, ["sensor=camera", "shape=16,32", "slippery=false", "a=None", "b=1e-3"]))
    {'sensor': 'camera', 'shape': (16, 32), 'slippery': False, 'a': None, 'b': 0.001}
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"write name=value, not {text!r}")
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return name, read(value)
    return name, value


def user_path(text: str) -> Path:
    """Read a path, which may start with ``~``."""
    return Path(text).expanduser()


def new_file(path: Path, force: bool) -> Path:
    """Check, before any work is spent, that `path` can be written and holds nothing yet."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not force:
        raise ValueError(f"{path} exists. Give another --output, or --force to replace it.")
    writable_folder(path.resolve().parent)
    return path


def writable_folder(folder: Path) -> Path:
    """Make `folder`, and check before any work is spent that it takes new files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"Cannot write in the folder {folder}: {error.strerror}.") from error
    return folder
