"""Rows that are no data, though they have its fields: totals, and bare separators."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.arrow import strings, to_numpy
from neyman.data.spellings import kind_of

_TOTALS, _OTHERS = ("total", "totals", "grand total"), ("sum", "subtotal", "average", "mean")


def empty_rows(columns: list[pa.Array]) -> np.ndarray:
    empty = np.full(len(columns[0]), len(columns) > 1)  # in one column, an empty line is a missing value
    for column in columns:
        if not empty.any():
            break
        empty &= to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
    return empty


class Totals:
    """Known by their first field. Among numbers or dates that is proof; among words, only in the very last row."""

    def __init__(self, head: list[str]) -> None:
        self.certain = 2 * sum(kind_of(own) != "word" for own in head) > len(head)
        words = [own + end for own in _TOTALS + _OTHERS * self.certain for end in ("", ":")]
        self._words = strings(
            {spell(own) for own in words for spell in (str.lower, str.upper, str.title, str.capitalize)}
        )
        self._seen = 0

    def rows(self, first: pa.Array) -> np.ndarray:
        found = to_numpy(pc.is_in(first, self._words.cast(first.type)))
        self._seen += int(found.sum())
        return found if self.certain or (self._seen == 1 and found[-1:].any()) else np.zeros(len(found), bool)
