"""Rows of delimited text, as they arrive. A table reader would wait for the end of the stream."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from neyman.data.schema import Schema
from neyman.data.table import MISSING_SPELLINGS, from_columns
from neyman.errors import NeymanError

_LONGEST_LINE = 2**20
_MOST_TITLE_LINES = 20
_DELIMITERS = ("\t", ";", ",", "|", " ")
TIME_NAMES = ("time", "timestamp", "datetime", "date")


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
    clock: int | None
    has_header: bool


def read_batches(stream: io.BufferedIOBase, schema: Schema, origin: str, delimiter: str | None) -> Iterator[Batch]:
    """One batch for each piece of the stream that is ready. Blank lines are not rows; malformed ones are."""
    pieces, layout, passed_over = _lines(stream), None, list[str]()
    for piece in pieces:
        while piece and layout is None:
            if layout := _layout(piece[0][1], schema, delimiter):
                piece = piece[layout.has_header :]
            else:
                passed_over.append(piece.pop(0)[1])
            if len(passed_over) > _MOST_TITLE_LINES:
                raise _no_layout(origin, schema, passed_over)
        if layout:
            yield from (_parsed(lines, layout) for lines in chain([piece], pieces) if lines)
    if passed_over and layout is None:
        raise _no_layout(origin, schema, passed_over)


def _lines(stream: io.BufferedIOBase) -> Iterator[list[tuple[int, str]]]:
    """Numbered lines that are not blank."""
    rest, number = b"", 0
    while data := stream.read1(2**16) or (rest and b"\n"):
        lines = (rest + data).splitlines(keepends=True)
        rest = b"" if lines[-1].endswith((b"\n", b"\r")) else lines.pop()[:_LONGEST_LINE]
        texts = [line.decode("utf-8-sig", errors="replace").rstrip("\r\n") for line in lines]
        yield [(number + k, text) for k, text in enumerate(texts, 1) if text.strip(" \t,;")]
        number += len(lines)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    quoted = '"' in line and len(line) < csv.field_size_limit()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if quoted else line.split(delimiter)


def _layout(line: str, schema: Schema, given: str | None) -> _Layout | None:
    """The first separator under which the line is a header with the columns, or a row of as many numbers."""
    for delimiter in [given] if given else [d for d in _DELIMITERS if d in line.strip()] + [","]:
        fields = [field.strip() for field in _split(line, delimiter)]
        numeric = [_number(field, delimiter) is not None for field in fields]
        is_header = not any(number and field for number, field in zip(numeric, fields))
        try:
            table = from_columns(fields, [[]] * len(fields), "the line", named=is_header)
            names = list(table.columns)
            positions = [names.index(name) for name in schema.match(table)]
        except NeymanError:
            continue
        if is_header or all(numeric[position] for position in positions):
            clock = next((k for k, name in enumerate(names) if name.casefold() in TIME_NAMES), None)
            return _Layout(delimiter, len(fields), positions, clock, is_header)
    return None


def _parsed(lines: list[tuple[int, str]], layout: _Layout) -> Batch:
    batch = Batch(np.full((len(lines), len(layout.positions)), np.nan), [None] * len(lines), [])
    for row, (number, line) in enumerate(lines):
        fields = _split(line, layout.delimiter)
        if len(fields) != layout.fields:
            batch.problems.append((row, f"line {number} has {len(fields)} fields, not {layout.fields}"))
            continue
        values = [_number(fields[position], layout.delimiter) for position in layout.positions]
        if None in values:
            batch.problems.append(
                (row, f"line {number} has {fields[layout.positions[values.index(None)]][:40]!r} for a number")
            )
        batch.values[row] = values
        if layout.clock is not None:
            batch.timestamps[row] = fields[layout.clock].strip()
    return batch


def _number(field: str, delimiter: str) -> float | None:
    """A comma is a decimal mark where it cannot be the separator."""
    try:
        return float(field if delimiter == "," else field.replace(",", "."))
    except ValueError:
        return math.nan if field.strip() in MISSING_SPELLINGS else None


def _no_layout(origin: str, schema: Schema, lines: list[str]) -> NeymanError:
    wanted = ", ".join(schema.columns[:12])
    return NeymanError(
        f"{origin} starts with neither a header that has the columns {wanted}, nor a row of "
        f"{len(schema.columns)} numbers. Its first line is {lines[0][:80]!r}."
    )
