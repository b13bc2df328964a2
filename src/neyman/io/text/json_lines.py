"""JSON Lines. Arrow's reader would round large whole numbers, and stop at a bad line or a change of type."""

import json
from collections.abc import Iterator
from typing import Any

from neyman.data.arrow import strings
from neyman.data.columns import from_columns
from neyman.data.nested import as_arrow
from neyman.data.schema import Schema
from neyman.data.spellings import spelled
from neyman.data.table import Table
from neyman.data.wanted import Wanted
from neyman.errors import NeymanError, warn
from neyman.io.text.dialect import Dialect
from neyman.io.text.records import Block
from neyman.io.text.watched import MOST_LINES_BEFORE_A_ROW, readings, watched_among
from neyman.text import listing

_ROWS_TO_SEE = 1000


def read_json_lines(
    blocks: Iterator[Block], origin: str, dialect: Dialect, wanted: Wanted, watched: Schema | None
) -> Iterator[Table]:
    """The first lines give the columns. A key that a line lacks is missing."""
    rows, keys, names, numeric = dict[int, dict[str, Any]](), dict[str, Any](), list[str](), list[str]()
    lacking: NeymanError | None = None
    lists: dict[str, list] = {}
    for block in blocks:
        for number, line in enumerate(block.text.split("\n"), block.above + 1):
            if line.strip():
                rows[number] = _row(line, f"Line {number:,} of {origin}", watched is not None)
        new = {key: None for row in rows.values() for key in row if key not in keys}
        keys |= new
        if names and new and not (watched or wanted.needed):
            warn(f"Left out of {origin}: {listing(new, 6)}, which its first lines lack.")
        if not names:
            try:
                numeric = watched_among(watched, list(keys), True, origin) if watched else []
            except NeymanError as error:
                if len(rows) > MOST_LINES_BEFORE_A_ROW:
                    raise
                lacking = error
                continue
            names, lacking = wanted.among(list(keys)), None
        columns: dict[str, Any] = {name: [row.get(name) for row in rows.values()] for name in names}
        lines = list(rows)
        for name, values in columns.items():  # empty lists do not show what they would hold
            if example := lists.get(name) or next(
                (own for own in values[:_ROWS_TO_SEE] if own and type(own) is list), None
            ):
                lists[name], both = example, as_arrow([example, *values])
                columns[name] = values if both is None else both[1:]
        for name in numeric:
            fields = strings(map(spelled, columns[name]))
            columns[name] = readings(fields, dialect.decimal, lambda row, at=lines: f"Line {at[row]:,} of {origin}")  # type: ignore[misc]
        yield from_columns(names, list(columns.values()), origin, True, wanted.as_text)
        rows = {}
    if lacking:
        raise lacking


def _row(line: str, place: str, lenient: bool) -> dict[str, Any]:
    try:
        if isinstance(row := json.loads(line), dict):
            return _flat(row) if line.count("{") > 1 else row
    except (ValueError, RecursionError):
        pass
    if not lenient:
        raise NeymanError(f"{place} is not a JSON object: {line[:80]!r}.")
    warn(f"{place} is not a JSON object; taken as missing.")
    return {}


def _flat(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
