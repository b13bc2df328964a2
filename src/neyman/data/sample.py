"""Weighted rows from one hypothesis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neyman.data.sources import as_table
from neyman.data.table import Table, as_text
from neyman.errors import NeymanError
from neyman.text import listing

_H1_WORDS = {"s", "sig", "signal", "true", "yes", "h1", "data", "target", "after", "fault", "anomaly", "positive"}


@dataclass(frozen=True)
class Sample:
    table: Table
    weights: np.ndarray
    weight_column: str | None = None
    label_column: str | None = None
    label: str | None = None  # this sample's value in the label column

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray | slice) -> "Sample":
        return replace(self, table=self.table.take(rows), weights=self.weights[rows])


def as_sample(source: Any, weights: Any, role: str, positive_total: bool = True) -> Sample:
    """Checked rows with their weights, which are an array, a column's name, or None for equal weights."""
    if isinstance(source, Sample):
        sample = source if weights is None else _weighted(source, weights)
    else:
        sample = _weighted(Sample(as_table(source, role), np.empty(0)), weights)
    if not len(sample):
        raise NeymanError(f"The {role} sample is empty: {sample.table.origin} has no rows or no columns.")
    if positive_total and not sample.weights.sum() > 0:
        raise NeymanError(f"The weights of {role} sum to {sample.weights.sum():g}; the total must be positive.")
    return sample


def split_by_label(
    source: Any, label: str | int, *, signal: object = None, weights: Any = None
) -> tuple[Sample, Sample]:
    """The H0 and H1 rows of one table.

    `signal` is the label of H1. By default it is the one that reads as such ("s", "signal", "true", ...),
    or else the greater of the two.
    """
    table = as_table(source)
    whole = _weighted(Sample(table, np.empty(0), label_column=table.resolve(label)), weights)
    labels = np.array([value.casefold() for value in as_text(table[label])], object)
    where = f"The label column {whole.label_column!r} of {table.origin}"
    if (labels == "").any():
        raise NeymanError(f"{where} is empty in {table.row_name(np.argmax(labels == ''))}.")
    values = sorted(set(labels), key=(lambda v: (v in _H1_WORDS, v)) if table[label].dtype == object else float)
    if len(values) != 2:
        count = {0: "no rows", 1: "only one class"}.get(len(values), f"{len(values):,} values")
        raise NeymanError(f"{where} has {count} ({listing(values, 5)}); it needs exactly two classes.")
    if signal is not None:
        wanted = as_text(np.array([signal]))[0].casefold()
        if wanted not in values:
            raise NeymanError(f"{where} has no value {signal!r}, only {listing(values)}.")
        values.sort(key=lambda value: value == wanted)
    h0, h1 = (replace(whole.take(labels == value), label=value) for value in values)
    return h0, h1


def effective_size(weights: np.ndarray) -> float:
    """The number of equal weights that would be as precise: (Σw)² / Σw²."""
    largest = np.abs(weights).max(initial=0)
    return float((weights / largest).sum() ** 2 / np.square(weights / largest).sum()) if largest else 0.0


def _weighted(sample: Sample, weights: Any) -> Sample:
    table, name = sample.table, None
    if isinstance(weights, str):
        name = table.resolve(weights)
        weights = table.numbers([name])[:, 0]
    try:
        values = np.ones(len(table)) if weights is None else np.asarray(weights, float)
    except (TypeError, ValueError):
        raise NeymanError(f"The weights of {table.origin} must be numbers, or a column's name.") from None
    if values.shape != (len(table),):
        raise NeymanError(f"{table.origin} has {len(table):,} rows, but its weights have the shape {values.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        column = f", column {name!r}" if name else ""
        raise NeymanError(f"{table.origin} has the weight {values[bad[0]]} in {table.row_name(bad[0])}{column}.")
    return replace(sample, weights=values, weight_column=name)
