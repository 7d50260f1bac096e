"""Text for tables and for the names of files."""

import re
from collections.abc import Mapping, Sequence


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return `rows` aligned, to read well in a terminal too. A row need not have every column.

    Examples
    --------
    >>> print(markdown_table([{"Input": "Raw"}, {"Input": "PFA", "Features": "4"}]))
    | Input | Features |
    |-------|----------|
    | Raw   |          |
    | PFA   | 4        |
    """
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([row.get(name, "") for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells]
    lines.insert(1, "|" + "|".join("-" * (width + 2) for width in widths) + "|")
    return "\n".join(lines)


def one_line(*texts: str) -> str:
    """Return the texts as one line, with a dash between them."""
    return " - ".join(" ".join(text.split()) for text in texts)


def slug(text: str) -> str:
    """Return `text` as part of a file's name."""
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")[:80]
