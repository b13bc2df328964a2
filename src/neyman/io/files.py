"""`ny.Files`: rows on disk, which are read a piece at a time."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neyman.data.choosing import FittedCut, Holdout
from neyman.data.describing.remembered import Remembered
from neyman.data.expressions import names_in, passing, with_definitions
from neyman.data.table import Table, concatenate, in_order_of
from neyman.data.wanted import Wanted
from neyman.errors import NeymanError, require_count, require_switch
from neyman.io.readers.dialect import Dialect
from neyman.progress import progress

PathLike = str | os.PathLike[str]
ALL = Wanted()
_HDF5, _NUMPY, _PARQUET = (".h5", ".hdf5", ".hdf"), (".npy", ".npz"), (".parquet", ".pq")
_FOREIGN = (".xlsx", ".xls", ".ods", ".onnx", ".json", ".pkl", ".zip")


class Files:
    """A path, a glob or a list of them, to be read only when and as far as a job needs.

    `file.root:tree` chooses a tree, and `file.h5:name` an array or a group. `define` adds columns from expressions,
    and `cut` keeps the rows that pass one. `holdout=N` leaves out rows N, 2N... of each path or glob, and with
    `held_out=True` keeps only those. The other options settle ambiguous delimited text.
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
        define: Mapping[str, str] | None = None,
        cut: str | None = None,
        holdout: int | None = None,
        held_out: bool = False,
    ) -> None:
        patterns: Any = paths if isinstance(paths, list | tuple) and paths else [paths]
        self._groups = [locate(pattern) for pattern in patterns]
        self.origin = ", ".join(map(os.fspath, patterns[:3])) + ", ..." * (len(patterns) > 3)
        if holdout is not None:
            require_count("holdout", holdout, least=2)
        if not (isinstance(cut, str | None) and isinstance(define, Mapping | None)) or not all(
            isinstance(name, str) for name in define or ()
        ):
            raise NeymanError("cut takes an expression as text, and define a dict of them by name.")
        require_switch("held_out", held_out)
        self.dialect = Dialect(delimiter, decimal, header, skip, encoding)
        self.define, self.cut, self.holdout, self._held_out = dict(define or {}), cut, holdout, bool(held_out)
        self._first: Table | None = None  # whose order of columns all files follow
        self._held_whole = Holdout()
        self.fitted_cut: FittedCut | None = None

    def __repr__(self) -> str:
        return f"Files({self.origin!r})"

    @property
    def paths(self) -> list[Path]:
        return [path for files, _ in self._groups for path in files]

    def holding_out(self, holdout: Holdout) -> "Files":
        other = copy(self)
        other._held_whole, other.fitted_cut = holdout, None
        return other

    def as_fitted(self, known: Remembered) -> "Files":
        """With a model's cut, unless there is one already, and with its way of holding rows out."""
        other = self.holding_out(known.holdout)
        other.fitted_cut = known.cut if self.cut is None else None
        return other

    def table(self, wanted: Wanted = ALL) -> Table:
        """All the chosen rows at once."""
        return concatenate(list(self.chosen(wanted)), self.origin)

    def whole(self) -> tuple[Table, np.ndarray]:
        """All rows at once, and which of them are chosen."""
        tables, used = zip(*self.pieces())
        return concatenate(list(tables), self.origin), np.concatenate(used)

    def chosen(self, wanted: Wanted = ALL) -> Iterator[Table]:
        with progress("Reading", None, "rows") as bar:
            for table, used in self.pieces(wanted):
                yield table.where(used)
                bar.update(len(table))

    def pieces(self, wanted: Wanted = ALL) -> Iterator[tuple[Table, np.ndarray]]:
        """Every row, and which of them the cut and the holdout leave."""
        first, wanted = self._first, wanted.computing(self.define, self.cut)
        wanted = wanted.plus(self._held_whole.columns if self.holdout else ())
        if fitted := self.fitted_cut:
            wanted = wanted.perhaps(
                name for text in (fitted.text, *fitted.definitions.values()) for name in names_in(text)
            )
        cut = fitted.text if fitted else self.cut
        for files, part in self._groups:
            seen = 0
            for file in files:
                before = seen
                for piece in _read(file, part, self.dialect, wanted):
                    numbers, seen = np.arange(seen, seen + len(piece)), seen + len(piece)
                    table = with_definitions(replace(piece, source_rows=numbers - before, cut=cut), self.define)
                    first = table.take(np.arange(0)) if first is None else first
                    table = in_order_of(first, wanted.like(first, table), strict=wanted.needed is None)
                    used = passing(table, self.cut) if self.cut else np.ones(len(table), bool)
                    used &= fitted.passing(table) if fitted else True
                    if self.holdout:
                        used &= self._held_whole.held(table, numbers, self.holdout) == self._held_out
                    yield table, used

    def each(self) -> list["Files"]:
        """Each file by itself."""
        return [self._narrowed([file], part) for files, part in self._groups for file in files]

    def shares(self, wanted: Wanted) -> list["Files"]:
        """Parts that another machine can read, with the same result. A holdout counts rows through a whole glob."""
        parts = [self._narrowed(*group) for group in self._groups] if self.holdout else self.each()
        with closing(self.pieces(wanted)) as pieces:  # type: ignore[type-var]
            first = replace(next(pieces)[0].take(np.arange(0)), jagged=None)
        for part in parts:
            part._groups, part._first = [([f.absolute() for f in files], name) for files, name in part._groups], first
        return parts

    def _narrowed(self, files: list[Path], part: str | None) -> "Files":
        narrow = copy(self)
        narrow._groups, narrow.origin = [(files, part)], str(files[0])
        return narrow


