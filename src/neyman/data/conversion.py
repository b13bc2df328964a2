"""The one converter: text as numbers, truth values or times, by Arrow's casts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.arrow import bytes_of, strings, to_numpy
from neyman.data.joining import EXACT_IN_FLOATS
from neyman.data.spellings import (
    CODE,
    MISSING_NUMBERS,
    NUMBER,
    TRUTHS,
    as_seconds,
    grouped_number,
    proof_of,
    thousands_mark,
)

_NUMBERS = pa.int64(), pa.uint64(), pa.float64()
# ISO 8601 alone. Other dates stay text, since 01/02/2027 has two readings.
_TIMES = pa.timestamp("us"), pa.timestamp("us", "UTC")
_FIELDS_TRIED_FIRST = 64  # a cast that fails is slow


def converted(fields: pa.Array, decimal: str | None = None) -> np.ndarray:
    """Text, unless every field is missing or a value of one kind. With no `decimal` mark, the fields may show it."""
    values = _plain_numbers(fields, decimal, _NUMBERS)
    if values is None and len(fields) > _FIELDS_TRIED_FIRST > 4 * len(fields[:_FIELDS_TRIED_FIRST].unique()):
        codes = fields.dictionary_encode(null_encoding="encode")  # few values, each of which is judged once
        if len(codes.dictionary) < len(fields):
            return converted(codes.dictionary, decimal)[to_numpy(codes.indices)]
    if values is None and (
        len(fields) <= _FIELDS_TRIED_FIRST or _typed(fields[:_FIELDS_TRIED_FIRST], ".,") is not None
    ):
        values = _typed(fields, decimal or decimal_mark(fields) or "")
    column = to_numpy(fields if values is None else values)
    rounded = column.dtype.kind == "f" and (np.abs(column) >= EXACT_IN_FLOATS).any()
    return to_numpy(fields) if rounded and any_match(fields, r"[-+]?\d{16,}") else column


def numbers_in(fields: pa.Array, decimal: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each field by itself as a number, with durations in seconds; and the rows that hold none, which get NaN."""
    if (plain := _plain_numbers(fields, decimal, [pa.float64()])) is not None:
        return to_numpy(plain), np.zeros(0, int)
    present = _present(fields)
    plain = _with_points(present, decimal or decimal_mark(fields) or "")
    if not pc.any(pc.and_not(_matches(plain, NUMBER), _matches(plain, "[01]"))).as_py():  # else "no" is a stray word
        plain = pc.coalesce(_digits_of_truths(present), plain)
    numeric = _matches(plain, NUMBER)
    values = np.array(to_numpy(_only(plain, numeric).cast(pa.float64())))
    rest = np.flatnonzero(to_numpy(pc.invert(numeric)) == 1)
    if len(rest):
        values[rest] = np.array([as_seconds(text) for text in to_numpy(present)[rest]], float)
    return values, rest[np.isnan(values[rest])]


def decimal_mark(fields: pa.Array) -> str | None:
    """The mark that some number proves, as 1,5 does and 1,500 does not."""
    return next((mark for mark in ",." if any_match(fields, proof_of(mark))), None)


def as_written(fields: pa.Array) -> np.ndarray:
    """With the spellings of a missing value, such as NA, left as they are."""
    return to_numpy(fields, lambda text: (text or "").strip())


def is_respelled(fields: pa.Array, column: np.ndarray) -> bool:
    """Whether values that could be codes, such as 01, +44, 2.0, f or -, would not be written as they were read."""
    if column.dtype.kind not in "fiu":
        return column.dtype.kind == "b"
    if column.dtype.kind == "f":
        if any((np.floor(own) < own).any() for own in (column[:_FIELDS_TRIED_FIRST], column)):
            return False
        if len(np.unique(column[:4096])) <= 2048:  # and else no category repeats
            return True
    marked = any(map(bytes_of(fields).__contains__, b"+eE"))  # a pattern is slow, so it sees only the suspects
    return any_match(fields if marked else fields.filter(pc.starts_with(fields, "0")), CODE)


def any_match(fields: pa.Array, pattern: str) -> bool:
    return bool(pc.any(_matches(fields, pattern)).as_py())


def _plain_numbers(fields: pa.Array, decimal: str | None, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    """The quick way, for a column with no gap, space or grouping."""
    if decimal == ",":
        if b"." in (text := bytes_of(fields)):
            return None
        buffers = [*fields.buffers()[:2], pa.py_buffer(text.replace(b",", b"."))]
        fields = pa.Array.from_buffers(fields.type, len(fields), buffers, offset=fields.offset)
    return _cast(fields, kinds)


def _typed(fields: pa.Array, marks: str) -> pa.Array | None:
    """Under the first of the decimal marks that makes them numbers."""
    present = _present(fields)
    for mark in marks or [""]:
        if (numbers := _cast(_with_points(present, mark), _NUMBERS)) is not None:
            return numbers
    if (digits := _digits_of_truths(present)).null_count == present.null_count:
        return digits.cast(pa.bool_())
    return _cast(present, _TIMES)


def _present(fields: pa.Array) -> pa.Array:
    fields = pc.utf8_trim_whitespace(fields)
    return _only(fields, pc.invert(pc.is_in(pc.ascii_lower(fields), strings(MISSING_NUMBERS).cast(fields.type))))


def _digits_of_truths(fields: pa.Array) -> pa.Array:
    words, digits = (strings(own).cast(fields.type) for own in (TRUTHS, TRUTHS.values()))
    return digits.take(pc.index_in(pc.ascii_lower(fields), words))


def _with_points(fields: pa.Array, decimal: str) -> pa.Array:
    """Once the decimal mark is known, the other mark can only group thousands, as spaces and apostrophes do."""
    fields = pc.replace_substring(fields, "−", "-")
    if pc.any(grouped := _matches(fields, grouped_number(decimal))).as_py():
        fields = pc.if_else(grouped, pc.replace_substring_regex(fields, thousands_mark(decimal), ""), fields)
    return pc.replace_substring(fields, ",", ".") if decimal == "," else fields


def _matches(fields: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(fields, rf"^\s*(?:{pattern})\s*$")


def _only(fields: pa.Array, kept: pa.Array) -> pa.Array:
    return pc.if_else(kept, fields, pa.nulls(len(fields), fields.type))


def _cast(fields: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    for kind in kinds:
        try:
            fields[:_FIELDS_TRIED_FIRST].cast(kind)
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
