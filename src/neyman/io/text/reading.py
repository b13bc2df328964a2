"""A stream of bytes as blocks of whole lines, for the reader of delimited text or of JSON Lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.schema import Schema
from neyman.data.table import Table
from neyman.errors import NeymanError, silenced
from neyman.io.text.delimited import LEAST_HEAD_LINES, read_delimited
from neyman.io.text.dialect import Dialect
from neyman.io.text.json_lines import read_json_lines
from neyman.io.text.splitting import Block
from neyman.io.text.watched import MOST_LINES_BEFORE_A_ROW

_BLOCK = 2**22  # bytes
_LONGEST_RECORD = 2**22  # characters
_LIVE_LINES_IN_A_FIELD = 20  # then its quote counts as a fault, so that one bad line cannot stall a watch


def read_text(
    stream: io.BufferedIOBase, origin: str, dialect: Dialect, subset: ColumnSubset, watched: Schema | None
) -> Iterator[Table]:
    blocks = _blocks(_decoded(stream, origin, dialect, watched is not None), origin, dialect, watched is not None)
    if (first := next(blocks, None)) is None:
        if watched:
            return iter(())
        raise NeymanError(f"{origin} has no rows.")
    if re.match(r'\s*(\[\s*\{|\{\s*\n|\{\s*"[^"]*":\s*\{\s*"0":)', first.text):
        raise NeymanError(
            f"{origin} is one JSON document. Save it as JSON Lines, with one object on each line: in pandas, "
            "to_json(orient='records', lines=True)."
        )
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", first.text):
        raise NeymanError(f"{origin} is a web page or other markup, not a table. Name the file of data itself.")
    joined_late = watched and first.text.partition("\n")[0].rstrip().endswith("}")
    read = read_json_lines if joined_late or re.match(r'\s*\{\s*["}]', first.text) else read_delimited
    subset = subset.with_text(watched.text if watched else ())
    while first.lines <= (MOST_LINES_BEFORE_A_ROW if watched else LEAST_HEAD_LINES):
        shown = watched and _ends_in_data(read(first, (), origin, dialect, subset, watched), first, watched)
        if shown or (more := next(blocks, None)) is None:
            break
        first = Block.of(first.text + more.text, first.above)
    return read(first, blocks, origin, dialect, subset, watched)


def _ends_in_data(trial: Iterator[Table], block: Block, watched: Schema) -> bool:
    """Whether a trial reading finds watched values in the last line, and no fault. A live stream need show no more."""
    with suppress(NeymanError), silenced() as faults:
        numbers, texts = watched.extract(list(trial)[-1].take(slice(-1, None)))
        sound = not any(own.startswith(f"Line {block.above + block.lines:,} ") for own in faults)
        return sound and bool(np.isfinite(numbers).any() if watched.numeric else texts.any())
    return False


def _decoded(stream: io.BufferedIOBase, origin: str, dialect: Dialect, live: bool) -> Iterator[str]:
    """Past the first line of a live stream, a damaged byte spoils only its field."""
    codec, read = codecs.getincrementaldecoder(dialect.codec)(), stream.read1 if live else stream.read
    decoder = io.IncrementalNewlineDecoder(codec, translate=True)
    not_text = (
        f"{origin} is not {dialect.encoding or 'UTF-8'} text, nor in a format for samples. If it is text, give "
        "--encoding: cp1252 for a CSV from Excel on Windows, or utf-16 for its Unicode text."
    )
    try:
        first, ending, data = read(_BLOCK).partition(b"\n")
        if re.match(rb"(?s)(?!\xff\xfe|\xfe\xff).{0,500}[\x01-\x08\x15]", first + data[:500]):
            not_text = f"{origin} is not text. If it is packed, unpack it; give any other format as a file, not a pipe."
        if "\0" in (text := decoder.decode(first + ending).removeprefix("\ufeff")):
            raise NeymanError(not_text)
        codec.errors = "replace" if live else "strict"
        yield text + decoder.decode(data)
        while data := read(_BLOCK):
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True) + "\n"
    except UnicodeError:
        raise NeymanError(not_text) from None
    except OSError as error:
        raise NeymanError(f"Cannot read {origin}: {error}") from None


def _blocks(texts: Iterator[str], origin: str, dialect: Dialect, live: bool) -> Iterator[Block]:
    """None ends inside quotes. Empty lines wait for a later row, since those at the end are no missing values."""
    rest, above, skip = "", 0, dialect.skip or 0
    for text in texts:
        rest += text
        if above < skip:
            *skipped, rest = rest.split("\n", skip - above)
            above += len(skipped)
        end = rest.rfind("\n") + 1
        if len(rest) - end > _LONGEST_RECORD:
            raise NeymanError(f"{origin} has a line of over {_LONGEST_RECORD:,} characters, so it is no table.")
        closed = _closed(rest, end, dialect.quote_mark)
        if closed < end <= closed + _LONGEST_RECORD and not (
            live and rest.count("\n", closed) > _LIVE_LINES_IN_A_FIELD
        ):
            end = closed
        while end and rest[end - 1].isspace():
            end -= 1
        if end:
            end = rest.index("\n", end) + 1
            yield (block := Block.of(rest[:end], above))
            rest, above = rest[end:], above + block.lines
    if rest.strip():
        yield Block.of(rest.rstrip("\n") + "\n", above)


def _closed(text: str, end: int, quote: str | None) -> int:
    """The end of the last record whose quotes are closed. Inside a field, as in 5", a quote is a plain character."""
    if not quote or quote not in text or not text.count(quote, 0, end) % 2:
        return end
    inside = r"[^,;\t| \n]"
    field = rf"(?<!{inside}){quote}(?:[^{quote}]++|{quote}{quote})*+{quote}|(?<={inside}){quote}"
    whole = re.compile(rf"(?:(?:[^{quote}\n]++|{field})*+\n)*+").match(text, 0, end)
    return whole.end() if whole else 0
