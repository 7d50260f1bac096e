"""Matching a DataFrame's columns by name."""

import reprlib
from collections.abc import Hashable, Sequence
from typing import Any


def names_of(table: Any) -> tuple[str, ...] | None:
    """Return a DataFrame's column names, or None for anything whose columns are not all named."""
    names = tuple(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def find_column(labels: Sequence[Hashable], name: Hashable, where: str) -> Hashable:
    """Return the label that is ``name``, or else the only one that is but for case and spaces."""
    if name in labels:
        return name
    alike = [label for label in labels if _plain(label) == _plain(name)]
    if len(alike) != 1:
        raise ValueError(
            f"{where} has no column {name!r}. It has {_SHORT.repr(alike or list(labels))}."
        )
    return alike[0]


def in_order(table: Any, names: Sequence[str] | None, where: str) -> Any:
    """Return the named columns of a DataFrame in this order. What has no names is left as it is."""
    if names is None or (given := names_of(table)) is None or given == tuple(names):
        return table
    return table[[find_column(given, name, where) for name in names]]


def _plain(label: Hashable) -> str:
    return " ".join(str(label).split()).casefold()


_SHORT = reprlib.Repr()
_SHORT.maxlist = 30
