"""Which of a table's first rows are a title, the names, their units and data. The last of them show what data is."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from neyman.data.arrow import strings
from neyman.data.columns import positional_names, require_width
from neyman.data.conversion import decimal_mark
from neyman.data.spellings import IN_DOUBT, kind_of
from neyman.data.table import DECIMAL_ADVICE
from neyman.errors import NeymanError
from neyman.io.text.dialect import Dialect
from neyman.io.text.records import Record

LAST_ROWS = 20


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: bool
    first_line: int  # of the data
    units: Record | None
    head: dict[str, list[str]]  # each column's first fields
    decimals: dict[str, str | None]


class _Body:
    """What a row of data looks like."""

    def __init__(self, rows: list[Record], origin: str) -> None:
        last = [own.fields for own in rows[-min(LAST_ROWS, (len(rows) + 1) // 2) :]]
        self.width = Counter(len(own) for own in last if own).most_common(1)[0][0] if any(last) else len(rows[0].fields)
        require_width(self.width, origin)
        self.rows = [own.fields for own in rows if len(own.fields) == self.width]
        self.last = [own for own in last if len(own) == self.width]
        self.kinds: dict[int, str] = {}  # of the columns that hold values
        for k, column in enumerate(zip(*self.last)):
            kinds = Counter(map(kind_of, column))
            if kinds[kind := max(("number", "time", "truth"), key=kinds.__getitem__)] >= max(kinds["word"], 1):
                self.kinds[k] = kind

    def strays(self, fields: list[str]) -> list[str]:
        """The fields that stand where values of another kind belong."""
        return [fields[k] for k, kind in self.kinds.items() if kind_of(fields[k]) not in (kind, "gap")]

    def values(self, fields: list[str]) -> int:
        return sum(kind_of(fields[k]) == kind for k, kind in self.kinds.items())

    def recurs(self, k: int, field: str) -> bool:
        return sum(row[k] == field for row in self.rows) > 1

    def as_names(self, row: Record) -> list[str]:
        """R gives its row names no name, and a last separator may end only the names or only the rows."""
        if len(fields := row.fields) == self.width - 1 > 0:
            if not any(own[-1] for own in self.last):
                return [*fields, ""]
            return ["", *fields] if row.text.count('"') == 2 * len(fields) else fields
        return fields if any(fields[self.width :]) else fields[: self.width]


def layout_of(records: list[Record], given: Dialect, origin: str) -> Layout:
    rows = [own._replace(fields=[field.strip() for field in own.fields]) for own in records if not own.is_blank]
    if not any(own.fields for own in rows):
        raise NeymanError(f"{origin} has no rows, or a quote that is never closed.")
    body = _Body(rows, origin)
    start, named = _first_row(rows, body, given, origin)
    title = [own for own in rows[:start] if not own.is_comment]
    # Above nothing but text, a title may be the name of a lone column.
    if any(not (named and body.kinds) or all(kind_of(field) == "number" for field in own.fields) for own in title):
        lines = rows[start].line - 1
        raise NeymanError(
            f"The first {lines} lines of {origin} do not have the fields of the rest. "
            f"If they hold no data, give --skip {lines}."
        )
    names = _distinct(body.as_names(rows[start])) if named else positional_names(body.width, origin)
    data = start + named
    while named and given.header is None and data < len(rows) - 1 and _are_units(rows[data].fields, body):
        data += 1
    first_line = rows[data - 1].end + 1 if named else rows[start].line
    full = [own.fields for own in rows[data:] if len(own.fields) == len(names)]
    head = {name: [row[k] for row in full] for k, name in enumerate(names)}
    units = rows[start + 1] if data > start + named else None
    return Layout(names, named, first_line, units, head, _decimals(head, given, origin))


def _first_row(rows: list[Record], body: _Body, given: Dialect, origin: str) -> tuple[int, bool]:
    """And whether it holds names: the row above the data with the most strays, and then the most fields."""
    merits = {}
    for k, row in enumerate(rows):
        if len(fields := body.as_names(row)) == body.width:
            strays, different = len(body.strays(fields)), len(set(fields) - {""})
            merits[k] = strays, different, not row.is_comment
            if body.values(fields) > strays if body.kinds else 2 * different > body.width and not row.is_comment:
                break
        if given.skip is not None and not row.is_comment:
            break
    if not merits:
        return 0, True
    best = max(merits, key=merits.__getitem__)
    named = merits[best][0] > 0 if body.kinds else not all(map(body.recurs, range(body.width), rows[best].fields))
    first = best if named and given.header is not False else next((k for k in merits if not rows[k].is_comment), best)
    if given.header is None and _may_be_either(rows[first].fields, named, body):
        raise NeymanError(
            f"Line {rows[first].line} of {origin} may be names or data. Give --header, or else --no-header."
        )
    return first, named if given.header is None else given.header


def _may_be_either(fields: list[str], has_strays: bool, body: _Body) -> bool:
    """Fractions beside a word; or whole numbers in even steps above fractions, as pandas numbers columns."""
    numbers = [field for field in fields if kind_of(field) == "number"]
    whole = all(own.removeprefix("-").isdecimal() for own in numbers)
    if has_strays or not whole:
        return has_strays and not whole and 2 * len(numbers) >= len(fields)
    steps = {int(b) - int(a) for a, b in pairwise(numbers)}
    fractions = any(re.fullmatch(r"-?\d+[.,]\d+", own) for row in body.last for own in row)
    return len(steps) == 1 and min(steps) > 0 and fractions and (len(numbers) > 2 or numbers == ["0", "1"])


def _are_units(fields: list[str], body: _Body) -> bool:
    """No value, and no word that the data use. Beside a text or a 1, one word may be a row's excuse for its value."""
    if len(fields) != body.width:
        return False
    filled = {k: field for k, field in enumerate(fields) if field not in ("", "-", "1")}
    if any(kind_of(field) in ("number", "time") or body.recurs(k, field) for k, field in filled.items()):
        return False
    if not filled:
        return "1" not in fields and fields.count("-") > 1
    words, bracketed = set(body.strays(fields)), all(re.fullmatch(r"[(\[].*[)\]]", own) for own in filled.values())
    return len(words) > (0 if bracketed or ("1" not in fields and filled.keys() <= body.kinds.keys()) else 1)


def _distinct(fields: list[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for k, field in enumerate(fields):
        names.append(f"{field}_{seen[field]}" if field and seen[field] else field or f"column{k}")
        seen[field] += 1
    return names


def _decimals(head: dict[str, list[str]], given: Dialect, origin: str) -> dict[str, str | None]:
    """A column that does not show its mark has the commas of the others."""
    commas = {name: decimal_mark(strings(own)) for name, own in head.items() if "," in "".join(own)}
    if given.decimal or "," not in commas.values():
        return {name: given.decimal or commas.get(name) for name in head}
    marks = {name: commas.get(name) or decimal_mark(strings(own)) for name, own in head.items()}
    for name in marks.keys() - commas.keys():
        if not marks[name] and (doubt := next(filter(re.compile(IN_DOUBT).fullmatch, head[name]), None)):
            raise NeymanError(
                f"Column {name!r} of {origin} has {doubt!r}, in a file with decimal commas, so its point may group "
                f"thousands. {DECIMAL_ADVICE}"
            )
    return {name: mark or "," for name, mark in marks.items()}
