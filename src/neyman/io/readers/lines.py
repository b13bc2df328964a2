"""Rows of delimited text, as they arrive. A table reader would wait for the end of the stream."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from neyman.data.schema import Schema
from neyman.data.spellings import TIME_NAMES, are_times, as_number, has_decimal_comma, is_blank, plain_number
from neyman.data.table import from_columns
from neyman.errors import NeymanError
from neyman.io.readers.dialect import ALIGNED, Dialect

_LONGEST_LINE = 2**20
_MOST_TITLE_LINES = 20
_DELIMITERS = ("\t", ";", ",", "|", ALIGNED)
Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Batch:
    values: np.ndarray  # (row, column); what could not be read is NaN
    timestamps: list[str | None]
    problems: list[tuple[int, str]]  # by row of this batch


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    fields: int
    positions: list[int]
    header: list[str] | None
    clock: int | None = None
    decimal: str | None = None


def opened(path: Path) -> Any:
    """A file or a named pipe as a stream of bytes, unpacked if its name ends in .gz, .bz2 or .zst."""
    import pyarrow as pa

    return io.BufferedReader(pa.input_stream(path)) if path.is_file() else path.open("rb")


def read_batches(stream: Any, schema: Schema, origin: str, dialect: Dialect) -> Iterator[Batch]:
    """One batch for each piece of the stream that is ready. Blank lines are not rows; malformed ones are."""
    pieces, layout, passed_over = _lines(stream, dialect, origin), None, list[str]()
    for piece in pieces:
        while piece and layout is None:
            if layout := _layout(piece[0][1], schema, dialect):
                piece = piece[layout.header is not None :]
            else:
                passed_over.append(piece.pop(0)[1])
            if len(passed_over) > _MOST_TITLE_LINES:
                raise _no_layout(origin, schema, passed_over)
        if layout and piece:
            layout = _settled(layout, piece, dialect.decimal, origin)
            yield from (_parsed(lines, layout) for lines in chain([piece], pieces) if lines)
    if passed_over and layout is None:
        raise _no_layout(origin, schema, passed_over)


def _lines(stream: Any, dialect: Dialect, origin: str) -> Iterator[Lines]:
    """Numbered lines that are not blank."""
    decode, rest, number = codecs.getincrementaldecoder(dialect.codec)("replace").decode, "", 0
    try:
        while (data := stream.read1(2**20)) or rest:
            text = rest + (decode(data) if data else "\n")
            *lines, rest = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
            yield [
                (k, line) for k, line in enumerate(lines, number + 1) if k > (dialect.skip or 0) and not is_blank(line)
            ]
            rest, number = rest[:_LONGEST_LINE], number + len(lines)
    except (OSError, UnicodeError) as error:
        raise NeymanError(f"Cannot read {origin}: {error}") from None


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == ALIGNED:
        return line.replace('"', "").removeprefix("#").split()
    quoted = '"' in line and len(line) < csv.field_size_limit() and len(delimiter) == 1
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if quoted else line.split(delimiter)


def _layout(line: str, schema: Schema, given: Dialect) -> _Layout | None:
    """The first separator under which the line is a header with the columns, or a row of as many numbers."""
    for delimiter in [given.delimiter] if given.delimiter else [d for d in _DELIMITERS if d in line.strip()] + [","]:
        fields = [field.strip() for field in _split(line, delimiter)]
        numbers = [_number(field, given.decimal or ",") for field in fields]
        is_header = given.header
        if is_header is None:
            is_header = all(number is None or not field for number, field in zip(numbers, fields))
        try:
            names = [field or f"column{k}" for k, field in enumerate(fields)]
            table = from_columns(names, [[]] * len(fields), "the line", named=is_header)
            positions = [list(table.columns).index(name) for name in schema.match(table)]
        except NeymanError:
            continue
        if is_header or all(numbers[position] is not None for position in positions):
            return _Layout(delimiter, len(fields), positions, fields if is_header else None)
    return None


def _settled(layout: _Layout, lines: Lines, decimal: str | None, origin: str) -> _Layout:
    """With the time column and the decimal mark, from the first rows. By default a comma is a decimal mark."""
    rows = [fields for _, line in lines[:1000] if len(fields := _split(line, layout.delimiter)) == layout.fields]
    values = " ".join(fields[position] for fields in rows for position in layout.positions)
    if decimal is None:
        decimal = "," if has_decimal_comma(values) else None
        if doubt := re.search(r"(?<!\S)-?[1-9]\d{0,2}\.\d{3}(?!\S)" if decimal else r"\d+,\d{3}\b", values):
            raise NeymanError(
                f"In {origin}, {doubt[0]} may have its thousands grouped. Give --decimal , or --decimal ."
            )
    named = (k for k, name in enumerate(layout.header or ()) if name.casefold() in TIME_NAMES)
    timed = (k for k, column in enumerate(zip(*rows)) if are_times([field.strip() for field in column]))
    return replace(layout, clock=next(chain(named, timed), None), decimal=decimal)


def _parsed(lines: Lines, layout: _Layout) -> Batch:
    rows, problems = [_split(line, layout.delimiter) for _, line in lines], []
    for row, fields in enumerate(rows):
        if len(fields) != layout.fields:
            problems.append((row, f"line {lines[row][0]} has {len(fields)} fields, not {layout.fields}"))
            rows[row] = [""] * layout.fields
    columns, values = list(zip(*rows)), np.empty((len(rows), len(layout.positions)))
    for own, position in zip(values.T, layout.positions):
        try:
            own[:] = list(map(float if layout.decimal != "," else _with_comma, columns[position]))
        except ValueError:  # the slow way takes every spelling
            own[:] = numbers = [_number(field, layout.decimal) for field in columns[position]]
            unread = (row for row, number in enumerate(numbers) if number is None)
            problems += [(k, f"line {lines[k][0]} has {columns[position][k][:40]!r} for a number") for k in unread]
    stamps = [""] * len(rows) if layout.clock is None else columns[layout.clock]
    return Batch(values, [stamp.strip() or None for stamp in stamps], sorted(dict(problems[::-1]).items()))


def _with_comma(field: str) -> float:
    return float(plain_number(field, ","))


def _number(field: str, decimal: str | None) -> float | None:
    return as_number(plain_number(field, decimal))


def _no_layout(origin: str, schema: Schema, lines: list[str]) -> NeymanError:
    wanted = ", ".join(schema.columns[:12])
    return NeymanError(
        f"{origin} starts with neither a header that has the columns {wanted}, nor a row of "
        f"{len(schema.columns)} numbers. Its first line is {lines[0][:80]!r}."
    )
