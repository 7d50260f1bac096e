"""Tables that read well both in a terminal and as Markdown."""

from collections.abc import Mapping, Sequence


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return `rows` in aligned columns. A row need not have every column.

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
