"""Reading a floor plan from text: '#' is wall and '.' is floor."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from pfa_envs.rooms.layouts import LAYOUTS

MAX_SIDE = 48  # cells
MAX_CHARACTERS = 20_000


def read_layout(layout: str) -> NDArray[np.bool_]:
    """Return which cells of a named layout or a text map are floor, bottom row first.

    Blank lines and white space around a row are ignored, and so is a byte-order mark.
    """
    if len(layout) > MAX_CHARACTERS:
        raise ValueError(
            f"The map has {len(layout)} characters, and the limit is {MAX_CHARACTERS} "
            f"({MAX_SIDE} by {MAX_SIDE} cells). Draw it with fewer cells."
        )
    lines = LAYOUTS.get(layout, layout).removeprefix("\ufeff").splitlines()
    rows = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    _check_rows(rows)
    floor: NDArray[np.bool_] = np.array([list(row) for row in rows.values()], ndmin=2) == "."
    if not floor.any():
        raise ValueError("The map has no floor. Mark the floor with '.' and walls with '#'.")
    if max(floor.shape) > MAX_SIDE:
        raise ValueError(
            f"The map is {floor.shape[0]} by {floor.shape[1]} cells, and the limit is "
            f"{MAX_SIDE} by {MAX_SIDE}. Draw it with fewer cells."
        )
    _check_connected(floor, list(rows))
    return floor[::-1]


def _check_rows(rows: dict[int, str]) -> None:
    widths = Counter(map(len, rows.values()))
    for number, row in rows.items():
        unknown = row.lstrip("#.")
        if unknown and len(rows) == 1 and "#" not in row:
            raise ValueError(
                f"layout must be one of {', '.join(map(repr, LAYOUTS))} or a text map, got "
                f"{row[:60]!r}. For a file, pass path.read_text(encoding='utf-8')."
            )
        if unknown:
            raise ValueError(
                f"Line {number} of the map has {unknown[0]!r} in cell "
                f"{len(row) - len(unknown) + 1}. Use only '#' for wall and '.' for floor."
            )
        usual = max(widths, key=widths.__getitem__)
        if len(row) != usual:
            raise ValueError(
                f"Line {number} of the map has {len(row)} cells, where others have {usual}. "
                "Fill the rows to one length with '#'."
            )


def _check_connected(floor: NDArray[np.bool_], line_numbers: list[int]) -> None:
    unreached = {(row, column) for row, column in np.argwhere(floor).tolist()}
    first = min(unreached)
    unreached.remove(first)
    frontier = [first]
    while frontier:
        row, column = frontier.pop()
        beside = {(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)}
        frontier.extend(beside & unreached)
        unreached -= beside
    if unreached:
        here, there = (f"line {line_numbers[r]}, cell {c + 1}" for r, c in (min(unreached), first))
        raise ValueError(
            f"The floor at {here} cannot be reached from that at {there}. "
            "Open a door between them, or fill one part with '#'."
        )
