"""Rows that are no data, though they have its fields: totals, and bare separators."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from neyman.data.arrow import strings, to_numpy
from neyman.data.spellings import kind_of
from neyman.errors import warn
from neyman.io.text.records import Fields

_TOTALS, _OTHERS = ("total", "totals", "grand total"), ("sum", "subtotal", "average", "mean")


def without_empty_rows(pieces: Iterable[Fields], origin: str) -> Iterator[Fields]:
    count = 0
    for fields in pieces:
        empty = np.full(len(fields.lines), len(fields.columns) > 1)  # in one column, an empty line is a missing value
        for column in fields.columns:
            if empty.any():
                empty &= to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
        count += int(empty.sum())
        yield fields.where(~empty)
    if count:
        warn(f"{origin} has {count:,} lines of bare separators, which were not taken as rows.")


def without_totals(pieces: Iterable[Fields], first_column: list[str], origin: str) -> Iterator[Fields]:
    """Known by their first field. Among numbers or dates that is proof; among words, only in the very last row."""
    certain = 2 * sum(kind_of(own) != "word" for own in first_column) > len(first_column)
    words = [own + end for own in _TOTALS + _OTHERS * certain for end in ("", ":")]
    spellings = strings({spell(own) for own in words for spell in (str.lower, str.upper, str.title, str.capitalize)})
    seen, waiting = 0, list[Fields]()  # a row that is one of totals unless another follows
    for fields in pieces:
        if waiting and len(fields.lines):
            yield waiting.pop()
        found = to_numpy(pc.is_in(fields.columns[0], spellings.cast(fields.columns[0].type)))
        seen += int(found.sum())
        if certain and found.any():
            _warn_of_totals(fields.where(found), origin)
        elif seen == 1 and found[-1:].any():
            waiting.append(fields.where(found))
        else:
            found = np.zeros_like(found)
        yield fields.where(~found)
    if waiting:
        _warn_of_totals(waiting[0], origin)


def _warn_of_totals(fields: Fields, origin: str) -> None:
    warn(f"A row of {origin} starts with {fields.columns[0][0].as_py()!r}, and is taken for totals, not data.")
