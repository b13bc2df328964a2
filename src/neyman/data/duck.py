"""Delimited text and Parquet, through DuckDB."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from neyman.data.table import MISSING_SPELLINGS, Table, from_array, from_columns
from neyman.errors import NeymanError

_TYPES = ["BOOLEAN", "BIGINT", "DOUBLE", "TIME", "DATE", "TIMESTAMP", "VARCHAR"]
_NESTED = ("list", "struct", "map", "array", "union")


@contextmanager
def connection(failure: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A private database that fetches nothing, and whose errors start with `failure`."""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    except (duckdb.Error, UnicodeError) as error:
        cause = re.split(r"\n\n|Possible |The search space", str(error))[0]
        raise NeymanError(f"{failure}: {' '.join(cause.split())[:400]}") from None


def read_parquet(path: Path) -> Table:
    with connection(f"Cannot read {path} as Parquet") as database:
        relation = database.read_parquet(glob.escape(str(path)), hive_partitioning=False)
        flat = [name for name, kind in zip(relation.columns, relation.types) if kind.id not in _NESTED]
        # pandas stores a frame's row labels as columns of this name
        columns = {k: v for k, v in relation.fetchnumpy().items() if k in flat and not k.startswith("__index_level_")}
    return from_columns(list(columns), list(columns.values()), str(path))


def read_delimited(
    path: Path, delimiter: str | None, decimal: str | None, header: bool | None, skip: int | None
) -> Table:
    if delimiter == " " or (delimiter is None and path.suffix.lower() == ".dat"):
        return _read_aligned(path, header, skip)
    columns, named, skipped = _read_csv(path, delim=delimiter, decimal_separator=decimal, header=header, skip=skip)
    if skipped and skip is None and not named:
        raise NeymanError(
            f"The first {skipped} lines of {path} do not have the fields of the rest. "
            f"If they hold no data, give --skip {skipped}."
        )
    # A spreadsheet pads a title, and an empty row, with bare separators.
    filled = np.sum([~np.ma.getmaskarray(column) for column in columns.values()], axis=0)
    if (
        named
        and skip is None
        and len(columns) > 1
        and all(re.fullmatch(r"column\d+", name) for name in list(columns)[1:])
    ):
        return read_delimited(path, delimiter, decimal, header, skipped + 1 + int(np.argmax(filled > 1)))
    table = from_columns(list(columns), list(columns.values()), str(path), named)
    if len(columns) == 1:
        _require_split(table)
        return table
    if decimal is None and any(map(_has_decimal_commas, table.columns.values())):
        return read_delimited(path, delimiter, ",", header, skip)
    return table if filled.all() else table.take(filled > 0)


def _read_csv(path: Path, **given: Any) -> tuple[dict[str, np.ndarray], bool, int]:
    """The columns, whether a header named them, and the lines passed over above it."""
    options = {"nullstr": list(MISSING_SPELLINGS), "auto_type_candidates": _TYPES, "sample_size": -1, "comment": ""}
    options |= {name: value for name, value in given.items() if value is not None}
    arguments = ", ".join(["$path", *(f"{name} = ${name}" for name in options)])
    options["path"] = glob.escape(str(path))
    with connection(
        f"Cannot read {path} as UTF-8 text with one kind of line end and equal numbers of fields"
    ) as database:
        (layout,) = database.execute(f"SELECT HasHeader, SkipRows FROM sniff_csv({arguments})", options).fetchall()
        columns = database.execute(f"FROM read_csv({arguments}, hive_partitioning = false)", options).fetchnumpy()
    return columns, layout[0], layout[1]


def _has_decimal_commas(column: np.ndarray) -> bool:
    """True for 1,5 but not for 1,500, whose comma may mark thousands."""
    return column.dtype == object and any(re.fullmatch(r"[-+]?\d+,(\d\d?|\d{4,})", value) for value in column[:100])


def _require_split(table: Table) -> None:
    (column,) = table.columns.values()
    if column.dtype == object and any(re.search(r"\d[,;\t| ]+[-+.]?\d", value) for value in column[:100]):
        raise NeymanError(
            f"The rows of {table.origin} do not split into equal numbers of fields. Look for an odd row, "
            "or give --delimiter (' ' for aligned spaces), --decimal or --skip."
        )


def _read_aligned(path: Path, header: bool | None, skip: int | None) -> Table:
    try:
        cells = np.loadtxt(path, dtype=str if header else float, skiprows=skip or 0, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise NeymanError(
            f"Cannot read {path} as numbers separated by spaces: {error} Give --header, --skip or --delimiter."
        ) from None
    return from_columns(cells[0], list(cells[1:].T), str(path)) if header else from_array(cells, str(path))
