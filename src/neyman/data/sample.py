"""Weighted rows from one hypothesis."""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from neyman.data.expressions import as_typed, evaluate_expression, factors_in
from neyman.data.expressions.syntax import parse
from neyman.data.process_rows import ProcessRows
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.text import listing

_LARGEST_WEIGHT = 1e280  # so that sums stay finite


class DrawnFrom(TypedDict):
    """All that a sample is a random part of."""

    rows: int
    files: int


@dataclass(frozen=True)
class Sample:
    table: Table
    weights: np.ndarray
    weight_column: str | None = None  # or an expression
    label_column: str | None = None
    label: str | None = None  # this sample's value in the label column
    drawn_from: DrawnFrom | None = None
    scale: float = 1.0  # the weight of all the rows over that of these, where a holdout or a draw took a part
    processes: ProcessRows | None = None

    @classmethod
    def of(cls, table: Table) -> Sample:
        return cls(table, np.ones(len(table)))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def weighted(self) -> bool:
        return self.weight_column is not None or self.processes is not None or bool((self.weights != 1).any())

    @property
    def yields(self) -> np.ndarray:
        """The weights, scaled to the total of all the rows that these stand for."""
        return self.weights * self.scale

    @property
    def variance(self) -> float:
        """Of the total yield, as far as it comes from the number of simulated rows."""
        return self.processes.variance if self.processes else float(self.weights @ self.weights) * self.scale

    @property
    def weight_factors(self) -> list[str]:
        """The columns that an expression for the weights has as plain factors; or those of any process."""
        if self.processes:
            return list(self.processes.weight_columns)
        if self.weight_column is None or self.table.find(self.weight_column):
            return []
        return [own for name in factors_in(self.weight_column) if (own := self.table.find(name))]

    @property
    def cuts(self) -> tuple[str, ...]:
        """The expressions that chose the rows."""
        return self.processes.cuts if self.processes else tuple(filter(None, [self.table.cut]))

    def columns_like_weights(self) -> list[str]:
        numeric = ((name, own) for name, own in self.table.columns.items() if own.dtype.kind in "fiu" and len(own))
        return [name for name, own in numeric if own[0] == self.weights[0] and np.array_equal(own, self.weights)]

    def take(self, rows: np.ndarray | slice) -> Sample:
        processes = self.processes and self.processes.take(rows)
        return replace(self, table=self.table.take(rows), weights=self.weights[rows], processes=processes)

    def where(self, chosen: np.ndarray) -> Sample:
        """The rows that a mask chooses, with no copy if that is all of them."""
        return self if chosen.all() else self.take(chosen)

    def standing_for(self, total: float) -> Sample:
        """As a random part of rows that have this yield. Weights that cancel cannot be scaled to it."""
        own = float(self.weights.sum())
        return replace(self, scale=total / own) if np.sign(own) == np.sign(total) != 0 else self


def real_numbers(values: object) -> np.ndarray | None:
    try:
        return None if (array := np.asarray(values)).dtype.kind == "c" else array.astype(float, copy=False)
    except TypeError, ValueError, OverflowError:
        return None


def weighted(sample: Sample, weights: object) -> Sample:
    table, name = sample.table, None
    if sample.drawn_from and sample.weight_column:
        raise NeymanError(f"The rows of {table.origin} were drawn by their weights, and cannot be given others.")
    if isinstance(weights, str):
        name, weights = _named_weights(table, weights)
    values = np.ones(len(table)) if weights is None else real_numbers(weights)
    if values is None:
        raise NeymanError(f"The weights of {table.origin} must be numbers, a column's name or an expression.")
    if values.shape != (len(table),):
        raise NeymanError(f"{table.origin} has {len(table):,} rows, but its weights have the shape {values.shape}.")
    if (bad := np.flatnonzero(~(np.abs(values) < _LARGEST_WEIGHT))).size:
        column = f", {'column' if table.find(name) else 'from'} {name!r}" if name else ""
        raise NeymanError(f"{table.origin} has the weight {values[bad[0]]} in {table.row_name(bad[0])}{column}.")
    return replace(sample, weights=values, weight_column=name)


def _named_weights(table: Table, text: str) -> tuple[str, np.ndarray]:
    """A column's name or position comes before an expression."""
    if table.find(text) or text.removeprefix("-").isdecimal():
        return (name := table.resolve(text)), table.numbers([name])[:, 0]
    try:
        parse(text)
    except NeymanError as error:
        columns = listing(table.columns)
        raise NeymanError(f"{table.origin} has no column {text!r:.200}. Its columns are {columns}. {error}") from None
    return (typed := as_typed(text, table)), evaluate_expression(typed, table)
