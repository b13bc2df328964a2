"""Columns on one bounded scale, and in an order of their own, so that no finding depends on units or on layout."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

_ROWS_FOR_SCALE = 2048
_TAILS = (0.03, 0.5, 0.97)  # quantiles; clipping there keeps a few wild rows from deciding anything


def codes_of(column: np.ndarray) -> np.ndarray:
    """Text as numbers in its alphabetical order, with NaN where it is missing. Numbers are left as they are."""
    if column.dtype != object:
        return column
    texts = column.tolist()
    place = {text: float(k) if text else np.nan for k, text in enumerate(sorted(set(texts)))}
    return np.fromiter(map(place.__getitem__, texts), float, len(texts))


@lru_cache(maxsize=16)
def spaced(rows: int, most: int = _ROWS_FOR_SCALE) -> np.ndarray:
    """A fixed random choice of rows, in their order. A stride could fall in step with the table's own period."""
    chosen = np.arange(rows) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    chosen.flags.writeable = False
    return chosen


def level_and_size(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(2, row): the value, clipped to the bulk of `rows`, and its distance from the median, where a gap counts most."""
    some = np.sort(column[rows].astype(float))
    some = some[~np.isnan(some)]
    low, middle, high = some[np.rint(np.multiply(_TAILS, len(some) - 1)).astype(int)] if len(some) else (0, 0, 0)
    if low == high and len(some):
        low, high = some[0], some[-1]
    both = np.empty((2, len(column)), np.float32)
    kind = column.dtype.type if column.dtype.kind == "f" else float
    both[0] = (np.clip(column, kind(low), kind(high)) / 2 - kind(middle / 2)) / kind(high / 2 - low / 2 or 1)
    np.abs(both[0], out=both[1])
    if (gaps := np.isnan(both[0])).any():
        both[0, gaps], both[1, gaps] = 0, 1
    return both


def own_order(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """An order of the columns that rests on their rises and falls alone, and so on no name, position or unit."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(spaced(rows))
    marks = rng.random((3, max(len(chosen) - 1, 0)))

    def key(column: np.ndarray) -> float:
        some = codes_of(column[chosen])
        return marks[0] @ (some[1:] > some[:-1]) + marks[1] @ (some[1:] < some[:-1]) + marks[2] @ np.isnan(some[1:])

    return np.argsort([key(column) for column in columns], kind="stable")


def is_coded(part: np.ndarray) -> bool:
    """Text, or whole numbers."""
    return part.dtype.kind != "f" or not (np.abs(np.modf(part[spaced(len(part))])[0]) > 0).any()


def varies(column: np.ndarray) -> bool:
    """A missing value counts as a value."""

    def differs(part: np.ndarray) -> bool:
        return bool(((part != column[0]) & ((part == part) | (column[0] == column[0]))).any())

    return len(column) > 0 and (differs(column[:64]) or differs(column))
