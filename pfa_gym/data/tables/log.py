"""From a table to flat arrays, and the runs of rows that make its episodes."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import Space, spaces

from pfa_gym.data.space_records import AssumedBox
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.data.tables import cells
from pfa_gym.data.tables.roles import Columns, assign_roles
from pfa_gym.data.tables.splitting import episode_ends, row_order, unbroken_runs

_COUNTED_ROWS = 100


@dataclass(frozen=True, eq=False)
class Log:
    """A table's rows in order. Row t holds an observation, and the step that was taken from it.

    ``acted`` marks the rows whose action and reward are there.
    """

    see: Flattener
    act: Flattener
    observations: AnyArray
    actions: AnyArray
    rewards: AnyArray
    terminated: AnyArray
    acted: AnyArray
    runs: list[slice]


def read_log(
    table: Any,
    columns: Mapping[str, Columns],
    time_format: str | None,
    observation_space: Space[Any] | None,
    action_space: Space[Any] | None,
) -> Log:
    """Do the work of `Episodes.from_table`."""
    table = _as_frame(table)
    roles = assign_roles(table, columns)
    episode = cells.identities(table[roles["episode"][0]]) if roles["episode"] else None
    time = cells.times(table[roles["time"][0]], time_format) if roles["time"] else None
    if time is None and isinstance(table.index, pd.DatetimeIndex):
        time = cells.times(table.index.to_series(), None)
    order = row_order(episode, time)
    episode, time = (None if key is None else key[order] for key in (episode, time))

    def single(role: str) -> AnyArray:
        values = cells.numbers(table, roles[role])[0][order]
        if values.shape[1] > 1:
            raise ValueError(f"The {role} column {roles[role][0]!r} must hold single numbers.")
        return values[:, 0] if values.shape[1] else np.zeros(len(table))

    see, observations, unseen = _values(
        table, roles["observations"], observation_space, "observation"
    )
    act, actions, untaken = _values(table, roles["actions"], action_space, "action")
    rewards = single("reward").astype(float)
    terminated, truncated = (
        np.nan_to_num(single(role)) != 0 for role in ("terminated", "truncated")
    )
    ends = episode_ends(terminated | truncated, episode, time)

    unseen = unseen[order] + sum(np.isnan(key) for key in (episode, time) if key is not None)
    untaken = untaken[order] + np.isnan(rewards)
    runs = unbroken_runs(unseen == 0, untaken == 0, ends)
    missing = unseen + untaken * ~ends  # No action need follow an episode's last observation.
    if not runs:
        raise ValueError(
            f"None of the table's {len(table):,} rows is followed by another of its episode. "
            f"{missing.sum():,} cells are missing, and {ends.sum():,} rows end an episode."
        )
    if missing.any():
        warnings.warn(
            f"Missing cells: {missing.sum():,}, in {np.count_nonzero(missing):,} of "
            f"{len(table):,} rows, above all in {_emptiest(table, roles)!r}. The episodes are "
            "split there.",
            stacklevel=3,
        )
    if time is None and columns["observations"] is None and (clock := _clock(observations, see)):
        warnings.warn(
            f"The column {clock!r} only counts up, and is taken as a sensor. If it is a clock or a "
            "row number, give it as the time.",
            stacklevel=3,
        )
    actions = np.clip(actions[order], *act.bounds())
    return Log(see, act, observations[order], actions, rewards, terminated, untaken == 0, runs)


def _emptiest(table: Any, roles: Mapping[str, list[Hashable]]) -> Hashable:
    return min(chain.from_iterable(roles.values()), key=lambda label: table[label].count())


def _clock(observations: AnyArray, see: Flattener) -> str | None:
    """Name the first column that starts by rising in even steps, if there is one."""
    steps = np.diff(observations[:_COUNTED_ROWS], axis=0)
    even = np.flatnonzero((steps[0] > 0) & np.isclose(steps, steps[0], 0.01, 0).all(axis=0))
    return see.labels()[even[0]] if len(even) and len(observations) >= _COUNTED_ROWS else None


def _as_frame(table: Any) -> Any:
    if isinstance(table, Mapping):
        table = pd.DataFrame(
            {key: list(rows) if np.ndim(rows) > 1 else rows for key, rows in table.items()}
        )
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"from_table takes a pandas DataFrame or a dict of arrays, not a "
            f"{type(table).__name__}. Read a file with pandas.read_csv or pandas.read_parquet."
        )
    if len(table) < 2:
        raise ValueError(f"The table has {len(table)} rows, and one step takes two.")
    return table


def _values(
    table: Any, labels: list[Hashable], space: Space[Any] | None, name: str
) -> tuple[Flattener, AnyArray, AnyArray]:
    """Return the columns' flattener, their flat rows, and how many cells each row lacks."""
    if name == "action" and len(labels) == 1 and cells.is_text(table[labels[0]]):
        rows, names = cells.choices(table[labels[0]])
        if not names or space not in (None, spaces.Discrete(len(names))):
            raise ValueError(
                f"The column {labels[0]!r} holds {len(names)} different words and no numbers. "
                "Give the actions as the env takes them."
            )
        space = spaces.Discrete(len(names))
    else:
        rows, names = cells.numbers(table, labels)
    missing = np.isnan(rows).sum(axis=1)
    space = AssumedBox(rows.shape[1]) if space is None else space
    flatten = Flattener(space, name)
    if rows.shape[1] != flatten.width:
        if space.shape is None or np.prod(space.shape) != rows.shape[1]:
            raise ValueError(f"{rows.shape[1]} {name} columns do not fit the space {space}.")
        rows[missing > 0] = flatten.parts[0].low
        rows = flatten(rows, len(rows))
    named = len(names) == flatten.width and all(isinstance(label, str) for label in labels)
    return Flattener(space, name, names if named and names else None), rows, missing
