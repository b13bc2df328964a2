"""Noticing rows that occur twice: in a sample and a model's training, or within a sample."""

import numpy as np

_SKETCH_SIZE = 64
_COLUMNS_HASHED = 24


def sketch(numbers: np.ndarray) -> list[int]:
    """The smallest hashes of the rows. Empty where rows repeat so often that a match would prove nothing."""
    return _distinct_hashes(numbers)[:_SKETCH_SIZE].tolist()


def overlaps(sketched: list[int], numbers: np.ndarray) -> bool:
    """Whether over a tenth of the sketched sample is among these rows."""
    return bool(sketched) and bool(np.isin(sketched, _distinct_hashes(numbers)).mean() > 0.1)


def without_copies(numbers: np.ndarray, texts: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, with each row's copies gathered into one row. Copies would leak from fold to fold.

    Rows that repeat because the columns are discrete also match across the classes, and are left as they are.
    """
    if texts.size:
        numbers = np.c_[numbers, *(np.unique(column, return_inverse=True)[1] for column in texts.T)]
    hashes, gathered = _hashes(numbers), weights.copy()
    for side in (y, ~y):
        rows = np.flatnonzero(side)
        ordered = np.sort(hashes[rows])
        distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
        if 100 < distinct < 0.95 * len(rows) and np.isin(hashes[~side], ordered).mean() < 0.05 * (
            1 - distinct / len(rows)
        ):
            first, group = equal_rows(numbers[rows])
            gathered[rows] = 0
            gathered[rows[first]] = np.bincount(group, weights[rows])
    return gathered


def equal_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each group of equal ones, and each row's group."""
    whole = np.ascontiguousarray(x).view(f"V{x.shape[1] * x.itemsize}")[:, 0]
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


def _hashes(numbers: np.ndarray) -> np.ndarray:
    state = np.zeros(len(numbers), np.uint64)
    for column in numbers.T[:: 1 + numbers.shape[1] // _COLUMNS_HASHED]:
        state = (state ^ column.astype(float).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
        state *= np.uint64(0x9E3779B97F4A7C15)
    return (state >> np.uint64(16)).astype(np.int64)  # 48 bits, which JSON holds exactly


def _distinct_hashes(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(_hashes(numbers))
    distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    return distinct if len(distinct) >= max(0.97 * len(numbers), 30) else distinct[:0]
