"""Anything that a user may pass as a sample, turned into a Table."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from neyman.data.sample import Sample, weighted
from neyman.data.table import Table, from_array, from_columns
from neyman.data.wanted import Wanted
from neyman.errors import NeymanError
from neyman.io.files import ALL, Files


def as_table(source: Any, role: str = "the input", wanted: Wanted = ALL) -> Table:
    """A Table from an array, a frame, a dict of columns, a path, a glob, or a list of paths."""
    if isinstance(source, Table):
        return source
    if files := as_files(source):
        return files.table(wanted)
    if isinstance(source, Mapping):
        return from_columns(list(source), list(source.values()), role)
    if not isinstance(source, np.ndarray | list | tuple) and (table := _from_frame(source, role)) is not None:
        return table
    try:
        array = np.asanyarray(source)
    except ValueError:
        raise NeymanError(f"The rows of {role} differ in length.") from None
    return from_array(array, role)


def as_sample(source: Any, weights: Any, role: str, positive_total: bool = True) -> Sample:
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


def as_files(source: Any) -> Files | None:
    """None for rows that are in memory."""
    if isinstance(source, Files):
        return source
    several = isinstance(source, list | tuple) and source and all(map(_is_path, source))
    return Files(source) if several or isinstance(source, str | os.PathLike) else None


def read(path: Any, **options: Any) -> Table:
    """All rows of a file, a glob or a list of them, in memory. The options are those of `ny.Files`."""
    return Files(path, **options).table()


def _is_path(item: object) -> bool:
    """As against one value of a text column."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and "." in item and os.path.isfile(item))  # noqa: PTH113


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
