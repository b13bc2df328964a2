"""Each column's role, as far as its type, its name and its own values tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.keys import has_digits, never_repeats
from neyman.data.describing.names import names_a_subject, suggestion
from neyman.data.describing.scaled import codes_of, is_coded, spaced, varies
from neyman.data.expressions import Typed
from neyman.data.joining import as_text
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.data.spellings import SERIAL_DAYS, are_categories, are_durations, are_times
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.text import listing

WEIGHT, LABEL, GROUP, TIME, IDENTIFIER, UNUSED = "weight", "label", "group", "time", "identifier", "not used"
_OTHER_WEIGHT, _TAG, _MARGIN = "unused weight", "constant tag", "empty margin"
_NUMBERS = "number", "perhaps a number"
_FEW_VALUES = 20  # the most that a label or a flag has
_ROWS_TO_JUDGE = 20_000
_LEAST_CHANGES = 10  # from row to row; fewer may be the seams of joined runs
_SMALL_NUMBER = 10_000  # the numbers of real runs and events go past it
_EVEN_PACE = 2.5  # a clock's pace varies by less than this along a file, and a sorted measurement's by more
_MIDNIGHTS = 0.13  # the share of its steps that a time of day may take backward: one in eight rows
_EPOCH = 1e8  # seconds: three years
_LONGEST_STEP = 7  # days, as a rule, between the dates of a log
_SOME_NEGATIVE = 0.002  # of a column's values: more than a few slips of the pen
_ABOUT_ONE = 0.5, 1.5  # the median of a scale factor
_HEAP = 4  # between the fullest fifth of a range and the emptiest; a numbering fills them evenly
_REPEATING = 0.8  # distinct values for each row; a numbering has about 1


@dataclass
class Roles:
    features: list[str]
    others: dict[str, str]  # the role of every other column of H0's table
    notes: list[str] = field(default_factory=list)
    asked: frozenset[str] = frozenset()  # features that the user named, which stay features

    def leave_out(self, name: str, role: str) -> None:
        self.features.remove(name)
        self.others[name] = role
        what = "a weight" if role == _OTHER_WEIGHT else f"{'an' if role[0] in 'ie' else 'a'} {role}"
        use = "as the weights or " * (role == _OTHER_WEIGHT)
        self.notes.append(
            f"Column {name!r} looks like {what} and is not a feature. To use it, name it {use}in `include` (--include)."
        )


def with_named_weights(sample: Sample, choices: Choices) -> Sample:
    """Weights that were given as an array, but are a column of the table, are that column."""
    table, weights = sample.table, sample.weights
    if sample.weight_column or sample.processes or not (table.named and sample.weighted and varies(weights)):
        return sample
    asked = _asked(table, choices)
    same = (name for name in sample.columns_like_weights() if name not in asked)
    return replace(sample, weight_column=next(same, None))


def roles_beside(schema: Schema, h0: Sample, h1: Sample, choices: Choices) -> Roles:
    """Where a model has chosen the features, the other columns can still tell which rows belong together."""
    others, own = _declared(h0, h1, choices), set(schema.match(h0.table))
    for name, column in h0.table.columns.items():
        if name not in own and name not in others:
            counter = suggestion(name) in _NUMBERS and is_coded(column)
            others[name] = TIME if column.dtype.kind == "M" else IDENTIFIER if counter else UNUSED
    return Roles(list(schema.columns), others, asked=frozenset(schema.columns))


def choose_roles(h0: Sample, h1: Sample, choices: Choices) -> Roles:
    """For a recording, which has no weights and is in time order, H0 and H1 are the same object."""
    first, columns, include, others = h0.table, choices.columns, choices.include, _declared(h0, h1, choices)
    asked = [first.resolve(key) for key in (*as_names("columns", columns), *as_names("include", include))]
    names = list(dict.fromkeys(asked if columns is not None else [*first.columns, *asked]))
    roles = Roles([name for name in names if name not in others], others, asked=frozenset(asked))
    if columns is None:
        unasked = [name for name in roles.features if name not in roles.asked]
        found = {name: role for name in unasked if (role := _role_of(name, h0, h1))}
        for name, role in found.items() if len(found) < len(roles.features) else ():
            roles.leave_out(name, role)
        _require_same(h0, h1, roles.others)
        if odd := [name for name in _left_out(h0, h1) if name not in as_names("exclude", choices.exclude)]:
            roles.notes.append(f"Only some of the processes have {listing(odd)}, which is therefore no feature.")
        if first.jagged and (lists := sorted(first.jagged.names - first.definitions.keys())):
            roles.notes.append(
                f"A list in each row is no feature: {listing(lists, 4)}. To use an element, name {lists[0]}[0] in "
                "`include` (--include)."
            )
    else:
        roles.others = {**roles_beside(Schema(roles.features, [], None), h0, h1, choices).others, **others}
    if not roles.features:
        raise NeymanError(f"{first.origin} has no column left to learn from.")
    return roles


def schema_of(features: Sequence[str], first: Table, second: Table) -> Schema:
    _require_one_meaning(first, second)
    width = None if first.named else len(first.columns)
    in_second = Schema(features, [], width).match(second)
    text = [name for name, other in zip(features, in_second) if _holds_categories(first, name, second, other)]
    return Schema(list(features), text, width, dict(first.definitions))


def _asked(table: Table, choices: Choices) -> set[str | None]:
    return {table.find(str(key)) for role in ("columns", "include") for key in as_names(role, getattr(choices, role))}


def _declared(h0: Sample, h1: Sample, choices: Choices) -> dict[str, str]:
    def resolved(key: str | int) -> str:
        return h1.table.find(str(key)) or h0.table.resolve(key)

    roles: dict[str | None, str] = {}
    for side in (h0, h1):
        asked = _asked(side.table, choices)
        roles |= {name: WEIGHT for name in side.weight_factors if name not in asked}
        roles |= {side.table.find(side.weight_column or ""): WEIGHT, side.label_column: LABEL}
    absent = [name for name in _left_out(h0, h1) if not (h0.table.find(name) or h1.table.find(name))]
    roles |= {resolved(key): UNUSED for key in as_names("exclude", choices.exclude) if key not in absent}
    roles |= {resolved(key): GROUP for key in choices.group_columns}
    return {h0.table.find(name) or name: role for name, role in roles.items() if name}


def _left_out(h0: Sample, h1: Sample) -> list[str]:
    return list(dict.fromkeys(name for side in (h0, h1) if side.processes for name in side.processes.left_out))


def _holds_categories(first: Table, name: str, second: Table, other: str) -> bool:
    """Text on one side makes categories, unless the other side is plainly a measurement."""
    columns = (first[name], second[other])
    if names_a_subject(name) and any(column.dtype == object for column in columns):
        return True  # such as 206, 207a and 207b
    if not (first.is_text(name) or second.is_text(other)):
        return False
    return not any(column.dtype.kind == "f" and (np.floor(column) < column).any() for column in columns)


def _require_one_meaning(first: Table, second: Table) -> None:
    """If one text truncated in one sample alone, a model would learn to tell the files' formats apart."""
    pairs = [(text, second.definitions.get(name)) for name, text in first.definitions.items()]
    for a, b in (*pairs, (first.cut, second.cut)):
        if isinstance(a, Typed) and isinstance(b, Typed) and a != b and a.given and a.given == b.given:
            raise NeymanError(
                f"{a.given!r} means {a!r} in {first.origin}, but {b!r} in {second.origin}. "
                "Write a/double(b) for a fraction in both, or div(a, b) for none."
            )


