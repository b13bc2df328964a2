"""Noticing that a sample holds rows that trained a model, without keeping those rows."""

import numpy as np

_SKETCH_SIZE = 64
_COLUMNS_HASHED = 24


def sketch(numbers: np.ndarray) -> list[int]:
    """The smallest hashes of the rows. Empty where rows repeat so often that a match would prove nothing."""
    return _distinct_hashes(numbers)[:_SKETCH_SIZE].tolist()


def overlaps(sketched: list[int], numbers: np.ndarray) -> bool:
    """Whether over a tenth of the sketched sample is among these rows."""
    return bool(sketched) and bool(np.isin(sketched, _distinct_hashes(numbers)).mean() > 0.1)


def _distinct_hashes(numbers: np.ndarray) -> np.ndarray:
    state = np.zeros(len(numbers), np.uint64)
    for column in numbers.T[:: 1 + numbers.shape[1] // _COLUMNS_HASHED]:
        state = (state ^ column.astype(float).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
        state *= np.uint64(0x9E3779B97F4A7C15)
    ordered = np.sort((state >> np.uint64(16)).astype(np.int64))  # 48 bits, which JSON holds exactly
    distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    return distinct if len(distinct) >= max(0.97 * len(numbers), 30) else distinct[:0]
