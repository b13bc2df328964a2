"""The columns that a detector watches. A bad field in one is a missing value, so that the watch goes on."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from neyman.data.conversion import numbers_in
from neyman.data.schema import Schema
from neyman.data.spellings import IN_DOUBT
from neyman.data.table import DECIMAL_ADVICE, Table
from neyman.errors import NeymanError, warn

MOST_LINES_BEFORE_A_ROW = 100  # then a stream that lacks the columns is refused


def watched_among(schema: Schema, names: Sequence[str], named: bool, origin: str) -> list[str]:
    derived = [name for name in schema.definitions if named and name not in names]
    matched = schema.match(Table(dict.fromkeys([*names, *derived], np.zeros(0)), origin, named))
    return [name for name, own in zip(matched, schema.columns) if name not in derived and own not in schema.text]


def readings(fields: pa.Array, decimal: str | None, origin: str, lines: Sequence[int] | np.ndarray) -> np.ndarray:
    values, unread = numbers_in(fields, decimal)
    for row in unread.tolist():
        place = f"Line {lines[row]:,} of {origin}"
        if re.fullmatch(IN_DOUBT, text := fields[row].as_py().strip()):
            raise NeymanError(f"{place} has {text!r}, whose mark may group thousands. {DECIMAL_ADVICE}")
        warn(f"{place} has {text[:40]!r} for a number; taken as missing.")
    return values