def _require_same(h0: Sample, h1: Sample, others: dict[str, str]) -> None:
    first, second = h0.table, h1.table
    if not (first.named and second.named):
        if len(first.columns) != len(second.columns):
            raise NeymanError(
                f"{first.origin} has {len(first.columns)} columns, but {second.origin} has {len(second.columns)}."
            )
        return
    ignored = {name.casefold() for name in others}
    for one, other in ((first, second), (second, first)):
        absent = [name for name in one.columns if name.casefold() not in ignored and not other.find(name)]
        if absent := [name for name in absent if not _role_of(name, h0, h1)]:
            raise NeymanError(
                f"{other.origin} lacks the column {listing(absent)}, which {one.origin} has. "
                "Choose the features with `columns` or `exclude`."
            )


def _role_of(name: str, h0: Sample, h1: Sample) -> str | None:
    """None for a feature."""
    sides = [(side, side.table[own]) for side in (h0, h1) if (own := side.table.find(name))]
    parts = [part for _, part in sides]
    hint = suggestion(name) if h0.table.named or h1.table.named else None
    durations = any(part.dtype.kind == "m" or (part.dtype == object and are_durations(part)) for part in parts)
    if not durations and any(p.dtype.kind == "M" or (p.dtype == object and are_times(p)) for p in parts):
        return TIME
    if name in h0.table.index:
        return IDENTIFIER
    if durations:
        parts = [side.table.numeric(name) for side, _ in sides]
    text = any(part.dtype == object for part in parts)
    if (durations or hint == "clock") and (
        all(map(has_digits, map(as_text, parts))) if text else _is_clock(name, parts, h0 is h1, durations)
    ):
        return TIME
    if not text and all(map(_are_serial_days, parts)):
        return TIME
    if hint and "weight" in hint and not text and h0 is not h1 and _is_weight(name, hint, sides):
        return _OTHER_WEIGHT
    if hint == "margin" and all(part.dtype.kind == "f" and np.isnan(part).all() for part in parts):
        return _MARGIN
    coded = not durations and all(map(is_coded, parts))
    if hint == "label" and coded and all(_count(part) <= _FEW_VALUES for part in parts):
        return LABEL
    if (hint in _NUMBERS or (hint == "margin" and name == next(iter(h0.table.columns)))) and coded:
        return None if hint != "number" and h0 is not h1 and all(map(_is_scattered_value, parts)) else IDENTIFIER
    if coded and (text or h0 is not h1) and all(map(never_repeats, parts)):
        return IDENTIFIER if not text or all(part.dtype != object or are_categories(part) for part in parts) else None
    if h0.table.named and h0 is not h1 and len(parts) == 2 and not any(len(part) < 2 or varies(part) for part in parts):
        a, b = parts[0][0], parts[1][0]
        if a != b and a == a and b == b and not _near(a, b):
            return LABEL
        return _TAG if parts[0].dtype.kind in "Ob" else None
    return None


