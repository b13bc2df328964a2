"""Arrays, frames, dicts of columns and paths, as a Table or as Files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.columns import from_array, from_arrow, from_columns
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import Files
from neyman.io.places import is_url, names_processes, split_part

if TYPE_CHECKING:
    import awkward as ak
    import uproot


def plain_table(source: object, role: str, subset: ColumnSubset) -> Table:
    """A Table from an array, a frame, a dict of columns, an uproot tree, a path, a glob, or a list of paths."""
    if isinstance(source, Table):
        return source
    if files := as_files(source):
        return files.table(subset)
    if isinstance(source, Mapping):
        return from_columns(list(source), list(source.values()), role, True, subset.as_text)
    if _is_of("awkward", source) and (records := cast("ak.Array", source)).fields:
        columns = [records[name] for name in records.fields]
        return replace(from_columns(records.fields, columns, role, True, subset.as_text), from_root=True)
    if _is_of("pyarrow", source) and hasattr(source, "columns"):
        return from_arrow(source, role, subset.as_text)
    if not isinstance(source, np.ndarray | list | tuple) and (table := _from_frame(source, role, subset)) is not None:
        return table
    try:
        array = np.asanyarray(source)
    except ValueError:
        raise NeymanError(f"The rows of {role} differ in length.") from None
    return from_array(array, role, subset.as_text)


def as_files(source: object) -> Files | None:
    """None for rows that are in memory, and for processes."""
    if isinstance(source, Files):
        return source
    if _is_of("uproot", source) and hasattr(source, "object_path"):
        tree = cast("uproot.TTree", source)
        if not isinstance(path := tree.file.file_path, str):
            raise NeymanError("This tree's file has no name. Pass tree.arrays() in its place.")
        return Files(f"{path}:{tree.object_path.strip('/')}".removesuffix(":"))
    if isinstance(source, list | tuple):
        return Files(source) if source and all(map(_is_path, source)) else None
    return Files(source) if isinstance(source, str | os.PathLike) and not names_processes(source) else None


def _is_of(package: str, item: object) -> bool:
    """Without importing it."""
    return type(item).__module__.partition(".")[0] == package


def _is_path(item: object) -> bool:
    """As against one value of a text column."""
    if isinstance(item, str):
        return "." in item and (is_url(item) or os.path.isfile(split_part(item)[0]))  # noqa: PTH113
    return isinstance(item, os.PathLike)


def _from_frame(source: object, role: str, subset: ColumnSubset) -> Table | None:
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
    columns = [series.to_native() for series in frame.iter_columns()]
    # The columns that pandas holds in NumPy need no copy.
    columns = [own.to_numpy() if isinstance(getattr(own, "dtype", None), np.dtype) else own for own in columns]
    return from_columns(frame.columns, columns, role, named, subset.as_text)
