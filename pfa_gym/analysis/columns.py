"""Matching a DataFrame's columns by name."""

import reprlib
from collections.abc import Sequence
from typing import Any


def names_of(table: Any) -> tuple[str, ...] | None:
    """Return a DataFrame's column names, or None for anything whose columns are not all named."""
    names = tuple(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def in_order(table: Any, names: Sequence[str] | None, what: str) -> Any:
    """Return the named columns of a DataFrame in this order. What has no names is left as it is."""
    if names is None or (given := names_of(table)) is None or given == tuple(names):
        return table
    if missing := [name for name in names if name not in given]:
        raise ValueError(
            f"{what} lack the columns {reprlib.repr(missing)}, and have {reprlib.repr(given)}. "
            "Columns are matched by name; give an array to match them by position."
        )
    return table[list(names)]
