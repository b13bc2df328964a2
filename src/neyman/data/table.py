"""Named columns of equal length, each holding numbers, text or times."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neyman.errors import NeymanError
from neyman.text import listing

MAX_COLUMNS = 20_000
MISSING_SPELLINGS = ("", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", "?")


class Lists(NamedTuple):
    """A jagged column: each row's length, and all the rows' values end to end."""

    counts: np.ndarray
    values: np.ndarray

    def element(self, position: int) -> np.ndarray:
        present, column = self.counts > position, np.full(len(self.counts), np.nan)
        column[present] = self.values[(np.cumsum(self.counts) - self.counts)[present] + position]
        return column

    def take(self, rows: np.ndarray) -> "Lists":
        counts, starts = self.counts[rows], (np.cumsum(self.counts) - self.counts)[rows]
        return Lists(
            counts, self.values[np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
        )


@dataclass(frozen=True)
class Table:
    """Numbers mark a missing value with NaN, and text (an object array of str) with the empty string."""

    columns: Mapping[str, np.ndarray]
    origin: str
    named: bool = True  # False where the names x0, x1, ... are ours
    matrix: np.ndarray | None = None  # the array that all columns are views of, which saves a copy
    row_shape: tuple[int, ...] = ()  # of one row before it was flattened, for images
    source_rows: np.ndarray | None = None  # where each row stood before rows were chosen, for messages
    lists: Mapping[str, Callable[[], Lists]] = field(default_factory=dict)  # jagged columns, read when first used
    definitions: Mapping[str, str] = field(default_factory=dict)  # the expressions of derived columns

    def __post_init__(self) -> None:
        if len({len(column) for column in self.columns.values()}) > 1:
            raise NeymanError(f"The columns of {self.origin} differ in length.")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str | int) -> np.ndarray:
        own = self.resolve(name)
        if own in self.columns:
            return self.columns[own]
        branch, _, position = own[:-1].rpartition("[")
        return self.lists[branch]().element(int(position))

    def __repr__(self) -> str:
        return f"Table of {len(self):,} rows from {self.origin}: {listing(self.columns)}"

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in letter case; or `branch[0]`."""
        if name in self.columns or ((element := re.fullmatch(r"(.+)\[\d{1,9}\]", name)) and element[1] in self.lists):
            return name
        alike = [own for own in self.columns if own.casefold() == name.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    def resolve(self, key: str | int) -> str:
        """The name of a column given by name or by position."""
        if found := self.find(str(key)):
            return found
        if key in self.lists:
            raise NeymanError(f"{key} has a list in each row of {self.origin}. Choose an element, as in {key}[0].")
        names = list(self.columns)
        if str(key).removeprefix("-").isdecimal() and -len(names) <= int(key) < len(names):
            return names[int(key)]
        raise NeymanError(f"{self.origin} has no column {key!r}. Its columns are {listing(names)}.")

    def reduced(self, branch: str, how: str) -> np.ndarray:
        """The "len" or the "sum" of each row's list."""
        if branch not in self.lists:
            raise NeymanError(f"{self.origin} has no column {branch!r} with a list in each row.")
        counts, values = self.lists[branch]()
        return counts if how == "len" else np.bincount(np.repeat(np.arange(len(counts)), counts), values, len(counts))

    def take(self, rows: np.ndarray | slice) -> "Table":
        chosen = np.arange(len(self))[rows]
        matrix = None if self.matrix is None else self.matrix[rows]
        parts = [column[rows] for column in self.columns.values()] if matrix is None else matrix.T
        return replace(
            self,
            columns=dict(zip(self.columns, parts)),
            matrix=matrix,
            source_rows=chosen if self.source_rows is None else self.source_rows[rows],
            lists={name: partial(_taken, load, chosen) for name, load in self.lists.items()},
        )

    def row_name(self, row: int | np.intp) -> str:
        return f"row {row if self.source_rows is None else self.source_rows[row]} (from 0)"

    def numbers(self, names: Sequence[str], finite: bool = True) -> np.ndarray:
        """The columns as one matrix, refusing text; and infinities, if it must be `finite`."""
        if self.matrix is not None and list(names) == list(self.columns):
            matrix = self.matrix
        else:
            matrix = np.array([self._numeric(name) for name in names], float).reshape(len(names), len(self)).T
        if finite and matrix.dtype.kind == "f" and np.isinf(matrix).any():
            row, column = np.argwhere(np.isinf(matrix))[0]
            raise NeymanError(f"{self.origin} has an infinity in {self.row_name(row)}, column {names[column]!r}.")
        return matrix

    def texts(self, names: Sequence[str]) -> np.ndarray:
        return np.array([as_text(self[name]) for name in names], object).reshape(len(names), len(self)).T

    def is_text(self, name: str) -> bool:
        """Whether a column holds categories. Numbers with stray text among them are not categories."""
        column = self[name]
        if column.dtype != object:
            return False
        first = column[np.flatnonzero(column != "")[:1000]]
        numeric = [value for value in first if _is_number(value.replace(",", ".").replace(".", "").strip("%$€£ "))]
        whole = all(value.isdecimal() for value in numeric)
        return 2 * len(numeric) <= len(first) or (whole and len(set(numeric)) <= 10)

    def _numeric(self, name: str) -> np.ndarray:
        column = self[name]
        if column.dtype.kind in "mM":
            raise NeymanError(f"Column {name!r} of {self.origin} holds times, where numbers are needed.")
        if column.dtype != object:
            return column
        for row, value in enumerate(column):
            if value and not _is_number(value):
                advice = " For decimal commas, give --decimal , (or decimal=',' to ny.read)." if "," in value else ""
                raise NeymanError(
                    f"Column {name!r} of {self.origin} should hold numbers, "
                    f"but {self.row_name(row)} has {value!r}.{advice}"
                )
        return np.where(column == "", "nan", column).astype(float)


def from_columns(names: Sequence[object], columns: Sequence[Any], origin: str, named: bool = True) -> Table:
    cleaned = [str(name).strip() for name in names] if named else _positional_names(len(names), origin)
    if len(set(cleaned)) < len(cleaned):
        repeated = {name for name in cleaned if cleaned.count(name) > 1}
        raise NeymanError(f"{origin} has more than one column named {listing(repeated)}.")
    return Table({name: _column(values, name, origin) for name, values in zip(cleaned, columns)}, origin, named)


def from_array(array: np.ndarray, origin: str) -> Table:
    if array.dtype.names:
        return from_columns(array.dtype.names, [array[name] for name in array.dtype.names], origin)
    if array.ndim == 0:
        raise NeymanError(f"{origin} must be an array of rows, a frame or a path, not {array.item()!r}.")
    matrix = array.reshape(len(array), int(np.prod(array.shape[1:])))
    names = _positional_names(matrix.shape[1], origin)
    if matrix.dtype.kind not in "fiub" or np.ma.isMaskedArray(matrix):
        return from_columns(names, list(matrix.T), origin, named=False)
    matrix = np.asarray(matrix)
    return Table(dict(zip(names, matrix.T)), origin, False, matrix, array.shape[1:] if array.ndim > 2 else ())


def concatenate(tables: Sequence[Table], origin: str) -> Table:
    first = tables[0]
    for table in tables[1:]:
        if odd := {name.casefold() for name in first.columns} ^ {name.casefold() for name in table.columns}:
            raise NeymanError(f"{first.origin} and {table.origin} differ in the columns {listing(sorted(odd))}.")
    columns = {}
    for name in first.columns:
        parts = [table[name] for table in tables]
        text = any(part.dtype == object for part in parts)
        columns[name] = np.concatenate([as_text(part) for part in parts] if text else parts)
    shared = [name for name in first.lists if all(name in table.lists for table in tables)]
    lists = {name: partial(_joined, [table.lists[name] for table in tables]) for name in shared}
    return Table(columns, origin, first.named, None, first.row_shape, None, lists, first.definitions)


def as_text(column: np.ndarray) -> np.ndarray:
    return column if column.dtype == object else np.array([_spell(value) for value in column.tolist()], object)


def _taken(load: Callable[[], Lists], rows: np.ndarray) -> Lists:
    return load().take(rows)


def _joined(loads: Sequence[Callable[[], Lists]]) -> Lists:
    return Lists(*map(np.concatenate, zip(*(load() for load in loads))))


def _positional_names(count: int, origin: str) -> list[str]:
    if count > MAX_COLUMNS:
        raise NeymanError(f"{origin} has {count:,} columns and the limit is {MAX_COLUMNS:,}. Is it transposed?")
    return [f"x{position}" for position in range(count)]


def _column(values: Any, name: str, origin: str) -> np.ndarray:
    column = np.asanyarray(values)
    if column.ndim != 1 or column.dtype.kind in "cV":
        raise NeymanError(f"Column {name!r} of {origin} must hold one real number or one text in each row.")
    if column.dtype.kind in "mM":
        return np.ma.getdata(column)
    if column.dtype.kind in "fiub":
        return np.ma.filled(column.astype(float), np.nan) if np.ma.is_masked(column) else np.ma.getdata(column)
    text = np.array([_spell(value) for value in column.tolist()], object)
    try:
        return np.where(text == "", "nan", text).astype(float)
    except ValueError:
        return text


def _spell(value: object) -> str:
    if isinstance(value, bool | np.bool_) or (isinstance(value, float) and value.is_integer()):
        value = int(value)  # 3.0 and "3" are one category
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    return "" if text in MISSING_SPELLINGS or text == "<NA>" else text


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
