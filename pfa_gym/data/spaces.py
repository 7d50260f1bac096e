"""Gymnasium spaces as rows of numbers."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from pfa_gym.analysis.columns import in_order, names_of
from pfa_gym.data.packed import PackedRows

AnyArray = NDArray[Any]
KeyPath = tuple[str | int, ...]
_ONE = ((), (1,))
"""The shapes of a single number."""
WIDEST_FLAT = 2048
"""An image of up to this many values is treated like any other vector."""


def leaves(space: Space[Any], path: KeyPath = ()) -> Iterator[tuple[KeyPath, Space[Any]]]:
    """Yield the spaces inside any nesting of Dict and Tuple, each with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from leaves(part, (*path, key))
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield path, space
    else:
        raise TypeError(
            f"A {type(space).__name__} space has no fixed number of values. Supported are Box, "
            "Discrete, MultiDiscrete, MultiBinary, and Dict or Tuple of these. Convert or drop it "
            "first, for instance with gymnasium.wrappers.FilterObservation."
        )


def subscripts(path: KeyPath) -> str:
    """Write keys as Python would: ``['arm'][0]``."""
    return "".join(f"[{key!r}]" for key in path)


@dataclass(frozen=True, eq=False)
class Part:
    """One leaf of a space, and its columns in a flat row.

    ``low`` and ``high`` bound each of its values. A choice takes one column for each option, and
    ``firsts`` holds the column of each choice's first option; it is None for plain numbers.
    """

    path: KeyPath
    space: Space[Any]
    columns: slice
    low: AnyArray
    high: AnyArray
    firsts: AnyArray | None

    def write(self, value: Any, rows: AnyArray, name: str) -> None:
        """Write this part of one value, or of a batch, into its columns of ``rows``."""
        value = np.asarray(reduce(getitem, self.path, value))
        if value.size != len(rows) * len(self.low):
            raise ValueError(
                f"The {name}{subscripts(self.path)} has shape {value.shape}, which is not "
                f"{len(rows):,} of its space's shape {self.space.shape}."
            )
        value = value.reshape(len(rows), len(self.low))
        if self.firsts is None:
            rows[:, self.columns] = value
            return
        valid = (value >= self.low) & (value <= self.high) & (value % 1 == 0)
        if not valid.all():
            raise ValueError(
                f"The {name}{subscripts(self.path)} holds {value[~valid][0]}, which is not in "
                f"{self.space}."
            )
        rows[:, self.columns] = 0
        rows[np.arange(len(rows))[:, None], value.astype(int) - self.low + self.firsts] = 1


