"""A model's features, and how to find them again in another table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import has_column, with_derivable
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.text import listing

MAX_CATEGORIES = 50_000


class SchemaRecord(TypedDict):
    columns: list[str]
    text: list[str]
    unnamed_width: int | None
    definitions: dict[str, str]


@dataclass(frozen=True)
class Schema:
    columns: Sequence[str]
    text: Sequence[str]  # those of the columns that hold categories
    unnamed_width: int | None  # the number of columns in the training table, if it had no names
    definitions: dict[str, str] = field(default_factory=dict)  # to derive columns that a table lacks

    @property
    def numeric(self) -> list[str]:
        text = set(self.text)
        return [name for name in self.columns if name not in text]

    def record(self) -> SchemaRecord:
        return {
            "columns": list(self.columns),
            "text": list(self.text),
            "unnamed_width": self.unnamed_width,
            "definitions": self.definitions,
        }

    @classmethod
    def from_record(cls, record: SchemaRecord) -> Schema:
        return cls(record["columns"], record["text"], record["unnamed_width"], record["definitions"])

    @property
    def subset(self) -> ColumnSubset:
        if self.unnamed_width is not None:
            return ColumnSubset().with_text(self.text)
        return ColumnSubset.only(self.columns, self.text).computing(self.definitions)

    def extract(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The numeric and the text columns, in the model's order."""
        table = self.completed(table)
        matched = self.match(table)
        if not self.text:
            return table.numbers(matched), table.texts([])
        own = dict(zip(self.columns, matched))
        return table.numbers([own[name] for name in self.numeric]), table.texts([own[name] for name in self.text])

    def raw(self, table: Table) -> dict[str, np.ndarray]:
        """Each column by itself, under the model's name for it."""
        numbers, texts = self.extract(table)
        every = dict(zip(self.numeric, numbers.T.astype(float))) | dict(zip(self.text, texts.T))
        return {name: every[name] for name in self.columns}

    def completed(self, table: Table) -> Table:
        """With the derived columns, if the table lacks one that is a feature."""
        branches = {name.rpartition("[")[0] for name in self.columns if self.definitions}
        derived = (name for name in self.definitions if name in self.columns or name in branches)
        needed = table.named and not all(has_column(table, name) for name in derived)
        return with_derivable(table, self.definitions, strict=True) if needed else table

    def match(self, table: Table) -> list[str]:
        """By name where both sides have names, and by position otherwise."""
        names = list(table.columns)
        if names == self.columns:
            return names
        found = [table.find(name) for name in self.columns]
        if None not in found and (table.named or len(names) == self.unnamed_width):
            return [name for name in found if name is not None]
        if table.named and self.unnamed_width is None:
            absent = [name for name, own in zip(self.columns, found) if own is None]
            gaps = any(re.fullmatch(r"column\d+", name) for name in names)
            advice = " If a line above the names was taken for them, give --skip." * gaps
            raise NeymanError(f"{table.origin} lacks the column {listing(absent)}. It has {listing(names)}.{advice}")
        if len(names) == self.unnamed_width:
            return [names[int(name[1:])] for name in self.columns]
        if len(names) != len(self.columns):
            raise NeymanError(
                f"{table.origin} has {len(names)} columns, but {len(self.columns)} are needed: "
                f"{listing(self.columns)}. Without names on both sides, columns are matched by position."
            )
        return names
