"""Read a CSV or Parquet file."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import Any

from pfa_gym.data.extras import require_extra

PARQUET_SUFFIXES = (".parquet", ".pq")
_TITLE = "If it is a title, skip the lines above the column names with --skip-rows."


def read_table(
    path: Path, *, skip_rows: int = 0, decimal: str | None = None, encoding: str = "utf-8-sig"
) -> Any:
    """Return a file's DataFrame. A CSV file's empty rows and columns are left out.

    Its separator is the one in the line of column names. As in spreadsheets, the default decimal
    mark is a comma if that separator is a semicolon.
    """
    require_extra("pandas", "tables", "Reading a table")
    import pandas as pd

    if path.suffix.lower() in PARQUET_SUFFIXES:
        require_extra("pyarrow", "tables", "Reading a Parquet file")
        return pd.read_parquet(path)
    header = ""
    try:
        with path.open(encoding=encoding) as file:
            header = next(filter(str.strip, islice(file, skip_rows, None)), "").strip("\r\n")
        separator = csv.Sniffer().sniff(header, ",;\t|").delimiter
        table = pd.read_csv(
            path,
            sep=separator,
            decimal=decimal or ("," if separator == ";" else "."),
            encoding=encoding,
            skiprows=skip_rows,
            skipinitialspace=True,
        )
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in the encoding {encoding}. Give its own with --encoding, such "
            "as cp1252 or utf-16."
        ) from error
    except csv.Error as error:
        raise ValueError(
            f"{path} begins with {header[:60]!r}, which is not a row of column names parted by "
            f"commas, semicolons or tabs. {_TITLE}"
        ) from error
    except pd.errors.ParserError as error:
        raise ValueError(
            f"The rows of {path} do not fit its first line, {header[:60]!r}: {error} {_TITLE}"
        ) from error
    if separator == ";" and decimal != ".":
        _refuse_thousands(table)
    return _without_blanks(table, f"{path} begins with {header[:60]!r}, which")


def _refuse_thousands(table: Any) -> None:
    """Beside columns that were read with decimal commas, 1.020 is no fraction."""
    if (table.select_dtypes(float) % 1 > 0).any(axis=None):
        for name, column in table.select_dtypes(exclude=["number", bool]).items():
            for cell in column[column.astype(str).str.fullmatch(r"-?\d+(\.\d{3})+", na=False)]:
                raise ValueError(
                    f"The column {name!r} holds {cell!r}, and others have decimal commas. Save "
                    "the file without thousands separators, or give --decimal ."
                )


def _without_blanks(table: Any, first_line: str) -> Any:
    import pandas as pd

    unnamed = [name for name in table if re.fullmatch(r"Unnamed: \d+", name)]
    # DataFrame.to_csv writes the row numbers first, under no name.
    nameless = [name for name in unnamed if name != "Unnamed: 0" and table[name].notna().any()]
    if nameless or not isinstance(table.index, pd.RangeIndex):
        raise ValueError(f"{first_line} names fewer columns than the rows hold. {_TITLE}")
    if any(re.fullmatch(r"\s*-?\d*[.,]\d+\s*", name) for name in table):
        raise ValueError(f"{first_line} holds readings. Put a row of column names above it.")
    if "Unnamed: 0" in table and not pd.api.types.is_numeric_dtype(table["Unnamed: 0"]):
        table = table.rename(columns={unnamed.pop(0): "time"})
    table = table.drop(columns=unnamed)
    filled = table.notna().any(axis=1)
    return table if filled.all() else table[filled]
