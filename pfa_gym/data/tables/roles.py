"""Which of a table's columns hold what."""

import re
import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from pfa_gym.analysis.columns import find_column
from pfa_gym.data.tables.cells import is_text

Columns = str | Iterable[str] | None

_NUMBERED = r"s?([ _./\[]?\d+\]?)?"
USUAL_NAMES = {
    "actions": f"action{_NUMBERED}",
    "reward": "rewards?",
    "episode": "episode([ _]?(id|index))?",
    "time": "time(stamp)?",
    "terminated": "terminated|terminals?|terminations?|dones?",
    "truncated": "truncated|truncations?|timeouts?",
}
"""The columns that take a role without being given for it."""
_NO_READING = r"next[ _.]?obs.*|infos?[/.].*"


def assign_roles(table: Any, given: Mapping[str, Columns]) -> dict[str, list[Hashable]]:
    """Return the table's labels for ``"observations"`` and for each key of `USUAL_NAMES`."""
    labels = list(table.columns)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {twice!r}. Give each its own name.")
    roles = {
        role: [find_column(labels, name, "The table") for name in _listed(names)]
        for role, names in given.items()
        if names is not None
    }
    taken = [label for named in roles.values() for label in named]
    if len(set(taken)) < len(taken):
        raise ValueError(f"The column {max(taken, key=taken.count)!r} is given twice.")
    free = [label for label in labels if label not in taken]
    for role, pattern in USUAL_NAMES.items():
        roles.setdefault(role, [label for label in free if _is_named(label, pattern)])
        free = [label for label in free if label not in roles[role]]
        if role != "actions" and len(roles[role]) > 1:
            raise ValueError(f"{roles[role]} could each be the {role} column. Give one as {role}.")
    if "observations" not in roles:
        free = [label for label in free if not _is_named(label, _NO_READING)]
        if text := [label for label in free if is_text(table[label])]:
            warnings.warn(f"The columns {text} hold no numbers, and are left out.", stacklevel=4)
        roles["observations"] = [label for label in free if label not in text]
    if not roles["observations"]:
        raise ValueError(f"No column of the table is left for observations. It has {labels}.")
    return roles


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


def _is_named(label: Hashable, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, str(label).strip(), re.IGNORECASE))
