"""A column of text fields as numbers, truth values or times, by Arrow's casts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.spellings import MISSING_NUMBERS, TRUTHS, grouping
from neyman.errors import NeymanError
from neyman.io.readers.arrow import to_numpy

_NUMBERS = (pa.int64(), pa.float64())
# ISO 8601 alone. Other dates stay text, since 01/02/2027 has two readings.
_TIMES = (pa.timestamp("us"), pa.timestamp("us", "UTC"))


@dataclass
class Converter:
    """For the successive pieces of one column. Once it has been text, it stays text."""

    name: str
    origin: str
    decimal: str | None
    decimal_was_given: bool
    holds_truths: bool
    holds_text: bool

    def __call__(self, fields: pa.ChunkedArray) -> np.ndarray:
        values = None if self.holds_text else self._converted(fields)
        self.holds_text = values is None
        return to_numpy(fields if values is None else values)

    def _converted(self, fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
        if self.decimal != "," and (plain := _cast(fields, _NUMBERS)) is not None:
            return plain
        fields = pc.utf8_trim_whitespace(fields)
        lower = pc.ascii_lower(fields)
        fields = pc.if_else(pc.is_in(lower, pa.array(MISSING_NUMBERS)), None, fields)
        if self.holds_truths:
            digits = pa.array(TRUTHS.values()).take(pc.index_in(lower, pa.array(TRUTHS)))
            return digits.cast(pa.bool_()) if digits.null_count == fields.null_count else None
        numbers = _cast(self._with_points(pc.replace_substring(fields, "−", "-")), _NUMBERS)
        return _cast(fields, _TIMES) if numbers is None else numbers

    def _with_points(self, fields: pa.ChunkedArray) -> pa.ChunkedArray:
        """Once the decimal mark is known, the other mark, spaces and apostrophes can only group thousands."""
        if self.decimal is None:
            return fields
        mark, pattern = grouping(self.decimal)
        grouped = pc.match_substring_regex(fields, pattern)
        if pc.any(grouped).as_py():
            dotted, commas = (
                pc.any(pc.match_substring(own, sign)).as_py()
                for own, sign in ((fields.filter(grouped), "."), (fields, ","))
            )
            if dotted and not (self.decimal_was_given or commas):
                raise NeymanError(
                    f"Column {self.name!r} of {self.origin} has {fields.filter(grouped)[0].as_py()!r}, in a file with "
                    "decimal commas. If the point groups thousands, give --decimal ,."
                )
            fields = pc.if_else(grouped, pc.replace_substring_regex(fields, mark, ""), fields)
        return pc.replace_substring(fields, ",", ".") if self.decimal == "," else fields


def _cast(fields: pa.ChunkedArray, kinds: Sequence[pa.DataType]) -> pa.ChunkedArray | None:
    for kind in kinds:
        try:
            fields[:64].cast(kind)  # a cast that fails is slow, so a few fields go first
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
