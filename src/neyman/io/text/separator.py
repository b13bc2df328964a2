"""The separator of a text: the one under which the fewest of its first rows are odd."""

import math
import re
import sys
from collections import Counter

from neyman.data.spellings import kind_of
from neyman.io.text.dialect import Dialect
from neyman.io.text.layout import LAST_ROWS
from neyman.io.text.splitting import ALIGNED, NO_SEPARATOR, Block, Splitter

_SEPARATORS = "\t", ";", "|", ",", ALIGNED, NO_SEPARATOR  # where they tie, the one that is rarer inside a field


def splitter_of(head: Block, given: Dialect) -> Splitter:
    if given.delimiter:
        return Splitter(given.delimiter, given.quote_mark)
    present = [own for own in _SEPARATORS if own in head.text or own == NO_SEPARATOR]
    return min((Splitter(own, given.quote_mark) for own in present), key=lambda own: _faults(own, head, given))


def _faults(splitter: Splitter, head: Block, given: Dialect) -> tuple[float, float]:
    """The rows that it does not explain, and the share of words among the last ones' fields."""
    rows = [own.fields for own in splitter.records(head) if not (own.is_blank or own.is_comment)]
    last = rows[-min(LAST_ROWS, max(len(rows) - 1, 1)) :]
    fields = [field for row in last for field in row[:LAST_ROWS]]
    words = sum(kind_of(own) == "word" for own in fields) / max(len(fields), 1)
    if splitter.separator == NO_SEPARATOR:  # numbers under one name, which may have decimal commas; or the last resort
        numbers = [len(row) == 1 and kind_of(row[0]) in ("number", "gap") for row in rows]
        if not (rows and all(numbers[-len(last) :])):
            return sys.maxsize, words
        headed = not numbers[0] and (given.decimal == "," or not re.search(r"[,;\t|]", "".join(rows[0])))
        return numbers.count(False) - headed - (given.decimal == ",") / 2, words
    widths = Counter(len(row) for row in reversed(last) if len(row) > 1)
    aligned = splitter.separator == ALIGNED
    if 2 * widths.total() < max(len(last), 1) or (aligned and not (_look_aligned(last) or _quoted(head))):
        return math.inf, words
    width = widths.most_common(1)[0][0]
    # Above a table with tabs, a title's words may be as many as the columns.
    return sum(len(row) != width for row in rows) + (aligned and "\t" in head.text), words


def _quoted(head: Block) -> bool:
    """As R writes a table of text."""
    return 2 * head.text.count('" "') > head.text.count("\n")


def _look_aligned(rows: list[list[str]]) -> bool:
    """Spaces also stand inside text, and after commas."""
    numbered = sum("number" in map(kind_of, row) and not any(own.endswith((",", ";")) for own in row) for row in rows)
    return 2 * numbered > len(rows)
