"""Delimited text as tables, a block of lines at a time. A file, a pipe and a live stream differ only in patience."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neyman.data.arrow import from_numpy, strings
from neyman.data.columns import from_columns
from neyman.data.conversion import numbers_in
from neyman.data.schema import Schema
from neyman.data.spellings import are_times
from neyman.data.table import Table
from neyman.data.wanted import Wanted
from neyman.errors import NeymanError, warn
from neyman.io.text.decimals import Decimals
from neyman.io.text.dialect import Dialect
from neyman.io.text.layout import Layout, layout_of
from neyman.io.text.records import Block, Record, Splitter
from neyman.io.text.separator import splitter_of
from neyman.io.text.totals import Totals, empty_rows
from neyman.io.text.watched import MOST_LINES_BEFORE_A_ROW, readings, watched_among
from neyman.parallel import in_threads

_HEAD_LINES, _HEAD_CHARACTERS, _LEAST_HEAD_LINES = 1000, 2**16, 30
_QUOTE_ADVICE = "If quotes are plain characters in this text, give --quote none."


class _Fields(NamedTuple):
    columns: list[pa.Array]
    lines: np.ndarray  # of each row, from 1
    odd: Sequence[Record] = ()  # rows with other fields, which stand here with none

    def where(self, kept: np.ndarray) -> "_Fields":
        return _Fields([own.filter(from_numpy(kept)) for own in self.columns], self.lines[kept])


def read_delimited(
    blocks: Iterator[Block], origin: str, dialect: Dialect, wanted: Wanted, watched: Schema | None
) -> Iterator[Table]:
    first = next(blocks)
    while not _is_enough(first, origin, dialect, watched) and (more := next(blocks, None)):
        first = first.plus(more)
    splitter, layout = _described(first, origin, dialect)
    rest = first.text.split("\n", layout.first_line - 1 - first.above)[-1]

    def split(block: Block) -> _Fields:
        columns = splitter.columns(block, len(layout.names))
        if columns is None or (watched and len(columns[0]) != block.lines):
            return _of_records(splitter.records(block), len(layout.names))
        return _Fields(columns, block.above + 1 + np.arange(len(columns[0])))

    blocks = chain([Block.of(rest, layout.first_line - 1)], blocks)
    pieces = map(split, blocks) if watched else in_threads(split, blocks, ahead=1)
    yield from _tables(pieces, layout, origin, dialect, wanted, watched)


def tables_of_rows(rows: list[list[str]], origin: str, dialect: Dialect, wanted: Wanted) -> Iterator[Table]:
    """For cells that are apart already."""
    records = [Record(k, row, ",".join(row), k) for k, row in enumerate(rows, 1) if row and k > (dialect.skip or 0)]
    layout = layout_of(records[:_HEAD_LINES], dialect, origin)
    fields = _of_records((own for own in records if own.line >= layout.first_line), len(layout.names))
    return _tables([fields], layout, origin, dialect, wanted, None)


def _described(first: Block, origin: str, dialect: Dialect) -> tuple[Splitter, Layout]:
    lines = min(max(first.text.count("\n", 0, _HEAD_CHARACTERS), _LEAST_HEAD_LINES), _HEAD_LINES)
    head = Block.of("\n".join(first.text.split("\n", lines)[:-1]) + "\n", first.above)
    splitter = splitter_of(head, dialect)
    return splitter, layout_of(list(splitter.records(head)), dialect, origin)


def _is_enough(first: Block, origin: str, dialect: Dialect, watched: Schema | None) -> bool:
    """A live stream need only show a row in which the watched columns hold numbers."""
    if first.lines > (MOST_LINES_BEFORE_A_ROW if watched else _LEAST_HEAD_LINES):
        return True
    with suppress(NeymanError):
        if watched:
            layout = _described(first, origin, dialect)[1]
            names = watched_among(watched, layout.names, layout.named, origin) or layout.names[:1]
            decimals = Decimals(layout.head, dialect.decimal, origin)
            decimals.learn({name: strings(own) for name, own in layout.head.items()})
            read = [numbers_in(strings(layout.head[name][-1:]), decimals.marks[name]) for name in names]
            return any(np.isfinite(values).any() for values, _ in read) and not any(len(own) for _, own in read)
    return False


def _of_records(records: Iterable[Record], width: int) -> _Fields:
    records = [own for own in records if width == 1 or own.text.strip()]
    odd = [own for own in records if len(own.fields) != width and not own.is_blank]
    rows = [own.fields if len(own.fields) == width else ["" if own.is_blank else "NA"] * width for own in records]
    columns = [strings(own).cast(pa.string()) for own in (zip(*rows) if rows else [()] * width)]
    return _Fields(columns, np.array([own.line for own in records], int), odd)


def _tables(
    pieces: Iterable[_Fields], layout: Layout, origin: str, dialect: Dialect, wanted: Wanted, watched: Schema | None
) -> Iterator[Table]:
    names = wanted.among(layout.names) if layout.named else layout.names
    numeric = watched_among(watched, layout.names, layout.named, origin) if watched else []
    # An alarm gives its time as it was written.
    clocks = {name for name in names if watched and are_times(layout.head[name])}
    decimals = Decimals(layout.head, dialect.decimal, origin)
    if layout.units:
        warn(f"Line {layout.units.line} of {origin} is taken for units, not data: {layout.units.text[:80]!r}.")
    for fields in _data(pieces, layout, origin, watched is not None):
        columns: dict[str, Any] = dict(zip(layout.names, fields.columns))
        decimals.learn(columns)
        for name in numeric:
            columns[name] = readings(columns[name], decimals.marks[name], origin, fields.lines)
        chosen = [columns[name] for name in names]
        yield from_columns(
            names, chosen, origin, layout.named, lambda k: k in clocks or wanted.as_text(k), decimals.marks
        )


def _data(pieces: Iterable[_Fields], layout: Layout, origin: str, lenient: bool) -> Iterator[_Fields]:
    """Less what is no data. A row that is one of totals if it is the last waits for the next."""
    totals, waiting, empty = Totals(layout.head[layout.names[0]]), list[_Fields](), 0
    for fields in pieces:
        for row in fields.odd:
            fault = (
                f"{len(row.fields)} fields, not {len(layout.names)}" if row.fields else "a quote that is never closed"
            )
            message = f"Line {row.line:,} of {origin} has {fault}: {row.text[:80]!r}"
            if not lenient:
                raise NeymanError(f"{message}. " + ("Mend or remove it." if row.fields else _QUOTE_ADVICE))
            warn(f"{message}; taken as missing.")
        if (blank := empty_rows(fields.columns)).any():
            fields, empty = fields.where(~blank), empty + int(blank.sum())
        while waiting and len(fields.lines):
            yield waiting.pop()
        if (summing := totals.rows(fields.columns[0])).any():
            if totals.certain:
                _warn_of_totals(fields.where(summing), origin)
            else:
                waiting.append(fields.where(summing))
            fields = fields.where(~summing)
        yield fields
    for fields in waiting:
        _warn_of_totals(fields, origin)
    if empty:
        warn(f"{origin} has {empty:,} lines of bare separators, which were not taken as rows.")


def _warn_of_totals(fields: _Fields, origin: str) -> None:
    warn(f"A row of {origin} starts with {fields.columns[0][0].as_py()!r}, and is taken for totals, not data.")
