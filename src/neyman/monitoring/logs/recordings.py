"""Recordings and streams as the user gives them, as tables."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.spellings import TIME_NAMES
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import ALL, Files
from neyman.io.sources import SampleLike, as_files, as_table
from neyman.monitoring.logs.times import label_as_time

if TYPE_CHECKING:
    import pandas as pd

type Recordings = SampleLike | Sequence[SampleLike]


def as_recordings(source: object, role: str) -> list[Table]:
    """One recording, a list of them, or a glob, each of whose files is one."""
    if files := as_files(source):
        return [file.table() for file in files.each()]
    if isinstance(source, list | tuple) and source and all(_is_recording(item, len(source)) for item in source):
        return [table for item in source for table in as_recordings(item, role)]
    table = as_log(source, role)
    if not len(table):
        raise NeymanError(f"The recording `{role}` is empty.")
    return [table]


def as_log(source: object, role: str, subset: ColumnSubset = ALL) -> Table:
    """With the times and the machines that pandas may hold in its index."""
    if not hasattr(getattr(source, "index", None), "nlevels"):
        return as_table(cast("SampleLike", source), role, subset)  # it refuses anything else
    frame = cast("pd.DataFrame", source)
    index, columns = frame.index, getattr(frame, "columns", ())  # a series has none
    if index.nlevels > 1:
        frame = frame.reset_index() if all(index.names) else frame
    elif len(index) and (name := _name_as_time(index)) and name not in columns:
        frame = frame.set_axis(index.to_timestamp() if hasattr(index, "to_timestamp") else index)
        frame = frame.rename_axis(name).reset_index()
    return as_table(frame, role, subset)


def _name_as_time(index: pd.Index) -> str | None:
    """The name of the column that an index of times becomes. Numbers need a name that says so, as in a column."""
    if str(index.name).casefold() in TIME_NAMES:
        return str(index.name)
    if index.dtype.kind in "fiu":
        return "time" if index.name is None and label_as_time(index[0]) else None
    return str(index.name or "index") if index.dtype.kind in "Mm" or label_as_time(index[0]) is not None else None


def as_faults(after: object, before: Table) -> dict[str, list[Table]]:
    """A mapping names several faults, unless its keys are the recording's columns."""
    if after is None:
        return {}
    if isinstance(after, Mapping) and not all(before.find(str(key)) for key in after):
        return {str(name): as_recordings(source, str(name)) for name, source in after.items()}
    return {"after": as_recordings(after, "after")}


def _is_recording(item: object, siblings: int) -> bool:
    """As against one row of a single recording."""
    if isinstance(item, str | os.PathLike | Table | Files) or hasattr(item, "columns"):
        return True
    if isinstance(item, Mapping):
        return all(np.ndim(column) for column in item.values())
    shape = np.asarray(item).shape
    return len(shape) > 1 or (len(shape) == 1 and shape[0] > siblings)
