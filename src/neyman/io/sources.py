"""Anything that a user may pass as a sample, turned into a Table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.column_subset import ColumnSubset
from neyman.data.columns import from_array, from_arrow, from_columns
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import ALL, FileOptions, Files
from neyman.io.places import PathLike, is_url, split_part

if TYPE_CHECKING:
    import awkward as ak
    import uproot
    from narwhals.typing import IntoFrame

type FilesLike = Files | PathLike | Sequence[PathLike]
type SampleLike = ArrayLike | IntoFrame | Mapping[str, ArrayLike] | FilesLike | Table | Sample
type WeightsLike = ArrayLike | str | None  # an array, a column or an expression; False for none


def as_table(source: SampleLike, role: str = "the input", subset: ColumnSubset = ALL) -> Table:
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


def as_sample(source: SampleLike, weights: WeightsLike, role: str, positive_total: bool = True) -> Sample:
    """Checked rows with their weights, which are an array, a column's name, or None for equal weights."""
    if isinstance(source, Sample):
        sample = source if weights is None else weighted(source, weights)
    else:
        sample = weighted(Sample.of(as_table(source, role)), weights)
    if not len(sample):
        raise NeymanError(f"The {role} sample is empty: {sample.table.origin} has no rows or no columns.")
    if positive_total and not sample.weights.sum() > 0:
        raise NeymanError(f"The weights of {role} sum to {sample.weights.sum():g}; the total must be positive.")
    return sample


def as_files(source: object) -> Files | None:
    """None for rows that are in memory."""
    if isinstance(source, Files):
        return source
    if _is_of("uproot", source) and hasattr(source, "object_path"):
        tree = cast("uproot.TTree", source)
        if not isinstance(path := tree.file.file_path, str):
            raise NeymanError("This tree's file has no name. Pass tree.arrays() in its place.")
        return Files(f"{path}:{tree.object_path.strip('/')}".removesuffix(":"))
    if isinstance(source, list | tuple):
        return Files(source) if source and all(map(_is_path, source)) else None
    return Files(source) if isinstance(source, str | os.PathLike) else None


def read(path: PathLike | Sequence[PathLike], **options: Unpack[FileOptions]) -> Table:
    """All the rows of some files, in memory. A column of the table is an array, by name or by position.

    Parameters
    ----------
    path
        A path, a glob, a folder, a URL, or a list of them.
    **options
        Those of `ny.Files`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import neyman as ny
    >>> _ = Path("log.csv").write_text("flow;valve\\n1,5;open\\n2,25;shut\\n")
    >>> ny.read("log.csv", define={"twice": "2 * flow"})["twice"].tolist()
    [3.0, 4.5]
    """
    return Files(path, **options).table()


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