def _is_clock(name: str, parts: list[np.ndarray], recording: bool, may_be_of_day: bool) -> bool:
    """A time that only rises is a clock if it keeps its pace. If not, the rows may be sorted by a duration."""
    stamp = name.casefold() in ("timestamp", "datetime") or all((np.abs(p[:1000]) > _EPOCH).all() for p in parts)
    backs = [np.count_nonzero(part[1:] < part[:-1]) for part in parts]
    if stamp or not all(back <= _MIDNIGHTS * len(part) and varies(part) for back, part in zip(backs, parts)):
        return stamp
    if any(backs) and not (recording or may_be_of_day):  # runs of a logger; or a table sorted within its strata
        return all(map(_ticks, parts))
    for part in parts if not (recording or any(backs)) else ():
        if len(part) >= 100:
            paces = np.diff(part[np.linspace(0, len(part) - 1, 41).astype(int)].astype(float))
            ends, middle = np.median(np.abs(paces[[[0, 1, 2], [-3, -2, -1]]]), axis=1), np.median(np.abs(paces))
            if ends.max() > _EVEN_PACE * middle:
                raise NeymanError(
                    f"Column {name!r} only rises, but unevenly. It may be a clock, or a measurement that the rows are "
                    "sorted by. Name it in `exclude` (--exclude) or in `include` (--include)."
                )
    return True


