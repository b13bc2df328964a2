"""Recordings as arrays, and windows of consecutive rows that never span two of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from neyman.data.spellings import TIME_NAMES
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.files import Files
from neyman.io.sources import as_files, as_table
from neyman.monitoring.times import label_as_time

STRETCHES = 5


@dataclass(frozen=True)
class Windows:
    rows: np.ndarray  # (window, lag, column), with the newest row at lag 0

    @classmethod
    def of(cls, recordings: Sequence[np.ndarray], order: int) -> "Windows":
        """A window with a missing value is left out."""
        rows = np.concatenate([lagged(recording, order) for recording in recordings])
        return cls(rows[~np.isnan(rows).any(axis=(1, 2))])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def flat(self) -> np.ndarray:
        return self.rows.reshape(len(self), -1)

    def split(self) -> list[tuple["Windows", "Windows"]]:
        """Each stretch of time, held out from the windows that share no row with it."""
        edges, gap = np.linspace(0, len(self), STRETCHES + 1).astype(int), self.rows.shape[1] - 1
        return [
            (Windows(np.r_[self.rows[: max(start - gap, 0)], self.rows[end + gap :]]), Windows(self.rows[start:end]))
            for start, end in pairwise(edges)
        ]


def lagged(rows: np.ndarray, order: int) -> np.ndarray:
    """(window, lag, column), for each row that has `order` rows before it."""
    if not order:
        return rows[:, None]
    count = max(len(rows) - order, 0)
    return np.stack([rows[order - lag :][:count] for lag in range(order + 1)], axis=1)


def as_recordings(source: Any, role: str) -> list[Table]:
    """One recording, a list of them, or a glob, each of whose files is one."""
    if files := as_files(source):
        return [file.table() for file in files.each()]
    if isinstance(source, list | tuple) and source and all(_is_recording(item, len(source)) for item in source):
        return [table for item in source for table in as_recordings(item, role)]
    table = as_log(source, role)
    if not len(table):
        raise NeymanError(f"The recording `{role}` is empty.")
    return [table]


def as_log(source: Any, role: str) -> Table:
    """With the times and the machines that pandas may hold in its index."""
    index, columns = getattr(source, "index", None), getattr(source, "columns", ())
    levels = getattr(index, "nlevels", 0)
    if levels > 1 and all(index.names):
        source = source.reset_index()
    elif levels == 1 and len(index) and (name := _name_as_time(index)) and name not in columns:
        source = source.set_axis(index.to_timestamp() if hasattr(index, "to_timestamp") else index)
        source = source.rename_axis(name).reset_index()
    return as_table(source, role)


def _name_as_time(index: Any) -> str | None:
    """The name of the column that an index of times becomes. Numbers need a name that says so, as in a column."""
    if str(index.name).casefold() in TIME_NAMES:
        return str(index.name)
    if index.dtype.kind in "fiu":
        return "time" if index.name is None and label_as_time(index[0]) else None
    return str(index.name or "index") if index.dtype.kind in "Mm" or label_as_time(index[0]) is not None else None


def as_faults(after: Any, before: Table) -> dict[str, list[Table]]:
    """A mapping names several faults, unless its keys are the recording's columns."""
    if after is None:
        return {}
    if isinstance(after, Mapping) and not all(before.find(str(key)) for key in after):
        return {str(name): as_recordings(source, str(name)) for name, source in after.items()}
    return {"after": as_recordings(after, "after")}


def _is_recording(item: Any, siblings: int) -> bool:
    """As against one row of a single recording."""
    if isinstance(item, str | os.PathLike | Table | Files) or hasattr(item, "columns"):
        return True
    if isinstance(item, Mapping):
        return all(np.ndim(column) for column in item.values())
    return np.ndim(item) > 1 or (np.ndim(item) == 1 and len(item) > siblings)
