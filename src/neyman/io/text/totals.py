"""Rows that are no data, though they have its fields: totals, and bare separators."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.arrow import from_numpy, strings, to_numpy
from neyman.data.spellings import kind_of
from neyman.errors import warn
from neyman.io.text.splitting import Fields

_TOTALS = "total", "totals", "grand total", "summe", "gesamt"
_WORDS = [own + end for own in (*_TOTALS, "sum", "subtotal", "average", "mean") for end in ("", ":")]
_SPELLINGS = {spell(own) for own in _WORDS for spell in (str.lower, str.upper, str.title, str.capitalize)}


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
    """Known by a word where numbers or dates belong; or else by one that starts no other row, at the very end."""
    certain = 2 * sum(kind_of(own) != "word" for own in first_column) > len(first_column)
    seen, waiting = Counter[str](), list[Fields]()  # rows that are totals unless data follows
    for fields in pieces:
        if certain and (found := _are_summaries(fields.columns[0])).any():
            _warn_of_totals(fields.where(found), origin)
            fields = fields.where(~found)
        found = _are_summaries(labels := _labels(fields))
        seen.update(to_numpy(labels.filter(from_numpy(found))) if found.any() else ())
        end = len(found)
        while end and found[end - 1] and seen[labels[end - 1].as_py()] == 1:
            end -= 1
        data = np.arange(len(found)) < end
        while end and waiting:
            yield waiting.pop(0)
        waiting += [] if data.all() else [fields.where(~data)]
        yield fields.where(data)
    if not any(word.lower().rstrip(":") in _TOTALS for own in waiting for word in to_numpy(_labels(own))):
        yield from waiting
    else:
        for fields in waiting:
            _warn_of_totals(fields, origin)


def _labels(fields: Fields) -> pa.Array:
    """Each row's first field, or its second if that is empty."""
    first, second = (fields.columns * 2)[:2]
    return pc.if_else(pc.binary_length(first).cast(pa.bool_()), first, second)


def _are_summaries(labels: pa.Array) -> np.ndarray:
    return to_numpy(pc.is_in(labels, strings(_SPELLINGS).cast(labels.type)))


def _warn_of_totals(fields: Fields, origin: str) -> None:
    for label in dict.fromkeys(to_numpy(_labels(fields))):
        warn(f"A row of {origin} starts with {label!r}, and is taken for totals, not data.")
