"""What a part of an expression stands for: a number, a text or a list of numbers in each row."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

INTEGER = re.compile(r"-?\d{1,38}")
INT64_END = 2**63
EXACT_END = 2**128  # holds the product of two 64-bit integers, and keeps Python's integers small and quick


class Unfit(Exception):
    """Values that an operation cannot take. The evaluation adds the expression and the table to the message."""

    def __init__(self, reason: str, row: int | None = None) -> None:
        super().__init__(reason)
        self.row = row


class Value(NamedTuple):
    """Numbers are float64, or else integers: bool, int64, or Python's own where those are too small."""

    data: np.ndarray
    counts: np.ndarray | None = None  # each row's length, if `data` holds lists end to end
    gaps: np.ndarray | None = None  # which integers are missing, since they have no NaN
    is_text: bool = False
    as_text: Callable[[], np.ndarray] | None = None  # a column as it was written, to compare with a text
    times: np.ndarray | None = None  # a column of times with their unit, which `data` lacks

    @classmethod
    def of(cls, column: np.ndarray, counts: np.ndarray | None = None) -> Value:
        kind = column.dtype.kind
        if kind in "mM":
            return cls(column.astype(np.int64), counts, np.isnat(column), times=column if kind == "M" else None)
        if kind in "iu":
            return cls(held_exactly(column, largest(column)), counts)
        return cls(column.astype(float, copy=False) if kind == "f" else column, counts, is_text=kind not in "fb")

    @property
    def is_integer(self) -> bool:
        return not self.is_text and self.data.dtype.kind != "f"

    @property
    def missing(self) -> np.ndarray:
        if self.data.dtype.kind == "f":
            return np.isnan(self.data)
        return np.zeros(len(self.data), bool) if self.gaps is None else self.gaps

    def without(self, gaps: np.ndarray) -> Value:
        """With these values missing too."""
        if not gaps.any():
            return self
        if self.is_integer:
            return self._replace(gaps=self.missing | gaps)
        return Value(np.where(gaps, np.nan, self.reals()), self.counts)

    def at(self, places: np.ndarray, counts: np.ndarray | None) -> Value:
        return Value(self.data[places], counts, None if self.gaps is None else self.gaps[places], self.is_text)

    def reals(self) -> np.ndarray:
        try:
            data = self.data.astype(float, copy=False)
        except ValueError as error:
            raise Unfit(f"it needs numbers, and has text ({str(error).partition(': ')[2]:.40})") from None
        return data if self.gaps is None else np.where(self.gaps, np.nan, data)

    def truths(self) -> np.ndarray:
        """A missing value is not true."""
        return self.data if self.data.dtype == bool and self.gaps is None else np.abs(self.reals()) > 0

    def truncated(self) -> Value:
        if self.is_integer:
            return self
        gaps = ~(np.abs(reals := self.reals()) < float(EXACT_END))
        whole = np.trunc(np.where(gaps, 0, reals))
        data = whole.astype(np.int64) if largest(whole) < INT64_END else np.array(list(map(int, whole)), object)
        return Value(data, self.counts).without(gaps)

    def fractions(self) -> np.ndarray:
        """The values that no integer stands for."""
        if self.is_integer:
            return np.zeros(0)
        reals = self.reals()
        return reals[(np.trunc(reals) != reals) & ~np.isnan(reals) | (np.abs(reals) >= float(EXACT_END))]

    def stored(self) -> np.ndarray:
        """As a Table holds it: integers stay so, unless one is missing or needs more than 64 bits."""
        if self.is_integer and not self.missing.any():
            low, high = int(self.data.min(initial=0)), int(self.data.max(initial=0))
            for kind in (np.int64, np.uint64):
                if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                    return self.data.astype(kind)
        return self.reals().copy()


def largest(data: np.ndarray) -> int:
    return max(-int(data.min(initial=0)), int(data.max(initial=0)))


def held_exactly(data: np.ndarray, bound: int) -> np.ndarray:
    """Integers in the quickest type that has room for results up to `bound`."""
    if bound < INT64_END:
        return data.astype(np.int64, copy=False)
    return (data.astype(np.int64) if data.dtype == bool else data).astype(object, copy=False)


def aligned(*values: Value) -> list[Value]:
    """Element for element: beside a list, a row's one value is repeated."""
    lengths = [value.counts for value in values if value.counts is not None]
    if not lengths:
        return list(values)
    for other in lengths[1:]:
        if (odd := np.flatnonzero(other != lengths[0])).size:
            row = int(odd[0])
            raise Unfit(f"it pairs lists of different lengths, {lengths[0][row]} and {other[row]},", row)
    return [value.at(rows_of(lengths[0]), lengths[0]) if value.counts is None else value for value in values]


def rows_of(counts: np.ndarray) -> np.ndarray:
    """The row that each element is in."""
    return np.repeat(np.arange(len(counts)), counts)
