"""Weights that are counts: a table with one row for each cell, in place of one for each observation."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from neyman.data.describing.scaled import codes_of, spaced
from neyman.data.sample import Sample
from neyman.errors import NeymanError
from neyman.numerics.hashing import row_hashes

_MOST_SPREAD = 100_000  # rows; a sample of this size gives any share to ½/√n = 0.002
_LEAST_SPREAD_A_CELL = 20  # rows on average, so that rounding changes no large cell much
_MOST_CELLS = 100_000
_MEASURED, _MANY_VALUES = 0.9, 50  # a column with this share of distinct values, and so many, is no axis of a table
_FEW_VALUES = 12  # up to this, a column's values are its levels, however they are spaced
_FILLED = 0.25  # of the grid, with no cell twice, which a sample of observations could not do by chance


def is_table_of_cells(columns: Sequence[np.ndarray], own: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the rows of the mask `own` are each a different cell of discrete columns, under unequal weights."""
    count = len(weights)
    if count > _MOST_CELLS or weights.min() < 0 or not np.ptp(weights):
        return False
    some = np.flatnonzero(own)[spaced(count, 500)]
    if len(columns) > 1 and any(
        len(set(column[some].tolist())) > max(_MEASURED * len(some), _MANY_VALUES) for column in columns
    ):
        return False
    hashes = row_hashes(columns, len(own))
    if len(np.unique(hashes[own])) < count:
        return False
    others = hashes[~own]
    if len(np.unique(others)) < len(others) / 2 and np.isin(others, hashes[own]).mean() > 0.5:
        return True  # the other sample's observations crowd into these very cells
    return count >= _FILLED * prod(_grid_size(column[own]) for column in columns) and _are_whole(weights)


def spread_counts(sample: Sample, role: str, declared: bool) -> tuple[Sample, np.ndarray]:
    """One row for each observation, and the first of those for each row as given."""
    counts = sample.weights
    if not (_are_whole(counts) or (declared and counts.min() >= 0 and counts.sum() > 2 * len(counts))):
        raise NeymanError(
            f"{role} {'has counts' if declared else 'is a table with one row for each cell'}, but its weights are not "
            "whole numbers of observations. Give each cell's count as its weight, with counts=True (--counts); or, "
            "if each row is one observation, give counts=False (--no-counts)."
        )
    scale = min(1, max(_MOST_SPREAD, _LEAST_SPREAD_A_CELL * len(counts)) / counts.sum())
    repeats = np.maximum(np.rint(counts * scale), 1).astype(int)
    rows = np.repeat(np.arange(len(counts)), repeats)
    return replace(sample.take(rows), weights=(counts / repeats)[rows]), np.cumsum(repeats) - repeats


def _are_whole(weights: np.ndarray) -> bool:
    return bool(weights.min() >= 0 and not (weights % 1).any())


def _grid_size(column: np.ndarray) -> float:
    """The values that a column could take: its categories, or the steps of its grid from end to end."""
    values = np.unique(codes_of(column).astype(float))
    gaps = np.diff(values[~np.isnan(values)])
    return len(values) if len(values) <= _FEW_VALUES or not len(gaps) else 1 + float(gaps.sum() / gaps.min())
