"""A column's cells as numbers. A missing cell becomes NaN, and a wrong one an error."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from pfa_gym.data.spaces import AnyArray

_TRUTHS = {"true": "1", "false": "0"}
_NO_NUMBER = (
    "That is not a plain number. Give the decimal mark if it is a comma, empty the cell if it is "
    "missing, give a column of dates as the time, or name the columns to use."
)
_NO_TIME = (
    "Times are numbers, or as in 2024-01-31 13:45:00. For others, whose day and month could be "
    "confused, give a time format such as '%d.%m.%Y %H:%M:%S'."
)


def is_text(column: Any) -> bool:
    """Return whether no cell is a number, or begins as one does."""
    if is_numeric_dtype(column):
        return bool(column.isna().all())
    if _cell_size(column):
        return False
    words = _words(column).dropna().str.lower().replace(_TRUTHS)
    return not words.str.match(r"\W*\d").any()


def numbers(table: Any, labels: Sequence[Hashable]) -> tuple[AnyArray, list[str]]:
    """Return columns as one array, and its columns' names. Cells may hold arrays of one size."""
    sizes = [_cell_size(table[label]) for label in labels]
    single = bool(labels) and all(table[label].dtype == np.float32 for label in labels)
    width = sum(size or 1 for size in sizes)
    rows = np.empty((len(table), width), np.float32 if single else np.float64)
    names: list[str] = []
    for label, size in zip(labels, sizes, strict=True):
        column, name = table[label], str(label).strip()
        values = _spread(column, size) if size else _scalars(column)[:, None]
        _refuse(column, np.isinf(values).any(axis=1), "Empty it, or clip it to the sensor's range.")
        rows[:, len(names) : len(names) + values.shape[1]] = values
        names += [f"{name}[{index}]" for index in range(size)] or [name]
    return rows, names


def choices(column: Any) -> tuple[AnyArray, list[str]]:
    """Return each cell's place among the column's sorted words, and a name for each word."""
    spelt = _words(column)
    # "Open" and "open" are one choice, which is named as it is first spelt.
    codes = pd.factorize(spelt.str.normalize("NFKC").str.casefold(), sort=True)[0]
    words = spelt.groupby(codes).first().drop(-1, errors="ignore")
    names = [f"{str(column.name).strip()}={word}" for word in words]
    return np.where(codes < 0, np.nan, codes)[:, None], names


def identities(column: Any) -> AnyArray:
    """Number a column's distinct values by their first appearance."""
    codes = pd.factorize(column if is_numeric_dtype(column) else _words(column))[0]
    return np.where(codes < 0, np.nan, codes)


def times(column: Any, time_format: str | None) -> AnyArray:
    """Return numbers as they are, and dates or times of day in seconds."""
    if is_datetime64_any_dtype(column) or is_timedelta64_dtype(column):
        return np.asarray((column - column.min()).dt.total_seconds(), float)
    if is_numeric_dtype(column) and not time_format:
        return _scalars(column)
    words = _words(column)
    if time_format or words.str.match(r"\d{4}[-/]").any():
        parsed = pd.to_datetime(words, format=time_format or "ISO8601", utc=True, errors="coerce")
    elif words.str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").any():
        parsed = pd.to_timedelta(words, errors="coerce")
    else:
        parsed = pd.to_numeric(words, errors="coerce")
    _refuse(column, parsed.isna() & words.notna(), _NO_TIME)
    return times(parsed, None)


def _scalars(column: Any) -> AnyArray:
    if not is_numeric_dtype(column):
        words = _words(column).str.lower().replace(_TRUTHS)
        parsed = pd.to_numeric(words, errors="coerce")
        _refuse(column, parsed.isna() & words.notna(), _NO_NUMBER)
        column = parsed
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def _words(column: Any) -> Any:
    words = column.astype("string").str.strip()
    return words.mask(words == "")


def _cell_size(column: Any) -> int:
    """Return how many values a cell holds if cells are arrays, and else 0."""
    if column.dtype != object or not len(filled := column.dropna()):
        return 0
    return np.size(filled.iloc[0]) if np.ndim(filled.iloc[0]) else 0


def _spread(column: Any, size: int) -> AnyArray:
    filled = column.notna().to_numpy()
    wrong = filled & (column.map(np.size) != size)
    _refuse(column, wrong, f"Every cell must hold {size} values, as the first does.")
    values = np.full((len(column), size), np.nan)
    values[filled] = np.reshape(column[filled].tolist(), (-1, size))
    return values


def _refuse(column: Any, wrong: Any, remedy: str) -> None:
    """Raise for the first cell that is marked as wrong, if any is."""
    if not wrong.any():
        return
    row = int(np.argmax(wrong))
    value = str(column.iloc[row])[:60]
    raise ValueError(f"The column {column.name!r} holds {value!r} in data row {row + 1}. {remedy}")
