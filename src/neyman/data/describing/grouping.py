"""Which rows of two samples are one unit: as declared, by a key, or by their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neyman.data.columns import from_columns
from neyman.data.describing.choices import Choices
from neyman.data.describing.clocks import as_clock
from neyman.data.describing.keys import find_keys, is_one_subject
from neyman.data.describing.order import HIDDEN, RUNS, STRETCH, Order
from neyman.data.describing.roles import GROUP, IDENTIFIER, TIME, UNUSED, Roles
from neyman.data.describing.scaled import codes_of, is_coded
from neyman.data.describing.stretches import orders_of, shared_stretches, units_of
from neyman.data.joining import joined
from neyman.data.sample import Sample
from neyman.data.spellings import are_durations, are_times
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.stats.units import Units
from neyman.text import listing

_MOST_COLUMNS_JUDGED = 128
_REMEDY = "If the rows are independent, give group=False (--no-group)."
_DRIFT = "A slow change along the rows is taken for a sort. If they are a log, keep its column of times in the table."


@dataclass(frozen=True)
class Grouping:
    units: Units = field(default_factory=Units)
    how: tuple[str, ...] = ("", "")  # for each sample, what its units are; or what orders its independent rows
    columns: tuple[str, ...] = ()  # those that name the units
    dependent: tuple[bool, ...] = (False, False)  # whether each sample has units of several rows
    slowest: str = ""  # the column with the longest memory
    notes: tuple[str, ...] = ()


def find_grouping(
    samples: Sequence[Sample], features: Mapping[str, np.ndarray], roles: Roles, choices: Choices, names: Sequence[str]
) -> Grouping:
    """`features` holds those that vary, for both samples. An identifier among them is taken out of `roles`."""
    y, tables = np.repeat([False, True], [len(side) for side in samples]), [side.table for side in samples]
    if choices.group_arrays or choices.group_columns:
        return _declared(tables, features, y, choices, [name for name, role in roles.others.items() if role == GROUP])
    others = [name for name, role in roles.others.items() if role in (IDENTIFIER, UNUSED)]
    spare = {name: own for name in others if (own := _of_both(tables, name)).dtype.kind not in "mM" and is_coded(own)}
    keys, doubtful = find_keys({**spare, **features}, features, y)
    for key in keys:
        if key.numbers_rows and key.name in features and key.name not in roles.asked and len(roles.features) > 1:
            roles.leave_out(key.name, IDENTIFIER)
    if choices.ungrouped:
        return Grouping()
    if choices.block is None and (alike := [key for key in keys if key.alike]):
        key = max(alike, key=lambda key: (key.numbers_rows, key.effect))
        if key.name in roles.others:
            roles.others[key.name] = GROUP
        note = f"Rows with the same {key.name!r} are alike, so each such group counts as one unit. {_REMEDY}"
        return replace(_by_codes(codes_of(_of_both(tables, key.name)), y, key.shared, [key.name]), notes=(note,))
    judged = dict([(name, own) for name, own in features.items() if name not in roles.others][:_MOST_COLUMNS_JUDGED])
    found = _by_order(samples, judged, y, roles, choices.block, names)
    advice = f"{listing(doubtful)} is taken as a category. If it names subjects, give it as the group (--group)."
    return replace(found, notes=(*found.notes, advice)) if doubtful else found


def with_twins(units: Units, twins: np.ndarray, y: np.ndarray) -> Units:
    """Each row joins the unit of its twin in the other sample."""
    if units.ids is None:
        return Units(twins, pairs=twins, twins=True)
    source = np.full(twins.max() + 1, -1)
    source[twins[~y]] = np.flatnonzero(~y)
    like = np.where(y & (source[twins] >= 0), source[twins], np.arange(len(y)))
    if units.clock is not None and (like[y] >= np.count_nonzero(~y)).any():
        return units  # windows of one log that overlap; taken as apart, their noise is overstated
    return replace(units.take(like), pairs=twins, twins=True)


def _declared(
    tables: Sequence[Table], features: Mapping[str, np.ndarray], y: np.ndarray, choices: Choices, names: list[str]
) -> Grouping:
    if arrays := choices.group_arrays:
        own = [from_columns(["group"], [np.asarray(values)], "group") for values in arrays]
        if (given := [len(side) for side in own]) != (needed := [len(side) for side in tables]):
            raise NeymanError(f"The samples have {needed[0]:,} and {needed[1]:,} rows, but group has {given} values.")
        columns = [_of_both(own, "group")]
    else:
        columns = [_of_both(tables, name) for name in names]
    codes = np.zeros(len(y))
    for column in map(codes_of, columns):
        number = np.unique(column, return_inverse=True)[1]
        codes = np.where(np.isnan(column) | np.isnan(codes), np.nan, codes * (number.max() + 1) + number)
        codes[codes == codes] = np.unique(codes[codes == codes], return_inverse=True)[1]
    return _by_codes(codes, y, is_one_subject(codes, "", features, y), names)


def _by_codes(codes: np.ndarray, y: np.ndarray, shared: bool, names: Sequence[str]) -> Grouping:
    """A row with no value is a unit by itself."""
    number = np.unique(codes, return_inverse=True, equal_nan=False)[1]
    ids = number if shared else np.unique(2 * number + y, return_inverse=True)[1]
    how = f"groups by {listing(names)}" if names else "groups"
    dependent = bool(np.bincount(ids[~y]).max() > 1), bool(np.bincount(ids[y]).max() > 1)
    if np.bincount(ids).max() == 1:
        return Grouping(columns=tuple(names))
    first, second = (how * bool(np.isfinite(codes[side]).any()) for side in (~y, y))
    return Grouping(Units(ids, pairs=ids if shared else None), (first, second), tuple(names), dependent)


def _by_order(
    samples: Sequence[Sample],
    features: Mapping[str, np.ndarray],
    y: np.ndarray,
    roles: Roles,
    block: int | None,
    names: Sequence[str],
) -> Grouping:
    tables = [side.table for side in samples]
    clocks = [
        name
        for name, role in roles.others.items()
        if role == TIME or (role == UNUSED and _holds_times(tables[0], name))
    ]
    time = _first_ordinal(tables, clocks)
    orders, sequences = orders_of(samples, features, [None] * 2 if time is None else [time[~y], time[y]], bool(clocks))
    if block is not None:  # a weighted reference is a simulation, so the block is then the sample's alone
        for side in (1,) if np.ptp(samples[0].weights) else (0, 1):
            orders[side], sequences[side] = Order.of_stretches(block), np.sort(sequences[side])
    if time is None and samples[0].label_column and all(own.source_rows is not None for own in tables):
        time = np.concatenate([own.source_rows for own in tables if own.source_rows is not None])
    elif time is None:
        time = _first_ordinal(tables, [name for name, role in roles.others.items() if role == IDENTIFIER], rising=y)
    units = units_of(orders, sequences, time)
    first, second = (
        "stretches of time" if own.memory else "groups of adjacent rows" if own.dependent else own.pattern
        for own in orders
    )
    notes = [_in_words(*own) for own in zip(orders, names, map(len, samples)) if own[0].dependent and block is None]
    notes += [_REMEDY] * bool(notes)
    if block is None and any(own.pattern.endswith(HIDDEN) or RUNS in own.pattern for own in orders):
        notes.append(_DRIFT)
    return Grouping(
        replace(units, pairs=shared_stretches(features, y, units) if block is None else None),
        (first, second),
        dependent=(orders[0].dependent, orders[1].dependent),
        slowest=max(orders, key=lambda own: own.memory).slowest,
        notes=(" ".join(notes),) if notes else (),
    )


def _in_words(order: Order, name: str, rows: int) -> str:
    if order.cuts is not None:
        return f"The rows of {name} come in {len(order.cuts) + 1:,} groups of like neighbours, each of them one unit."
    if order.pattern:
        return f"The rows of {name} are like their neighbours: {_not_independent(order, rows)}."
    return f"The rows of {name} look like a time series: {_not_independent(order, rows)}."


def _not_independent(order: Order, rows: int) -> str:
    apart = STRETCH * order.memory
    return f"those under {apart:,.0f} apart are not independent" if apart < rows else "no two are independent"


def _holds_times(table: Table, name: str) -> bool:
    own = table.columns.get(name)
    return own is not None and (
        own.dtype.kind == "M" or (own.dtype == object and are_times(own) and not are_durations(own))
    )


def _first_ordinal(
    tables: Sequence[Table], names: Sequence[str], rising: np.ndarray | None = None
) -> np.ndarray | None:
    """The first of these columns that is complete and can order rows; given the labels, that rises in each sample."""
    for name in names:
        column = as_clock(_of_both(tables, name)) if all(table.find(name) for table in tables) else None
        sides = () if rising is None or column is None else (column[~rising], column[rising])
        if column is not None and all((own[1:] > own[:-1]).all() for own in sides):
            return column
    return None


def _of_both(tables: Sequence[Table], name: str) -> np.ndarray:
    """As one type, and missing in a sample that lacks it."""
    parts = [table[own] if (own := table.find(name)) else np.full(len(table), np.nan) for table in tables]
    return joined(parts)
