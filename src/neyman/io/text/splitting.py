"""Lines split into fields: by Arrow where each line is plainly one row, and else by Python's csv module."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from neyman.data.arrow import from_numpy, in_one_piece

ALIGNED, NO_SEPARATOR = " ", "\x1f"
_WORDS = re.compile(r'(?:"[^"]*")+(?!\S)|\S+')


class Block(NamedTuple):
    text: str  # whole lines
    above: int  # the lines before it
    lines: int

    @classmethod
    def of(cls, text: str, above: int) -> Block:
        return cls(text, above, text.count("\n"))


class Record(NamedTuple):
    line: int  # from 1
    fields: list[str]  # none, if a quote is never closed
    text: str  # of its first line
    end: int  # its last line

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")

    @property
    def is_blank(self) -> bool:
        """A spreadsheet pads an empty row with bare separators."""
        return not self.text.strip(" \t,;|") and not any(field.strip(" \t,;|") for field in self.fields)


class Fields(NamedTuple):
    columns: list[pa.Array]
    lines: np.ndarray  # of each row, from 1

    def where(self, kept: np.ndarray) -> Fields:
        return self if kept.all() else Fields([own.filter(from_numpy(kept)) for own in self.columns], self.lines[kept])


@dataclass(frozen=True)
class Splitter:
    separator: str
    quote: str | None

    def records(self, block: Block) -> Iterator[Record]:
        text, separator = self._plain(block.text)
        lines, done = [line + "\n" for line in text.split("\n")[:-1]], 0
        quoting: Final = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        split = partial(csv.reader, delimiter=separator, skipinitialspace=True, quotechar=self.quote, quoting=quoting)
        while (start := done) < len(lines):
            reader = split(map(lines.__getitem__, range(start, len(lines))), strict=True)
            try:
                for fields in reader:
                    yield Record(
                        block.above + done + 1, fields or [""], lines[done][:-1], block.above + start + reader.line_num
                    )
                    done = start + reader.line_num
            except csv.Error:  # text after a closing quote does no harm, unless the quote has swallowed lines
                fields = next(split([lines[done]])) if len(lines[done]) < csv.field_size_limit() else []
                done, fields = done + 1, [] if "\n" in "".join(fields) else fields
                yield Record(block.above + done, fields, lines[done - 1][:-1], block.above + done)

    def columns(self, block: Block, width: int) -> list[pa.Array] | None:
        """None where `records` must look closer."""
        text, separator = self._plain(block.text)
        quoted = self.quote and self.quote in text
        if quoted and f"{separator} {self.quote}" in text:
            return None
        names, data = [str(k) for k in range(width)], pa.py_buffer(text.encode())
        try:
            table = arrow_csv.read_csv(
                data,
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=data.size + 1),
                arrow_csv.ParseOptions(
                    delimiter=separator, quote_char=self.quote or False, ignore_empty_lines=width > 1
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = list(map(in_one_piece, table.columns))
        swallowed = quoted and (len(table) != block.lines or columns[-1][-1].as_py().endswith("\n"))
        return None if swallowed else columns

    def _plain(self, text: str) -> tuple[str, str]:
        """With a separator of one character. Among aligned columns, # starts a comment, as for numpy.loadtxt."""
        if self.separator == ALIGNED:
            lines = (_WORDS.findall(own) if '"' in own else own.partition("#")[0].split() for own in text.split("\n"))
            return "\n".join(map("\t".join, lines)), "\t"
        if len(self.separator) > 1:
            return text.replace(self.separator, NO_SEPARATOR), NO_SEPARATOR
        return text, self.separator