class Flattener:
    """Lays a space's values out as rows: numbers in C order, choices one-hot, parts in order.

    Parameters
    ----------
    space : gymnasium.Space
    name : str
        What errors call a value, such as ``"observation"``.
    names : sequence of str, optional
        A name for each column. A DataFrame's columns are then matched to these.

    Examples
    --------
    >>> Flattener(spaces.Tuple([spaces.Box(0, 9), spaces.Discrete(3, start=1)]), "x")(([5.0], 2))
    array([[5., 0., 1., 0.]], dtype=float32)
    """

    def __init__(self, space: Space[Any], name: str, names: Iterable[str] | None = None) -> None:
        self.space = space
        self.name = name
        self.parts: list[Part] = []
        self.width = 0
        for path, leaf in leaves(space):
            self.parts.append(_part(path, leaf, self.width))
            self.width = self.parts[-1].columns.stop
        numbers = [part.space.dtype for part in self.parts if part.firsts is None]
        self.dtype = np.result_type(np.uint8, *numbers)
        self._only_choices = not numbers
        self.is_array = [(part.path, part.firsts is None) for part in self.parts] == [((), True)]
        self._flat_shapes = {(self.width,), *[space.shape] * self.is_array}
        self.names = None if names is None else _checked_names(names, self.width, name)
        self.beside_frames = np.ones(self.width, bool)
        for part in self.parts:
            if part.space.dtype == np.uint8 and len(part.low) > WIDEST_FLAT:
                self.beside_frames[part.columns] = False
        self._packs = self.dtype != np.uint8 and not self.beside_frames.all()
        self.row_bytes = self.packed(np.zeros((1, self.width), self.dtype)).nbytes

    def __call__(self, value: Any, n: int = 1, dtype: Any = None) -> AnyArray:
        """Return one value, or a batch of ``n``, as new rows of shape (n, width)."""
        rows = np.empty((n, self.width), dtype or self.dtype)
        self.write(value, rows)
        return rows

    def exact(self, value: Any, n: int = 1) -> AnyArray:
        """Return ``n`` values as new rows, unchanged even if the space's dtype cannot hold them."""
        if self._only_choices or (type(value) is np.ndarray and value.dtype == self.dtype):
            return self(value, n)
        return self.narrowed(self(value, n, float))

    def narrowed(self, rows: AnyArray) -> AnyArray:
        """Return a copy of the rows, in the space's dtype if that changes no value."""
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = rows.astype(self.dtype)
        return narrow if (narrow == rows).all() else rows.copy()

    def packed(self, rows: AnyArray) -> Any:
        """Return rows to keep: as `PackedRows` if they hold frames beside wider numbers."""
        if not self._packs:
            return rows
        with np.errstate(invalid="ignore"):
            frames = rows.astype(np.uint8)
        if not ((frames == rows) | self.beside_frames).all():
            return rows
        return PackedRows(frames, rows[:, self.beside_frames], self.beside_frames)

    def write(self, value: Any, rows: AnyArray) -> None:
        """Write one value, or a batch, into ``rows``."""
        if (named := self._by_name(value)) is not None:
            rows[...] = named.reshape(rows.shape)
            return
        for part in self.parts:
            part.write(value, rows, self.name)

    def batch(self, values: Any, where: str) -> AnyArray:
        """Return any number of values as finite rows, losing no precision.

        They come as a vector env batches them, as a list of single values, or already flat.
        """
        if (named := self._by_name(values)) is not None:
            values = named
        if isinstance(values, np.ndarray | PackedRows) and values.shape[1:] in self._flat_shapes:
            rows = values.reshape(len(values), self.width)
        elif isinstance(values, list) and values and isinstance(values[0], Mapping | tuple):
            rows = np.concatenate([self(value, dtype=float) for value in values])
        else:
            first = reduce(getitem, self.parts[0].path, values)
            if np.shape(first)[1:] != (shape := self.parts[0].space.shape) and shape not in _ONE:
                raise ValueError(
                    f"Expected a batch of {self.name}s{subscripts(self.parts[0].path)} of shape "
                    f"{shape} each, and got one array of shape {np.shape(first)}. A batch of one "
                    f"is [{self.name}]."
                )
            rows = self(values, len(np.atleast_1d(first)), float)
        if rows.dtype.kind == "f":
            self.require_finite(rows, where)
        return rows

    def bounds(self) -> tuple[AnyArray, AnyArray]:
        """Return the least and the greatest value of every column."""
        low, high = np.zeros(self.width), np.ones(self.width)
        for part in self.parts:
            if part.firsts is None:
                low[part.columns], high[part.columns] = part.low, part.high
        return low, high

    def channel(self, column: int) -> str:
        """Name a column by its number and, where that says more, by its name or its place."""
        if self.names:
            return f"channel {column} ({self.names[column]!r})"
        part = next(part for part in self.parts if column < part.columns.stop)
        shape = part.space.shape or ()
        place = subscripts(part.path)
        if part.firsts is None and len(shape) > (not place):
            place += str([int(i) for i in np.unravel_index(column - part.columns.start, shape)])
        return f"channel {column}" + (f" ({self.name}{place})" if place else "")

    def labels(self) -> list[str]:
        """Return each column's name: as given, else from Dict keys, as in ``arm.speed[2]``."""
        if self.names:
            return list(self.names)
        labels: list[str] = []
        for part in self.parts:
            key, size = ".".join(map(str, part.path)), part.columns.stop - part.columns.start
            indexed = (f"{key}[{i}]" if key else str(i) for i in range(size))
            labels += [key] if key and size == 1 else indexed
        return labels

    def require_finite(self, rows: AnyArray, where: str) -> None:
        """Raise if a value is NaN or infinite. ``where`` may hold ``{row}``."""
        for row, column in np.argwhere(~np.isfinite(rows))[:1]:
            raise ValueError(
                f"The {self.name} {where.format(row=row)} is not finite: {self.channel(column)} "
                f"is {rows[row, column]}. Mend its source, or replace such values beforehand by "
                "ones within the sensor's range, as numpy.clip(values, low, high) does with "
                "infinite ones. A huge stand-in would drown out the real readings."
            )

    def _by_name(self, values: Any) -> AnyArray | None:
        """Return a DataFrame, or one of its rows, as flat rows if both sides have names."""
        if not (self.names and hasattr(values, "iloc")):
            return None
        table = values if values.ndim == 2 else values.to_frame().T
        if names_of(table) is None:
            return None
        return np.asarray(in_order(table, self.names, f"The table of {self.name}s"), float)


def _checked_names(names: Iterable[str], width: int, what: str) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if len(listed) != width or not all(isinstance(name, str) for name in listed):
        raise ValueError(
            f"The flat {what} has {width:,} channels, so it takes {width:,} names, each a string. "
            f"Got {len(listed):,}: {reprlib.repr(listed)}."
        )
    if repeated := [name for name, count in Counter(listed).items() if count > 1]:
        raise ValueError(f"Two channels are named {repeated[0]!r}. Give each its own name.")
    return tuple(map(str, listed))


def _part(path: KeyPath, space: Any, start: int) -> Part:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        options = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        options, low = options.astype(int), np.ravel(space.start).astype(int)
        ends = start + np.cumsum(options)
        columns = slice(start, int(ends[-1]))
        return Part(path, space, columns, low, low + options - 1, ends - options)
    size = prod(space.shape)
    bounds = (space.low, space.high) if isinstance(space, spaces.Box) else (0, 1)
    low, high = (np.broadcast_to(each, space.shape).ravel().astype(float) for each in bounds)
    return Part(path, space, slice(start, start + size), low, high, None)