def _are_serial_days(part: np.ndarray) -> bool:
    """Dates as a spreadsheet counts them, in a log: they never fall, and mostly rise by days at most."""
    if len(part) < _LEAST_CHANGES or not SERIAL_DAYS[0] <= part[0] < part[-1] <= SERIAL_DAYS[1]:
        return False
    steps = np.diff(part.astype(float))
    return bool(steps.min() >= 0 and np.median(steps) <= _LONGEST_STEP)


def _ticks(part: np.ndarray) -> bool:
    """Whether most steps are of one size."""
    steps = np.diff(part[:_ROWS_TO_JUDGE].astype(float))
    tick = np.median(steps[steps > 0]) if (steps > 0).any() else np.nan
    return bool(np.mean(np.abs(steps - tick) < tick / 4) > 0.5)


def _is_weight(name: str, hint: str, sides: list[tuple[Sample, np.ndarray]]) -> bool:
    """One that is named as only weights are, or behaves like one beside another. A plain `weight` is a question."""
    weighted = [side.weighted for side, _ in sides]
    if hint != "weight in part" and not any(varies(part) for _, part in sides):
        return True  # as a weight it would change nothing
    if hint == "event weight" or (any(weighted) and all(_is_a_factor(part, side.weights) for side, part in sides)):
        return True
    if all(_follows_an_event_weight(part, side.table) for side, part in sides):
        return True
    if hint == "weight in part":
        return False
    raise NeymanError(
        f"Column {name!r} may hold each row's weight, or a measurement. Name it as the weights (weights0= and "
        "weights1=, or their like; --weight), in `include` (--include) to learn from it, or in `exclude` (--exclude)."
    )


def _is_a_factor(values: np.ndarray, weights: np.ndarray) -> bool:
    """Of either sign, or about 1, or in proportion to the weights: no mass of a body is."""
    rows = spaced(len(values))
    some, weights = np.nan_to_num(values[rows].astype(float)), weights[rows]
    if np.mean(some < 0) > _SOME_NEGATIVE and some.mean() > 0:
        return True
    return bool(_ABOUT_ONE[0] <= np.median(some) <= _ABOUT_ONE[1] or _in_proportion(some, weights))


def _follows_an_event_weight(values: np.ndarray, table: Table) -> bool:
    others = (
        own for name, own in table.columns.items() if suggestion(name) == "event weight" and own.dtype.kind == "f"
    )
    return any(_in_proportion(values, other) for other in others)


def _in_proportion(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.allclose(first * second.sum(), second * first.sum(), rtol=0.01, atol=0))


def _count(part: np.ndarray) -> int:
    some = part[spaced(len(part))]
    return len(set(some[some == some].tolist()))


def _is_scattered_value(part: np.ndarray) -> bool:
    """A few values that come and go, as an `event` of 0 or 1 does; or small numbers in a heap, as `run`s scored are."""
    some = part[:_ROWS_TO_JUDGE]
    counts = np.unique(codes_of(some), return_counts=True)[1]
    by_chance = len(some) - counts @ counts / len(some)
    if np.count_nonzero(some[1:] != some[:-1]) <= max(by_chance / 2, _LEAST_CHANGES):
        return False
    if part.dtype != object and np.nanmax(some) >= _SMALL_NUMBER:
        return False
    if len(counts) <= _FEW_VALUES or part.dtype == object:
        return len(counts) <= min(_FEW_VALUES, len(some) / 2)
    heaps = np.histogram(some[some == some], 5)[0]
    return bool(len(counts) < _REPEATING * len(some) and heaps.max() > _HEAP * heaps.min())


def _near(a: float | str, b: float | str) -> bool:
    """As one number is in two float types."""
    return not (isinstance(a, str) or isinstance(b, str)) and abs(float(a) - float(b)) < 1e-6 * abs(float(a))
