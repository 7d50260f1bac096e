"""Recordings on the command line: tables, saved episodes and Minari datasets."""

import argparse
import re
import textwrap
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym

from pfa_agents.cli.values import count, user_path
from pfa_gym import Episodes
from pfa_gym.data.tables.files import PARQUET_SUFFIXES, read_table

RECORDING_HELP = "a CSV or Parquet file, what Episodes.save wrote, or a local Minari dataset's id"
_SUFFIXES = (".csv", ".tsv", ".txt", ".episodes", *PARQUET_SUFFIXES)
_COLUMNS = ("observations", "actions", "reward", "episode", "time", "terminated", "truncated")
_FILE_OPTIONS = ("skip_rows", "decimal", "encoding")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a table."""
    add = parser.add_argument_group("a table, with a row for each step").add_argument
    add("--observations", nargs="+", metavar="COLUMN", help="default: all other columns of numbers")
    add("--actions", nargs="*", metavar="COLUMN", help="what was done after the row's observation")
    add("--reward", metavar="COLUMN", help="what that earned")
    add("--episode", metavar="COLUMN", help="an id for each episode")
    add("--time", metavar="COLUMN", help="episodes are split at its gaps")
    add("--terminated", metavar="COLUMN", help="flags a step into a terminal state")
    add("--truncated", metavar="COLUMN", help="flags a step after which the episode was cut off")
    add("--time-format", metavar="FORMAT", help="such as '%%d.%%m.%%Y %%H:%%M' (default: ISO 8601)")
    add("--skip-rows", type=count, metavar="N", help="lines above the column names")
    add("--decimal", choices=".,", help="default: a comma if semicolons part the columns")
    add("--encoding", help="default: UTF-8")


def is_recording(source: str) -> bool:
    """Tell a recording from an env's id."""
    path = user_path(source)
    if path.suffix.lower() in _SUFFIXES or path.is_file():
        return True
    if ":" in source or source in gym.registry or not find_spec("minari"):
        return False
    import minari

    return source in minari.list_local_datasets()


def recording_name(source: str) -> str:
    """Return what to call a recording: a file's name without its suffix, or a dataset's id."""
    return Path(source).stem if user_path(source).is_file() else source


def read_recording(
    source: str, options: argparse.Namespace, channels: Sequence[str] | None = None
) -> Episodes:
    """Return the episodes of a file or a Minari dataset. `channels` is the default to observe."""
    path = user_path(source)
    if not path.exists() and path.suffix.lower() not in _SUFFIXES:
        refuse_table_options(options, source)
        return Episodes.from_minari(source)
    if path.suffix.lower() == ".episodes" or zipfile.is_zipfile(path):
        refuse_table_options(options, source)
        return Episodes.load(path)
    given = {name: value for name in _FILE_OPTIONS if (value := getattr(options, name))}
    table = read_table(path, **given)
    columns = {name: getattr(options, name) for name in _COLUMNS}
    for name in ("observations", "actions"):  # as a,b,c too
        columns[name] = columns[name] and [
            part
            for each in columns[name]
            for part in ([each] if each in table else each.split(","))
        ]
    if channels and not options.observations:  # A column of arrays gives x[0], x[1] and so on.
        wanted = (name if name in table else re.sub(r"\[\d+\]$", "", name) for name in channels)
        columns["observations"] = list(dict.fromkeys(wanted))
    episodes = Episodes.from_table(table, **columns, time_format=options.time_format)
    return replace(episodes, env_name=path.name)


def describe_recording(episodes: Episodes) -> str:
    """Say what was read, so that a column in the wrong role is noticed."""
    lines = [f"Read {episodes.n_steps:,} steps in {len(episodes):,} episode(s)."]
    for role, names in {
        "Observed": episodes.channel_names,
        "Actions": episodes.action_names,
    }.items():
        if names:
            lines.append(textwrap.shorten(f"{role} ({len(names):,}): {', '.join(names)}", 300))
    return "\n".join(lines)


def refuse_table_options(options: argparse.Namespace, source: str) -> None:
    """Raise if an option for tables was given, since `source` is none."""
    for name in (*_COLUMNS, *_FILE_OPTIONS, "time_format"):
        if getattr(options, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} is for tables, and {source} is none.")