def locate(path: PathLike) -> tuple[list[Path], str | None]:
    """The files that a path or glob stands for, and the tree or array named after its colon."""
    pattern, part = str(as_path(path)), None
    if split := re.fullmatch(r"(.*\.(?:root|npz|h5|hdf5?)):(.+)", pattern, re.IGNORECASE):
        pattern, part = split.groups()
    whole = as_path(pattern)
    if os.path.isdir(whole):  # noqa: PTH112  (unlike Path's, it takes a name of any length)
        raise NeymanError(f"{pattern} is a folder. Name a file, or a glob such as '{whole / '*.csv'}'.")
    matches = [whole] if os.path.exists(whole) else map(Path, glob.glob(str(whole), recursive=True))  # noqa: PTH110, PTH207
    if not (files := sorted(file for file in matches if not file.is_dir())):
        raise NeymanError(f"No file matches {pattern[:300]}.")
    return files, part


def as_path(path: object) -> Path:
    if not (isinstance(path, str | os.PathLike) and re.fullmatch(r"[^\0\ud800-\udc7f]{1,4000}", str(os.fspath(path)))):
        raise NeymanError(f"Expected the path of a file, not {path!r:.80}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's fails on a name such as ~$data.csv)


def is_text(path: Path) -> bool:
    return path.suffix.lower() not in (".root", *_HDF5, *_NUMPY, *_PARQUET, *_FOREIGN)


def _read(path: Path, part: str | None, dialect: Dialect, wanted: Wanted) -> Iterator[Table]:
    # Each reader is imported when its format is met, to keep start-up short.
    suffix = path.suffix.lower()
    if not (path.is_file() or (path.is_fifo() and is_text(path))):
        raise NeymanError(f"{path} is not a regular file. Save its contents to one first.")
    if path.is_file() and path.stat().st_size == 0:
        raise NeymanError(f"{path} is empty.")
    if suffix in _FOREIGN:
        raise NeymanError(f"{path} is not in a format for samples: CSV, TSV, Parquet, NumPy, HDF5 or ROOT.")
    if suffix in _NUMPY + _HDF5:
        from neyman.io.readers.arrays import read_hdf5, read_numpy

        return (read_numpy if suffix in _NUMPY else read_hdf5)(path, part, wanted)
    if suffix == ".root":
        from neyman.io.readers.root import read_root

        return read_root(path, part, wanted)
    if suffix in _PARQUET:
        from neyman.io.readers.parquet import read_parquet

        return read_parquet(path, wanted)
    from neyman.io.readers.delimited import read_delimited

    return read_delimited(path, dialect, wanted)
