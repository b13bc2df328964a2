"""Which columns are features, and how to find them again in another table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neyman.data.expressions import with_definitions
from neyman.data.sample import Sample
from neyman.data.spellings import TIME_NAMES, are_categories, are_times
from neyman.data.table import Table
from neyman.data.wanted import Wanted, as_names
from neyman.errors import NeymanError
from neyman.text import listing

MAX_CATEGORIES = 50_000
_BOOKKEEPING = {
    "a weight": r"(gen|event|evt|mc|kaggle|sample|total|s)?weights?",
    "a label": r"labels?|issignal|anomaly|changepoint",
    "a row or event number": r"(event|evt|run|entry|row)(id|number|num|no)|event|evt|run|entry"
    r"|luminosityblock|id|index|unnamed:0|column0+",
    "a time": r"timestamp|datetime",  # "time" and "date" may be measurements
}


@dataclass(frozen=True)
class Schema:
    columns: Sequence[str]
    text: Sequence[str]  # those of the columns that hold categories
    unnamed_width: int | None  # the number of columns in the training table, if it had no names
    definitions: dict[str, str] = field(default_factory=dict)  # to derive columns that a table lacks

    @property
    def numeric(self) -> list[str]:
        text = set(self.text)
        return [name for name in self.columns if name not in text]

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Schema":
        return cls(record["columns"], record["text"], record["unnamed_width"], record["definitions"])

    @property
    def wanted(self) -> Wanted:
        if self.unnamed_width is not None:
            return Wanted(text=Wanted.only((), self.text).text)
        return Wanted.only(self.columns, self.text).computing(self.definitions)

    def extract(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The numeric and the text columns, in the model's order."""
        table = self.completed(table)
        matched = self.match(table)
        if not self.text:
            return table.numbers(matched), table.texts([])
        own = dict(zip(self.columns, matched))
        return table.numbers([own[name] for name in self.numeric]), table.texts([own[name] for name in self.text])

    def raw(self, table: Table) -> dict[str, np.ndarray]:
        """Each column by itself, under the model's name for it."""
        numbers, texts = self.extract(table)
        every = dict(zip(self.numeric, numbers.T.astype(float))) | dict(zip(self.text, texts.T))
        return {name: every[name] for name in self.columns}

    def completed(self, table: Table) -> Table:
        lacking = table.named and any(not table.find(name) for name in self.definitions.keys() & set(self.columns))
        return (
            with_definitions(table, {k: v for k, v in self.definitions.items() if not table.find(k)})
            if lacking
            else table
        )

    def match(self, table: Table) -> list[str]:
        """By name where both sides have names, and by position otherwise."""
        names = list(table.columns)
        if names == self.columns:
            return names
        found = [table.find(name) for name in self.columns]
        if None not in found and (table.named or len(names) == self.unnamed_width):
            return [name for name in found if name is not None]
        if table.named and self.unnamed_width is None:
            absent = [name for name, own in zip(self.columns, found) if own is None]
            gaps = any(re.fullmatch(r"column\d+", name) for name in names)
            advice = " If a line above the names was taken for them, give --skip." * gaps
            raise NeymanError(f"{table.origin} lacks the column {listing(absent)}. It has {listing(names)}.{advice}")
        if len(names) == self.unnamed_width:
            return [names[int(name[1:])] for name in self.columns]
        if len(names) != len(self.columns):
            raise NeymanError(
                f"{table.origin} has {len(names)} columns, but {len(self.columns)} are needed: "
                f"{listing(self.columns)}. Without names on both sides, columns are matched by position."
            )
        return names


