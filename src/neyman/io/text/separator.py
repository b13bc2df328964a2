"""The separator of a text: the one under which the most of its first lines agree."""

import re
from collections import Counter

from neyman.data.spellings import kind_of
from neyman.io.text.dialect import Dialect
from neyman.io.text.layout import LAST_ROWS
from neyman.io.text.records import ALIGNED, NO_SEPARATOR, Block, Splitter

_SEPARATORS = "\t", ";", "|", ",", ALIGNED, NO_SEPARATOR  # where they tie, the one that is rarer inside a field


def splitter_of(head: Block, given: Dialect) -> Splitter:
    if given.delimiter:
        return Splitter(given.delimiter, given.quote_mark)
    present = [own for own in _SEPARATORS if own in head.text or own == NO_SEPARATOR]
    return max((Splitter(own, given.quote_mark) for own in present), key=lambda own: _merit(own, head, given))


def _merit(splitter: Splitter, head: Block, given: Dialect) -> tuple[float, float]:
    """The lines that it explains, and the share of values among the last ones' fields."""
    rows = [own.fields for own in splitter.records(head) if not (own.is_blank or own.is_comment)]
    if not (last := rows[-min(LAST_ROWS, max(len(rows) - 1, 1)) :]):
        return 0, 0
    fields = [field for row in last for field in row[:LAST_ROWS]]
    values = sum(kind_of(own) != "word" for own in fields) / max(len(fields), 1)
    if splitter.separator == NO_SEPARATOR:  # numbers under one name, which may have decimal commas
        numbers = [len(row) == 1 and kind_of(row[0]) in ("number", "gap") for row in rows]
        headed = not numbers[0] and (given.decimal == "," or not re.search(r"[,;\t|]", "".join(rows[0])))
        return (sum(numbers) + headed + (given.decimal == ",") / 2 if all(numbers[-len(last) :]) else 0.5), values
    widths = Counter(len(row) for row in reversed(last) if len(row) > 1)
    if 2 * widths.total() < len(last) or (splitter.separator == ALIGNED and not _look_aligned(last)):
        return 0, 0
    width = widths.most_common(1)[0][0]
    return sum(len(row) == width for row in rows), values


def _look_aligned(rows: list[list[str]]) -> bool:
    """Spaces also stand inside text, and after commas."""
    return 2 * sum(
        "number" in map(kind_of, row) and not any(f.endswith((",", ";")) for f in row) for row in rows
    ) > len(rows)
