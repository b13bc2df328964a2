"""Which columns of a file a job needs, so that a reader can pass over the rest."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from neyman.data.expressions import compared_with_text, is_constant, names_in
from neyman.data.table import Table
from neyman.errors import NeymanError

CELLS_IN_A_PIECE = 2**21
_MOST_ROWS_IN_A_PIECE = 2**18


@dataclass(frozen=True)
class ColumnSubset:
    """Names are held in lower case."""

    needed: frozenset[str] | None = None  # None for all columns
    derived: frozenset[str] = frozenset()  # read if the file has them, and else computed or done without
    text: frozenset[str] = frozenset()  # categories, even if a file shows only values such as "01" or "f"
    compared: frozenset[str] = frozenset()  # with a text in quotes, so that even fractions must keep their spelling

    @classmethod
    def only(cls, names: Iterable[object], text: Iterable[str] = ()) -> ColumnSubset:
        return cls(frozenset()).with_text(text).plus(names)

    def plus(self, names: Iterable[object]) -> ColumnSubset:
        """Anything but a name or a position, such as None or an array of weights, adds nothing."""
        more = {_folded(str(name)) for name in names if isinstance(name, str | int)}
        return self if self.needed is None else replace(self, needed=self.needed | more)

    def plus_listed(self, items: Iterable[str]) -> ColumnSubset:
        """Each item may be several names, separated by commas."""
        return self.plus(name for item in items for name in item.split(","))

    def with_text(self, names: Iterable[str]) -> ColumnSubset:
        return replace(self, text=self.text | set(map(_folded, names)))

    def perhaps(self, names: Iterable[str | None]) -> ColumnSubset:
        return replace(self, derived=self.derived | {_folded(name) for name in names if name})

    def perhaps_for(self, texts: Sequence[str]) -> ColumnSubset:
        """For expressions that can be done without."""
        return self.perhaps(name for text in texts for name in names_in(text)).comparing(texts)

    def computing(self, definitions: Mapping[str, str], cut: str | None = None) -> ColumnSubset:
        texts = [*definitions.values(), cut or ""]
        used = [name for text in texts for name in names_in(text)]
        return replace(self.plus(used).comparing(texts), derived=self.derived | set(map(_folded, definitions)))

    def comparing(self, expressions: Iterable[object]) -> ColumnSubset:
        names = (name for text in expressions if isinstance(text, str) for name in compared_with_text(text))
        return replace(self, compared=self.compared | set(map(_folded, names)))

    def among(self, names: Sequence[str]) -> list[str]:
        """All names if a needed one is absent: it may be a position, and an error should list what there is."""
        present = set(map(_folded, names))
        needed = {own for name in self.needed or () for own in _sources(name, present)}
        if not needed or not needed - self.derived <= present:
            return list(names)
        needed |= self.derived
        return [name for name in names if _folded(name) in needed or _branch(_folded(name)) in needed]

    def like(self, first: Table, table: Table) -> Table:
        """A later file, with the same optional columns as the first; each is empty where it lacks one."""
        spare = self.derived - self.needed if self.needed is not None else frozenset()
        extra = [name for name in table.columns if _folded(name) in spare and not first.find(name)]
        lacking = [name for name in first.columns if _folded(name) in spare and not table.find(name)]
        columns = {name: column for name, column in table.columns.items() if name not in extra}
        columns |= dict.fromkeys(lacking, np.full(len(table), np.nan))
        return replace(table, columns=columns, matrix=None) if extra or lacking else table

    def requires(self, name: str) -> bool:
        return _folded(name) in (self.needed or frozenset()) - self.derived

    def as_text(self, name: str) -> bool:
        return _folded(name) in self.text

    def is_compared(self, name: str) -> bool:
        return _folded(name) in self.compared


def as_names(role: str, names: object) -> list[str | int]:
    """One name or position, or several."""
    if names is None:
        return []
    listed: list[object] = (
        list(names)
        if isinstance(names, Iterable) and not isinstance(names, str) and getattr(names, "ndim", True)
        else [names]
    )
    found = [str(own) if isinstance(own, str) else int(own) for own in listed if isinstance(own, str | Integral)]
    if len(found) < len(listed):
        raise NeymanError(f"{role} takes the names or positions of columns, not {names!r:.80}.")
    return found


def rows_in_a_piece(width: int) -> int:
    return min(max(CELLS_IN_A_PIECE // max(width, 1), 64), _MOST_ROWS_IN_A_PIECE)


def _sources(name: str, present: set[str]) -> list[str]:
    """The columns to read for a name that may also be an element, a constant or an expression."""
    if name in present:
        return [name]
    used = names_in(name) or [_branch(name)]
    return [own for own in used if own in present or not is_constant(own)]


def _branch(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", name)


def _folded(name: str) -> str:
    return name.strip().casefold()