def choose_features(
    h0: Sample, h1: Sample, columns: Sequence[str | int] | None = None, exclude: Sequence[str | int] = ()
) -> tuple[Schema, list[str]]:
    """The features of two samples, and a note for each column that is left out unasked."""
    first = h0.table
    used = {name.casefold() for s in (h0, h1) for name in (s.weight_column, s.label_column) if name}
    for key in as_names("exclude", exclude):
        used.add((h1.table.find(str(key)) or first.resolve(key)).casefold())
    notes = []
    if columns is None:
        reasons = {name: _why_not_feature(name, h0.table, h1.table) for s in (h1, h0) for name in s.table.columns}
        names = [name for name in first.columns if name.casefold() not in used]
        if any(reasons[name] is None for name in names):
            notes = [
                f"Column {name!r} looks like {why} and is not a feature."
                + " To use it, name it in `columns` or as the weight." * (why == "a weight")
                for name in names
                if (why := reasons[name])
            ]
            names = [name for name in names if not reasons[name]]
        _require_same(first, h1.table, used | {name.casefold() for name in reasons if reasons[name]})
    else:
        asked = [first.resolve(key) for key in as_names("columns", columns)]
        names = [name for name in dict.fromkeys(asked) if name.casefold() not in used]
    if not names:
        raise NeymanError(f"{first.origin} has no column left to learn from.")
    width = None if first.named else len(first.columns)
    in_h1 = Schema(names, [], width).match(h1.table)
    text = [name for name, other in zip(names, in_h1) if _holds_categories(first, name, h1.table, other)]
    for name in text:
        if len(first) > MAX_CATEGORIES and (count := len(set(first[name]))) > MAX_CATEGORIES:
            raise NeymanError(
                f"Column {name!r} has {count:,} different texts, and the limit is {MAX_CATEGORIES:,} categories. "
                "Exclude it, or group its values."
            )
    return Schema(names, text, width, dict(first.definitions)), notes


def _holds_categories(first: Table, name: str, second: Table, other: str) -> bool:
    """Text on one side makes categories, unless the other side is plainly a measurement."""
    if not (first.is_text(name) or second.is_text(other)):
        return False
    columns = (first[name], second[other])
    return not any(column.dtype.kind == "f" and (np.floor(column) < column).any() for column in columns)


def _require_same(first: Table, second: Table, ignored: set[str]) -> None:
    if not (first.named and second.named):
        if len(first.columns) != len(second.columns):
            raise NeymanError(
                f"{first.origin} has {len(first.columns)} columns, but {second.origin} has {len(second.columns)}."
            )
        return
    for one, other in ((first, second), (second, first)):
        if absent := [name for name in one.columns if name.casefold() not in ignored and not other.find(name)]:
            raise NeymanError(
                f"{other.origin} lacks the column {listing(absent)}, which {one.origin} has. "
                "Choose the features with `columns` or `exclude`."
            )


def _are_identifiers(parts: list[np.ndarray]) -> bool:
    """Text that never repeats."""
    some = [part[:: 1 + len(part) // 50_000] for part in parts]
    return all(len(own) >= 200 and len(set(own)) == len(own) and are_categories(own) for own in some)


def _why_not_feature(name: str, *tables: Table) -> str | None:
    parts = [table[own] for table in tables if (own := table.find(name))]
    if any(part.dtype.kind in "mM" or (part.dtype == object and are_times(part)) for part in parts):
        return "a time"
    if not any(table.named for table in tables):
        return None
    plain = re.sub(r"[\s_.-]", "", name.casefold())
    for reason, pattern in _BOOKKEEPING.items():
        if re.fullmatch(pattern, plain):
            return reason
    if parts and all(part.dtype == object for part in parts) and _are_identifiers(parts):
        return "an identifier"
    if re.fullmatch(r"column\d+|unnamed:\d+", plain) and all(p.dtype.kind == "f" and np.isnan(p).all() for p in parts):
        return "an empty margin"
    if plain in TIME_NAMES and all(p.dtype == object or (p[1:] >= p[:-1]).all() for p in parts):
        return "a time"
    if len(parts) == 2 and all(len(p) > 1 and (p == p[0]).all() for p in parts):
        return "a label" if parts[0][0] != parts[1][0] else "a constant tag" if parts[0].dtype.kind in "Ob" else None
    return None
