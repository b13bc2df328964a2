"""Anything that a user may pass as a sample, turned into a Table."""

import glob
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neyman.data.expressions import passing, with_definitions
from neyman.data.table import Table, concatenate, from_array, from_columns
from neyman.errors import NeymanError
from neyman.text import listing

_FOREIGN_SUFFIXES = (".xlsx", ".xls", ".ods", ".h5", ".hdf5", ".onnx", ".json", ".pkl")
_BINARY_SUFFIXES = (".npy", ".npz", ".root", ".parquet", ".pq", *_FOREIGN_SUFFIXES)


def as_table(source: Any, role: str = "the input") -> Table:
    """A Table from an array, a frame, a dict of columns, a path, a glob, or a list of paths."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return read(source)
    if isinstance(source, list | tuple) and source and all(_is_path(item) for item in source):
        return concatenate([read(path) for path in source], role)
    if isinstance(source, Mapping):
        return from_columns(list(source), list(source.values()), role)
    if not isinstance(source, np.ndarray | list | tuple) and (table := _from_frame(source, role)) is not None:
        return table
    try:
        array = np.asanyarray(source)
    except ValueError:
        raise NeymanError(f"The rows of {role} differ in length.") from None
    return from_array(array, role)


def read(
    path: str | os.PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    define: Mapping[str, str] | None = None,
    cut: str | None = None,
) -> Table:
    """Read a file, or all files that match a glob. The options settle ambiguous delimited text.

    `file.root:tree` chooses a tree, and `file.npz:name` an array. `define` adds columns from expressions,
    and `cut` keeps the rows that pass one.
    """
    files, part = locate(path)
    tables = [_read_file(file, part, delimiter, decimal, header, skip) for file in files]
    table = with_definitions(tables[0] if len(tables) == 1 else concatenate(tables, os.fspath(path)), define or {})
    return table if cut is None else table.take(passing(table, cut))


def locate(path: str | os.PathLike[str]) -> tuple[list[Path], str | None]:
    """The files that a path or glob stands for, and the tree or array named after its colon."""
    pattern, part = os.fspath(path), None
    if split := re.fullmatch(r"(.*\.(?:root|npz)):(.+)", pattern, re.IGNORECASE):
        pattern, part = split.groups()
    whole = Path(pattern).expanduser()
    if whole.is_dir():
        raise NeymanError(f"{pattern} is a folder. Name a file, or a glob such as '{whole / '*.csv'}'.")
    files = [whole] if whole.exists() else sorted(map(Path, glob.glob(str(whole), recursive=True)))  # noqa: PTH207
    if not files:
        raise NeymanError(f"No file matches {pattern}.")
    return files, part


def each_file(pattern: str | os.PathLike[str]) -> list[str]:
    files, part = locate(pattern)
    return [f"{file}:{part}" if part else str(file) for file in files]


def is_text_file(path: str) -> bool:
    """Or a named pipe."""
    file = Path(path)
    return file.is_fifo() or (
        file.is_file() and file.stat().st_size > 0 and file.suffix.lower() not in _BINARY_SUFFIXES
    )


def _is_path(item: object) -> bool:
    """As against one value of a text column."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and "." in item and os.path.isfile(item))  # noqa: PTH113


def _read_file(path: Path, part: str | None, *dialect: Any) -> Table:
    # Each reader is imported when its format is met, to keep start-up short.
    suffix = path.suffix.lower()
    if not path.is_file():
        raise NeymanError(f"{path} is not a regular file. Save its contents to one first.")
    if path.stat().st_size == 0:
        raise NeymanError(f"{path} is empty.")
    if suffix in _FOREIGN_SUFFIXES:
        raise NeymanError(f"{path} is not in a format for samples: CSV, TSV, Parquet, NumPy or ROOT.")
    if suffix in (".npy", ".npz"):
        return _read_numpy(path, part)
    if suffix == ".root":
        from neyman.data.root import read_root

        return read_root(path, part)
    from neyman.data.duck import read_delimited, read_parquet

    return read_parquet(path) if suffix in (".parquet", ".pq") else read_delimited(path, *dialect)


def _read_numpy(path: Path, part: str | None) -> Table:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise NeymanError(f"{path} is damaged, or holds pickled objects, which are never loaded.") from None
    if part is None and len(arrays) == 1:
        (part,) = arrays
    if part in arrays:
        return from_array(arrays[part], str(path))
    if part is None and all(array.ndim == 1 for array in arrays.values()):
        return from_columns(list(arrays), list(arrays.values()), str(path))
    raise NeymanError(f"Which array of {path} is meant? Choose one of {listing(arrays)}, as in {path}:NAME.")


def _from_frame(source: Any, role: str) -> Table | None:
    import narwhals as nw

    try:
        frame = nw.from_native(source, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise NeymanError(f"{role} repeats a column name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    named = frame.columns != list(range(len(frame.columns)))
    return from_columns(frame.columns, [series.to_numpy() for series in frame.iter_columns()], role, named)
