"""Which of a table's first rows are a title, the names, their units and data. The last of them show what data is."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product, takewhile

from neyman.data.columns import positional_names, require_width
from neyman.data.spellings import as_number, kind_of
from neyman.errors import NeymanError, warn
from neyman.io.text.dialect import Dialect
from neyman.io.text.splitting import Record

LAST_ROWS = 20
_YEARS = range(1800, 2200)
_FAR = 3  # times the range of a column's other rows
_UNIT = re.compile(
    r"-|[(\[].*[^\d\s.,].*[)\]]|.*([%°µμΩ²³€$]|[^\W\d]\d?/\(?[^\W\d]|1/[^\W\d]).*"
    r"|[pnumcdhkMGT]?(m[23]?|g|s|A|V|Wh?|J|N|Nm|Pa|bar|Hz|eV|[lL]|B|T|F|b|rad|mol|[Oo]hms?|VA|t|K|C)"
    r"|(?i:h|min|sec|d|days?|y|yr|years?|deg ?[cf]?|rpm|pp[mb]|dB[am]?|psi|ft|in|lbs?|pcs|counts?|volts?|eur|usd|utc"
    r"|(kilo|centi|milli)?(met(er|re)|lit(er|re)|gram|second|watt|amp)s?|hours?|minutes?|degrees?|percent|celsius|kelvin)"
)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: bool
    above: int  # the lines before the data
    head: dict[str, list[str]]  # each column's first fields


class _Body:
    """What a row of data looks like."""

    def __init__(self, rows: list[Record], header: bool | None, origin: str) -> None:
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
        # Then --header can only mean a line that lacks the first name.
        self.short_header = header and self.width > 2 and not _may_be_either(self.rows[0], False, self)

    def strays(self, fields: list[str]) -> int:
        """The fields that stand where values of another kind belong. Beside values, one that recurs is a category."""
        odd = [k for k, kind in self.kinds.items() if kind_of(fields[k]) not in (kind, "gap")]
        if self.values(fields):
            return sum(not self.recurs(k, fields[k]) for k in odd)
        return len(odd) or int(not fields[0] and all(fields[1:]))  # pandas and R give their row numbers no name

    def values(self, fields: list[str]) -> int:
        return sum(kind_of(fields[k]) == kind for k, kind in self.kinds.items())

    def recurs(self, k: int, field: str) -> bool:
        return sum(row[k] == field for row in self.rows) > 1

    def is_wordy(self, row: Record) -> bool:
        """It has no value, and no word that the data use."""
        filled = {k: own for k, own in enumerate(row.fields) if own not in ("", "1") and len(row.fields) == self.width}
        used = (kind_of(own) in ("number", "time") or (own != "-" and self.recurs(k, own)) for k, own in filled.items())
        return not any(used) and any(own == "-" or kind_of(own) != "gap" for own in filled.values())

    def are_units(self, fields: list[str]) -> bool:
        known = [fields[k] for k, kind in self.kinds.items() if kind != "truth" and _UNIT.fullmatch(fields[k])]
        return known not in ([], ["-"])

    def are_names(self, fields: list[str]) -> bool:
        """One word among values may be a fault of the data, and so may one word in several columns."""
        return self.strays(fields) == len(self.kinds) > 1 and len(set(fields)) == self.width

    def as_names(self, row: Record) -> list[str]:
        """R gives its row names no name, and a last separator may end only the names or only the rows."""
        if len(fields := row.fields) == self.width - 1 > 0:
            if not any(own[-1] for own in self.last):
                return [*fields, ""]
            return ["", *fields] if self.short_header or row.text.count('"') == 2 * len(fields) else fields
        return fields if any(fields[self.width :]) else fields[: self.width]


def layout_of(records: list[Record], given: Dialect, origin: str) -> Layout:
    rows = [own._replace(fields=[field.strip() for field in own.fields]) for own in records if not own.is_blank]
    if not any(own.fields for own in rows):
        raise NeymanError(f"{origin} has no rows, or a quote that is never closed.")
    body = _Body(rows, given.header, origin)
    start, named = _first_row(rows, body, given, origin)
    wordy = list(takewhile(body.is_wordy, rows[start + 1 : -1])) if named and given.header is None else []
    others = list(takewhile(lambda own: body.are_names(own.fields) and not body.are_units(own.fields), wordy))
    if others and given.skip is None:
        raise NeymanError(
            f"Line {rows[start].line} of {origin} may be a title or the names. "
            f"If it is a title, give --skip {others[-1].line - 1}, or else --header."
        )
    units = wordy[:1] if wordy and body.are_units(wordy[0].fields) else []
    # Under the units, some loggers add how each column was sampled.
    units += takewhile(lambda own: body.strays(own.fields) and not body.values(own.fields), wordy[1:] if units else ())
    for row in units:
        warn(f"Line {row.line} of {origin} is taken for units, not data: {row.text[:80]!r}.")
    title = [own for own in rows[:start] if not own.is_comment]
    # Above nothing but text, a title may be the name of a lone column.
    if any(not (named and body.kinds) or all(kind_of(field) == "number" for field in own.fields) for own in title):
        lines, lone = rows[start].line - 1, all(len(own.fields) == 1 for own in title)
        short = len(title[-1].fields) == body.width - 1 > 1 and not given.header
        raise NeymanError(
            f"The first {lines} lines of {origin} do not have the fields of the rest. "
            f"If they hold no data, give --skip {lines}."
            + " If the last names all columns but the first, as R writes it, give --header." * short
            + " If the table has one column, give --delimiter ,." * lone
        )
    names = _distinct(body.as_names(rows[start])) if named else positional_names(body.width, origin)
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes names
    data = start + named + len(units)
    full = [own.fields for own in rows[data:] if len(own.fields) == len(names)]
    head = {name: [row[k] for row in full] for k, name in enumerate(names)}
    return Layout(names, named, rows[data - 1].end if named else rows[start].line - 1, head)


def _first_row(rows: list[Record], body: _Body, given: Dialect, origin: str) -> tuple[int, bool]:
    """And whether it holds names. Those are in the candidate with the most strays, and then the most fields."""
    if not (top := _candidates(rows, body, given)):
        return 0, True
    best = max(top, key=lambda k: (body.strays(top[k]), len(set(top[k]) - {""}), not rows[k].is_comment))
    named = body.strays(top[best]) > 0 if body.kinds else not all(map(body.recurs, range(body.width), top[best]))
    first = best if named and given.header is not False else next((k for k in top if not rows[k].is_comment), best)
    if given.header is None and _may_be_either(rows[first].fields, named, body):
        raise NeymanError(
            f"Line {rows[first].line} of {origin} may be names or data. Give --header, or else --no-header."
        )
    return first, named if given.header is None else given.header


def _candidates(rows: list[Record], body: _Body, given: Dialect) -> dict[int, list[str]]:
    """The rows of the table's width, down to the first of data. An empty line between words ends a title."""
    top: dict[int, list[str]] = {}
    spacing = min((b.line - a.end for a, b in pairwise(rows[-LAST_ROWS:])), default=1)
    for k, row in enumerate(rows):
        if len(fields := body.as_names(row)) == body.width:
            if body.strays(fields) and any(
                b.line - a.end > spacing for a, b in pairwise(rows[max(top or [k]) : k + 1])
            ):
                top.clear()
            top[k] = fields
            filled = 2 * len(set(fields) - {""}) > body.width and not row.is_comment
            if body.values(fields) > body.strays(fields) if body.kinds else filled:
                break
        if given.skip is not None and not row.is_comment:
            break
    return top


