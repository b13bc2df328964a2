"""Delimited text, parsed by Arrow a block of lines at a time."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neyman.data.spellings import is_blank
from neyman.data.table import Table, from_columns
from neyman.data.wanted import Wanted
from neyman.errors import NeymanError, warn
from neyman.io.readers.arrow import to_numpy
from neyman.io.readers.conversion import Converter
from neyman.io.readers.dialect import ALIGNED, Dialect, Layout, layout_of, tabbed
from neyman.io.readers.lines import opened
from neyman.parallel import in_threads

_BLOCK = 2**22  # characters
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 1000, 2**17
_MOST_LINES_IN_A_FIELD = 1000
_TOTALS = re.compile(r'"?((grand )?totals?|sum|average)"?[,;\t|]', re.IGNORECASE)


def read_delimited(path: Path, dialect: Dialect, wanted: Wanted) -> Iterator[Table]:
    try:
        with io.TextIOWrapper(opened(path), dialect.codec) as file:
            yield from _pieces(file, path, dialect, wanted)
    except UnicodeError:
        raise NeymanError(
            f"{path} is not {dialect.encoding or 'UTF-8'} text. If it is text, give --encoding, as cp1252 or utf-16."
        ) from None
    except (OSError, pa.ArrowInvalid) as error:
        raise NeymanError(f"Cannot read {path}: {error}") from None


def _pieces(file: io.TextIOWrapper, path: Path, dialect: Dialect, wanted: Wanted) -> Iterator[Table]:
    line = sum(1 for _ in islice(file, dialect.skip or 0))
    head = _block(file, _SNIFFED_CHARACTERS, least_lines=30).removeprefix("\ufeff").split("\n")
    # Less the last lines, so that a footer is named as an odd row and does not spoil the layout.
    sniffed = _whole_rows(head, min(_SNIFFED_LINES, max(len(head) - 4, 20)))
    layout = layout_of(sniffed, dialect, path)
    names = wanted.among(layout.names) if layout.named else layout.names
    chosen = set(names)
    converters = [
        Converter(name, str(path), layout.decimal, dialect.decimal is not None, truth, wanted.as_text(name))
        for name, truth in zip(layout.names, layout.truths)
        if name in chosen
    ]
    size = max(_BLOCK, 1000 * len(names))  # each block costs a few calls for each column
    first = "\n".join(head[layout.first_row :]) + _block(file, size)
    blocks = _numbered(chain([first], iter(lambda: _block(file, size), "")), line + layout.first_row)
    empty_rows, last_line = 0, ""
    for fields, ending in in_threads(lambda own: (_parsed(*own, layout, path), _last_line(own[0])), blocks, ahead=1):
        if len(layout.names) > 1 and (empty := _empty_rows(fields)).any():
            fields, empty_rows = fields.filter(~empty), empty_rows + int(empty.sum())
        pairs = [(convert, fields[convert.name]) for convert in converters]
        columns = (in_threads if len(fields) > 5000 else map)(lambda pair: pair[0](pair[1]), pairs)
        yield from_columns(names, list(columns), str(path), layout.named, typed=True)
        last_line = ending or last_line
    if (footer := _TOTALS.match(last_line)) and len(head) > 24 and not any(map(_TOTALS.match, sniffed)):
        raise NeymanError(f"The last line of {path} starts with {footer[1]!r}, like a row of totals. Remove it.")
    if empty_rows:
        warn(f"{path} has {empty_rows:,} lines of bare separators, which were not taken as rows.")


def _numbered(blocks: Iterator[str], line: int) -> Iterator[tuple[str, int]]:
    """Each block, and the lines above it."""
    for block in blocks:
        yield block, line
        line += block.count("\n")


def _last_line(block: str) -> str:
    return block[-10_000:].rstrip().rpartition("\n")[2]


def _block(file: io.TextIOWrapper, size: int, least_lines: int = 1) -> str:
    """Whole lines, which end neither inside quotes nor on an empty line."""
    lines = [file.read(size), *(file.readline(_BLOCK) for _ in range(least_lines))]
    quotes = sum(text.count('"') for text in lines if '"' in text)
    while lines[-1] and (quotes % 2 or lines[-1] == "\n") and len(lines) < _MOST_LINES_IN_A_FIELD:
        lines.append(file.readline(_BLOCK))
        quotes += lines[-1].count('"')
    if len(lines[-1]) == _BLOCK or "\0" in lines[0][:1000]:
        raise OSError(f"it is not text, or has a line of over {_BLOCK:,} characters. For UTF-16, give --encoding.")
    return "".join(lines)


def _whole_rows(lines: list[str], about: int) -> list[str]:
    closed = np.flatnonzero(np.cumsum([line.count('"') for line in lines[:about]]) % 2 == 0)
    return lines[: closed[-1] + 1 if len(lines) > about and closed.size and closed[-1] > about / 2 else about]


def _parsed(block: str, first_line: int, layout: Layout, path: Path) -> pa.Table:
    """Every field as text."""
    delimiter, odd_rows = layout.delimiter, []
    if delimiter == ALIGNED:
        block, delimiter = "\n".join(tabbed(block.split("\n"))), "\t"
    elif len(delimiter) > 1:
        block, delimiter = block.replace(delimiter, "\x1f"), "\x1f"

    def on_odd_row(row: Any) -> str:
        odd_rows.append(row)
        return "skip" if is_blank(row.text) else "error"

    single, quoted = len(layout.names) == 1 and layout.delimiter != ALIGNED, layout.quote in block
    schema = pa.schema([(name, pa.string()) for name in layout.names])
    if not (block := block.rstrip("\n")):
        return pa.Table.from_batches([], schema)
    parsing = csv.ParseOptions(
        delimiter="\x1f" if single else delimiter,
        quote_char=layout.quote,
        escape_char=layout.escape or False,
        newlines_in_values=quoted,
        ignore_empty_lines=not single,  # in one column, an empty line is a missing value
        invalid_row_handler=on_odd_row,
    )
    data = pa.py_buffer((block + "\n").encode())
    reading = csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=data.size + 1)
    try:
        fields = csv.read_csv(data, reading, parsing, csv.ConvertOptions(column_types=schema, check_utf8=False))
    except pa.ArrowInvalid:
        if not odd_rows:
            raise
        row = odd_rows[-1]
        line = first_line + f"\n{block}\n".partition(f"\n{row.text.rstrip(chr(10))}\n")[0].count("\n") + 1
        raise NeymanError(
            f"Line {line:,} of {path} has {row.actual_columns} fields, not {row.expected_columns}: {row.text[:80]!r}."
        ) from None
    if quoted and block.count(layout.quote) % 2 and len(fields) < sum(not is_blank(s) for s in block.split("\n")):
        raise NeymanError(f"{path} has a quote that is never closed, at or after line {first_line + 1:,}.")
    return fields


def _empty_rows(fields: pa.Table) -> np.ndarray:
    empty = np.ones(len(fields), bool)
    for column in fields.columns:
        if not empty.any():
            break
        empty &= to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
    return empty
