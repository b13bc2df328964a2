"""Named columns of equal length, each holding numbers, text or times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neyman.data.jagged import Jagged, Lists
from neyman.data.joining import as_text, joined
from neyman.data.spellings import IN_DOUBT, MISSING, are_categories, are_durations
from neyman.errors import NeymanError
from neyman.text import listing

DECIMAL_ADVICE = "Give the decimal mark, as --decimal , or --decimal . (decimal= in ny.Files)."
_ROWS_OF_A_FILE, _TITLE_ROWS = 2**40, 5


@dataclass(frozen=True)
class Table:
    """Numbers mark a missing value with NaN, and text (an object array of str) with the empty string."""

    columns: Mapping[str, np.ndarray]
    origin: str
    named: bool = True  # False where the names x0, x1, ... are ours
    matrix: np.ndarray | None = None  # the array that all columns are views of, which saves a copy
    row_shape: tuple[int, ...] = ()  # of one row before it was flattened, for images
    source_rows: np.ndarray | None = None  # where each row stood before rows were chosen, for messages
    source_files: tuple[str, ...] = ()  # if several: source_rows counts on from a multiple of 2^40 in each
    jagged: Jagged | None = None
    definitions: Mapping[str, str] = field(default_factory=dict)  # the expressions of derived columns
    cut: str | None = None  # the expression that chose the rows
    from_root: bool = False  # whether its integers were declared so in C++
    written: Mapping[str, np.ndarray] = field(default_factory=dict)  # the text of columns that could be codes, NA too
    typed: bool = True  # False for a source that has only text, where quotes tell nothing
    index: frozenset[str] = frozenset()  # columns that label the rows, as pandas saves them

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
        return self.lists(branch).element(int(position))

    def __repr__(self) -> str:
        return f"Table of {len(self):,} rows from {self.origin}: {listing(self.columns)}"

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in letter case; or `branch[0]`."""
        if name in self.columns or ((element := re.fullmatch(r"(.+)\[\d{1,9}\]", name)) and self.has_lists(element[1])):
            return name
        alike = self._by_folded_name.get(name.strip().removeprefix("# ").casefold(), [])
        return alike[0] if len(alike) == 1 else None

    def resolve(self, key: str | int) -> str:
        """The name of a column given by name or by position."""
        if found := self.find(str(key)):
            return found
        if self.has_lists(str(key)):
            raise NeymanError(f"{key} has a list in each row of {self.origin}. Choose an element, as in {key}[0].")
        names = list(self.columns)
        if str(key).removeprefix("-").isdecimal() and -len(names) <= int(key) < len(names):
            return names[int(key)]
        raise NeymanError(f"{self.origin} has no column {key!r:.200}. Its columns are {listing(names)}.")

    def listed(self, items: Sequence[str]) -> list[str]:
        """Names separated by commas, unless the comma is part of a column's name."""
        return [name.strip() for item in items for name in ([item] if self.find(item) else item.split(","))]

    def lists(self, branch: str) -> Lists:
        if not (self.jagged and self.has_lists(branch)):
            raise NeymanError(f"{self.origin} has no column {branch!r} with a list in each row.")
        return self.jagged[branch if branch in self.jagged.names else branch.partition(".")[0]]

    def take(self, rows: np.ndarray | slice) -> Table:
        chosen = np.arange(len(self))[rows]
        matrix = None if self.matrix is None else self.matrix[rows]
        rows = rows if isinstance(rows, slice) else chosen  # positions are faster than a mask
        parts = [column[rows] for column in self.columns.values()] if matrix is None else matrix.T
        return replace(
            self,
            columns=dict(zip(self.columns, parts)),
            matrix=matrix,
            written={name: own[rows] for name, own in self.written.items()},
            source_rows=chosen if self.source_rows is None else self.source_rows[rows],
            jagged=self.jagged and self.jagged.take(chosen),
        )

    def where(self, chosen: np.ndarray) -> Table:
        """The rows that a mask chooses, with no copy if that is all of them."""
        return self if chosen.all() else self.take(chosen)

    def row_name(self, row: int | np.intp) -> str:
        file, own = divmod(int(row if self.source_rows is None else self.source_rows[row]), _ROWS_OF_A_FILE)
        return f"row {own} (from 0)" + (f" of {self.source_files[file]}" if self.source_files else "")

    @property
    def file_starts(self) -> np.ndarray:
        """The first row of each file but the first."""
        if not self.source_files or self.source_rows is None:
            return np.zeros(0, int)
        return np.flatnonzero(np.diff(self.source_rows // _ROWS_OF_A_FILE)) + 1

    def finite(self, name: str) -> np.ndarray:
        """One numeric column, with no infinity."""
        column = self.numeric(name)
        return self.numbers([name])[:, 0] if column.dtype.kind == "f" and np.isinf(column).any() else column

    def numbers(self, names: Sequence[str], finite: bool = True) -> np.ndarray:
        """The columns as one matrix, refusing text; and infinities, if it must be `finite`."""
        if self.matrix is not None and list(names) == list(self.columns):
            matrix = self.matrix
        else:
            columns = [self.numeric(name) for name in names]
            exact = np.float32 if all(column.dtype == np.float32 for column in columns) else float
            matrix = np.array(columns, exact).reshape(len(names), len(self)).T
        if finite and matrix.dtype.kind == "f" and np.isinf(matrix).any():
            row, column = np.argwhere(np.isinf(matrix))[0]
            raise NeymanError(f"{self.origin} has an infinity in {self.row_name(row)}, column {names[column]!r}.")
        return matrix

    def texts(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self.text(name) for name in names], object).reshape(len(names), len(self)).T

    def text(self, name: str) -> np.ndarray:
        """As categories. So 01 is 01, whether or not its column held anything but numbers."""
        own = self.written.get(self.resolve(name))
        if own is None or self[name].dtype == object:
            return as_text(self[name])
        return np.array(["" if text in MISSING else text for text in own], object)

    def is_text(self, name: str) -> bool:
        """Whether a column holds categories. Numbers with stray text among them are not categories."""
        return self[name].dtype == object and are_categories(self[name]) and not are_durations(self[name])

    def numeric(self, name: str) -> np.ndarray:
        """Durations are in seconds."""
        column = self[name]
        if column.dtype.kind == "m":
            return column / np.timedelta64(1, "s")
        if column.dtype.kind == "M":
            raise NeymanError(f"Column {name!r} of {self.origin} holds times, where numbers are needed.")
        if column.dtype != object:
            return column
        from neyman.data.arrow import strings
        from neyman.data.conversion import numbers_in

        values, unread = numbers_in(strings(column))
        if len(unread):
            text = column[unread[0]]
            advice = DECIMAL_ADVICE if re.fullmatch(IN_DOUBT, text) else "Clean the column, or exclude it."
            advice += " If that row holds the names, give --skip." * bool(unread[0] < _TITLE_ROWS and not self.typed)
            raise NeymanError(
                f"Column {name!r} of {self.origin} should hold numbers, but {self.row_name(unread[0])} has "
                f"{text[:80]!r}. {advice}"
            )
        return values

    def has_lists(self, name: str) -> bool:
        """Lists that are all empty do not show their fields, so they have any."""
        if self.jagged is None or name in self.jagged.names:
            return self.jagged is not None
        parent = name.partition(".")[0]
        return name not in self.columns and parent in self.jagged.names and not self.jagged[parent].counts.any()

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.columns:
            alike.setdefault(name.casefold(), []).append(name)
        return alike


def in_order_of(first: Table, table: Table, strict: bool = True) -> Table:
    """With the names and the order of the first table's columns. Unless `strict`, their sets may differ."""
    if list(first.columns) == list(table.columns):
        return table
    odd = {name.casefold() for name in first.columns} ^ {name.casefold() for name in table.columns}
    if odd and strict:
        raise NeymanError(f"{first.origin} and {table.origin} differ in the columns {listing(sorted(odd))}.")
    if odd:
        return table
    written = {name: table.written[own] for name in first.columns if (own := table.resolve(name)) in table.written}
    return replace(table, columns={name: table[name] for name in first.columns}, written=written, matrix=None)


def concatenate(tables: list[Table], origin: str) -> Table:
    """Empties the list, so that each column's parts are freed as it is joined."""
    if len(tables) == 1:
        return tables.pop()
    tables[:] = [in_order_of(tables[0], table) for table in tables]
    files = {name: k for k, name in enumerate(dict.fromkeys(name for own in tables for name in _files_of(own)))}
    jagged = [table.jagged for table in tables if table.jagged]
    respelled = {name for table in tables for name in table.written}
    whole = replace(
        tables[0],
        columns={},
        matrix=None,
        origin=origin,
        written={name: np.concatenate([table.text(name) for table in tables]) for name in respelled},
        source_rows=np.concatenate([_rows_among(files, table) for table in tables]),
        source_files=tuple(files) if len(files) > 1 else (),
        jagged=Jagged.joined(jagged) if len(jagged) == len(tables) else None,
    )
    if len(matrices := [table.matrix for table in tables if table.matrix is not None]) == len(tables):
        matrix = np.concatenate(matrices)
        return replace(whole, columns=dict(zip(tables[0].columns, matrix.T)), matrix=matrix)
    parts = {name: [table.columns[name] for table in tables] for name in tables[0].columns}
    tables.clear()
    columns = {name: joined(parts.pop(name)) for name in list(parts)}
    return replace(whole, columns=columns | {k: own for k, own in whole.written.items() if columns[k].dtype == object})


def _files_of(table: Table) -> tuple[str, ...]:
    return table.source_files or (table.origin,)


def _rows_among(files: Mapping[str, int], table: Table) -> np.ndarray:
    """Its `source_rows`, with the files numbered anew."""
    file, row = np.divmod(np.arange(len(table)) if table.source_rows is None else table.source_rows, _ROWS_OF_A_FILE)
    return row + np.array([files[name] for name in _files_of(table)])[file] * _ROWS_OF_A_FILE