def _may_be_either(fields: list[str], has_strays: bool, body: _Body) -> bool:
    """Fractions beside a word; or rising numbers unlike those below, as years, wavelengths and positions are."""
    fields, *rows = ([own.replace(",", ".") for own in row] for row in (fields, *body.rows[1:]))
    numbers = {k: float(field) for k, field in enumerate(fields) if re.fullmatch(r"-?\d+(\.\d+)?", field)}
    if has_strays:
        return any("." in fields[k] for k in numbers) and 2 * len(numbers) >= len(fields)
    steps = {round(b - a, 9) for a, b in pairwise(numbers.values())}
    if not steps or min(steps) <= 0 or len(body.rows) < 3:
        return False
    below = {k: [own for row in rows if (own := as_number(row[k])) is not None and own == own] for k in numbers}
    values = list(numbers.values())
    alike = numbers.items() if steps == {1} else product(numbers, _YEARS)
    years = all(value in _YEARS for value in values) and not any(value in below[k] for k, value in alike)
    counting = len(steps) == 1 and (len(values) > 2 or values == [0, 1]) and all(map(float.is_integer, values))
    fractions = any(value % 1 for own in below.values() for value in own)
    far = (len(own) > 4 and abs(numbers[k] - own[0]) > _FAR * (max(own) - min(own)) for k, own in below.items())
    return years or (counting and fractions) or all(far)


def _distinct(fields: list[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for k, field in enumerate(fields):
        names.append(f"{field}_{seen[field]}" if field and seen[field] else field or f"column{k}")
        seen[field] += 1
    return names
