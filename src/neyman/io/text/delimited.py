"""Delimited text as tables, a block of lines at a time. A file, a pipe and a live stream differ only in patience."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from neyman.data.arrow import strings
from neyman.data.column_subset import ColumnSubset
from neyman.data.columns import from_columns
from neyman.data.conversion import as_written
from neyman.data.schema import Schema
from neyman.data.spellings import are_times
from neyman.data.table import Table
from neyman.errors import NeymanError, warn
from neyman.io.text.decimals import Decimals
from neyman.io.text.dialect import Dialect
from neyman.io.text.layout import layout_of
from neyman.io.text.separator import splitter_of
from neyman.io.text.splitting import Block, Fields, Record
from neyman.io.text.totals import without_empty_rows, without_totals
from neyman.io.text.watched import readings, watched_among
from neyman.parallel import in_threads

LEAST_HEAD_LINES, _HEAD_LINES, _HEAD_CHARACTERS = 30, 1000, 2**16
_QUOTE_ADVICE = "If quotes are plain characters in this text, give --quote none."


def read_delimited(
    first: Block, later: Iterable[Block], origin: str, dialect: Dialect, subset: ColumnSubset, watched: Schema | None
) -> Iterator[Table]:
    lines = min(max(first.text.count("\n", 0, _HEAD_CHARACTERS), LEAST_HEAD_LINES), _HEAD_LINES)
    head = Block.of("\n".join(first.text.split("\n", lines)[:-1]) + "\n", first.above)
    splitter = splitter_of(head, dialect)
    layout = layout_of(list(splitter.records(head)), dialect, origin)
    decimals = Decimals(layout.head, dialect.decimal, splitter.separator, origin)
    names = subset.among(layout.names) if layout.named else layout.names
    numeric = watched_among(watched, layout.names, layout.named, origin) if watched else []
    # An alarm gives its time as it was written.
    subset = subset.with_text(name for name in names if watched and are_times(layout.head[name]))

    def split(block: Block) -> Fields:
        columns = splitter.columns(block, len(layout.names))
        if columns is None or (watched and len(columns[0]) != block.lines):
            return _of_records(splitter.records(block), len(layout.names), origin, watched is not None)
        return Fields(columns, block.above + 1 + np.arange(len(columns[0])))

    blocks = chain([Block.of(first.text.split("\n", layout.above - first.above)[-1], layout.above)], later)
    pieces = map(split, blocks) if watched else in_threads(split, blocks, ahead=1)
    for fields in without_totals(without_empty_rows(pieces, origin), layout.head[layout.names[0]], origin):
        columns = dict(zip(layout.names, fields.columns))
        decimals.learn(columns)
        compared = {name: as_written(columns[name]) for name in names if subset.is_compared(name)}
        for name in (own for own in numeric if not subset.as_text(own)):
            columns[name] = readings(columns[name], decimals.marks[name], origin, fields.lines)
        chosen = [columns[own] for own in names]
        table = from_columns(names, chosen, origin, layout.named, subset.as_text, decimals.marks)
        yield replace(table, written={**compared, **table.written})


def _of_records(records: Iterable[Record], width: int, origin: str, lenient: bool) -> Fields:
    """A row with other fields is refused, or if `lenient` is one of missing values."""
    records = [own for own in records if width == 1 or own.text.strip()]
    for row in (own for own in records if len(own.fields) != width and not own.is_blank):
        fault = f"{len(row.fields)} fields, not {width}" if row.fields else "a quote that is never closed"
        message = f"Line {row.line:,} of {origin} has {fault}: {row.text[:80]!r}"
        if not lenient:
            raise NeymanError(f"{message}. " + ("Mend or remove it." if row.fields else _QUOTE_ADVICE))
        warn(f"{message}; taken as missing.")
    rows = [own.fields if len(own.fields) == width else ["" if own.is_blank else "NA"] * width for own in records]
    columns = [strings(own).cast(pa.string()) for own in (zip(*rows) if rows else [()] * width)]
    return Fields(columns, np.array([own.line for own in records], int))
