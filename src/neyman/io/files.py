"""`ny.Files`: rows on disk, which are read a piece at a time."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import NamedTuple, TypedDict, cast

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.describing.remembered import Remembered
from neyman.data.expressions import all_as_typed, passing, with_definitions
from neyman.data.row_selection import FittedCut, Holdout
from neyman.data.schema import Schema
from neyman.data.table import Table, concatenate, in_order_of
from neyman.errors import NeymanError, require_count, require_switch
from neyman.io.formats import read_pieces
from neyman.io.places import PathLike, Place, locate, names_processes, shown
from neyman.io.text.dialect import Dialect
from neyman.progress import progress

ALL = ColumnSubset()


class Selection(NamedTuple):
    table: Table
    passed: np.ndarray  # the cut
    kept: np.ndarray  # by the holdout


class FileOptions(TypedDict, total=False):
    """The keywords of `Files`."""

    delimiter: str | None
    decimal: str | None
    header: bool | None
    skip: int | None
    encoding: str | None
    quote: str | None
    define: Mapping[str, str] | None
    cut: str | None
    holdout: int | None
    held_out: bool


class Files:
    """Rows on disk, to be read only when and as far as a job needs. It serves wherever a sample does.

    Parameters
    ----------
    paths
        A path, a glob, a folder, a URL, or a list of them. `file.root:tree` chooses a tree, `file.xlsx:name` a sheet,
        and `file.h5:name` an array or a group.
    delimiter
        The separator of a text file, where it is not found; " " for aligned spaces.
    decimal
        "." or ",", where that is ambiguous. The other mark then groups thousands.
    header
        Whether a text file's first row holds names, where that is ambiguous.
    skip
        Lines to pass over at the top of a text file.
    encoding
        That of a text file which is not UTF-8, such as "cp1252".
    quote
        The mark around a text file's fields, or "none".
    define
        Further columns, as expressions by name.
    cut
        An expression that rows must pass.
    holdout
        N, to leave out rows N, 2N... of each path or glob.
    held_out
        Whether to keep only those rows instead.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neyman as ny
    >>> _ = Path("jets.csv").write_text("pt,eta\\n25,0.5\\n40,-1.5\\n60,3.5\\n")
    >>> files = ny.Files("jets.csv", cut="pt > 30 && abs(eta) < 2.5")
    >>> files.table()["pt"].tolist()
    [40]
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        delimiter: str | None = None,
        decimal: str | None = None,
        header: bool | None = None,
        skip: int | None = None,
        encoding: str | None = None,
        quote: str | None = None,
        define: Mapping[str, str] | None = None,
        cut: str | None = None,
        holdout: int | None = None,
        held_out: bool = False,
    ) -> None:
        patterns = paths if isinstance(paths, list | tuple) and paths else [cast(PathLike, paths)]  # `locate` checks
        self._groups = locate(patterns)
        if described := next(filter(names_processes, patterns), None):
            raise NeymanError(f"{shown(described)} describes processes, and files of rows are needed here.")
        self.origin = ", ".join(map(shown, patterns[:3])) + ", ..." * (len(patterns) > 3)
        if holdout is not None:
            require_count("holdout", holdout, least=2)
        if not (isinstance(cut, str | None) and isinstance(define, Mapping | None)) or not all(
            isinstance(name, str) for name in define or ()
        ):
            raise NeymanError("cut takes an expression as text, and define a dict of them by name.")
        require_switch("held_out", held_out)
        self.dialect = Dialect(delimiter, decimal, header, skip, encoding, quote)
        self.define, self.cut, self.holdout, self._held_out = dict(define or {}), cut, holdout, bool(held_out)
        self._first: Table | None = None  # whose order of columns all files follow
        self._held_whole = Holdout()
        self.fitted_cut: FittedCut | None = None
        self.fitted_definitions: Mapping[str, str] = {}
        self._watched: Schema | None = None

    def __repr__(self) -> str:
        return f"Files({self.origin!r})"

    @property
    def paths(self) -> list[Place]:
        return [place for group in self._groups for place in group]

    def holding_out(self, holdout: Holdout) -> Files:
        other = copy(self)
        other._held_whole, other.fitted_cut = holdout, None
        return other

    def as_fitted(self, known: Remembered) -> Files:
        """With a model's cut, unless there is one already, and with its way of holding rows out."""
        other = self.holding_out(known.holdout)
        other.fitted_cut = known.cut if self.cut is None else None
        other.fitted_definitions = known.schema.definitions
        return other

    def live(self, watched: Schema, follow: bool = False) -> Files:
        """Lines are given as they arrive, and a bad one is a row of missing values."""
        other = copy(self)
        other._watched = watched
        other._groups = [[replace(place, growing=follow) for place in group] for group in self._groups]
        return other

    def table(self, subset: ColumnSubset = ALL) -> Table:
        """All the chosen rows at once."""
        return concatenate([table.where(passed & kept) for table, passed, kept in self.counted(subset)], self.origin)

    def whole(self) -> tuple[Table, np.ndarray]:
        """All rows at once, and which of them are chosen."""
        tables, used = zip(*self.pieces())
        return concatenate(list(tables), self.origin), np.concatenate(used)

    def counted(self, subset: ColumnSubset = ALL) -> Iterator[Selection]:
        """The selections, with a bar of progress."""
        with progress("Reading", None, "rows") as bar:
            for selection in self.selections(subset):
                yield selection
                bar.update(len(selection.table))

    def pieces(self, subset: ColumnSubset = ALL) -> Generator[tuple[Table, np.ndarray]]:
        """Every row, and which of them the cut and the holdout leave."""
        with closing(self.selections(subset)) as selections:
            for table, passed, kept in selections:
                yield table, passed & kept

    def selections(self, subset: ColumnSubset = ALL) -> Generator[Selection]:
        first, subset = self._first, subset.computing(self.define, self.cut)
        subset = subset.plus(self._held_whole.columns if self.holdout else ())
        if fitted := self.fitted_cut:
            subset = subset.perhaps_for(fitted.texts)
        typed = None  # the first piece settles what the expressions mean
        for files in self._groups:
            seen = 0
            for file in files:
                before = seen
                for piece in read_pieces(file, self.dialect, subset, self._watched):
                    numbers, seen = np.arange(seen, seen + len(piece)), seen + len(piece)
                    define, cut = typed = typed or all_as_typed(piece, self.define, self.cut)
                    piece = replace(piece, source_rows=numbers - before, cut=fitted.text if fitted else cut)
                    table = with_definitions(piece, define)
                    first = table.take(np.arange(0)) if first is None else first
                    table = in_order_of(first, subset.like(first, table), strict=subset.needed is None)
                    passed = passing(table, cut) if cut else np.ones(len(table), bool)
                    passed &= fitted.passing(table) if fitted else True
                    kept = np.ones(len(table), bool)
                    if self.holdout:
                        kept = self._held_whole.held(table, numbers, self.holdout) == self._held_out
                    yield Selection(table, passed, kept)

    def each(self) -> list[Files]:
        """Each file by itself."""
        return [self._narrowed([place]) for place in self.paths]

    def shares(self, subset: ColumnSubset) -> list[Files]:
        """Parts that another machine can read, with the same result. A holdout counts rows through a whole glob."""
        parts = [self._narrowed(group) for group in self._groups] if self.holdout else self.each()
        with closing(self.pieces(subset)) as pieces:
            first = replace(next(pieces)[0].take(np.arange(0)), jagged=None)
        for part in parts:
            part._groups, part._first = [[place.absolute() for place in part.paths]], first
        return parts

    def _narrowed(self, places: list[Place]) -> Files:
        narrow = copy(self)
        narrow._groups, narrow.origin = [places], str(places[0])
        return narrow
