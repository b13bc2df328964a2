"""What the user has said of the samples."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.column_subset import ColumnSubset, as_names
from neyman.data.table import Table
from neyman.errors import NeymanError, require_count, require_switch
from neyman.hints import ColumnNames

type GroupLike = ColumnNames | tuple[ArrayLike, ...] | bool | None
_LISTS = ("columns", "exclude", "include")


@dataclass(frozen=True)
class Choices:
    columns: ColumnNames | None = None
    exclude: ColumnNames | None = ()
    include: ColumnNames | None = ()  # features beside the usual ones
    group: GroupLike = None  # columns; an array for each sample; False for independent rows; None to find out
    counts: bool | None = None  # whether weights are counts; None to find out
    block: int | None = None  # rows less than this far apart may be dependent

    def __post_init__(self) -> None:
        require_switch("counts", self.counts)
        if hasattr(self.group, "dtype"):
            raise NeymanError("group takes the names of columns, or a pair of arrays: one for each sample.")
        if self.group is not False and not self.group_arrays and (self.group is True or not self.group_columns):
            object.__setattr__(self, "group", None)
        require_count("block", 1 if self.block is None else self.block)

    @property
    def ungrouped(self) -> bool:
        """Whether each row was declared a unit by itself."""
        return self.group is False or (self.block == 1 and self.group is None)

    @property
    def group_arrays(self) -> tuple[ArrayLike, ...] | None:
        """One for each sample, if `group` has them."""
        if not (isinstance(self.group, list | tuple) and len(self.group) >= 2):
            return None
        are_arrays = all(np.iterable(own) and not isinstance(own, str) for own in self.group)
        return tuple(self.group) if are_arrays else None

    @property
    def group_columns(self) -> list[str | int]:
        return [] if self.group is False or self.group_arrays else as_names("group", self.group)

    @property
    def listed(self) -> list[str]:
        """Every column that is named here. An item may be several names, separated by commas."""
        named = (as_names(role, getattr(self, role)) for role in _LISTS)
        return [str(name) for names in (*named, self.group_columns) for name in names]

    @property
    def subset(self) -> ColumnSubset:
        return ColumnSubset() if self.columns is None else ColumnSubset.only(())

    def named_in(self, first: Table, second: Table) -> Choices:
        """With one column to an item."""

        def apart(items: list[str | int]) -> list[str]:
            return [
                name for item in map(str, items) for name in ([item] if second.find(item) else first.listed([item]))
            ]

        columns, exclude, include = (
            None if (own := getattr(self, role)) is None else apart(as_names(role, own)) for role in _LISTS
        )
        group = apart(self.group_columns) or self.group
        return replace(self, columns=columns, exclude=exclude, include=include, group=group)
