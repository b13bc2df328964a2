"""Hashes of rows. Saved models hold some, so these functions must never change."""

import zlib
from collections.abc import Iterable

import numpy as np

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def row_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """Equal numbers hash alike whatever their type, as far as float64 holds them."""
    state = np.zeros(rows, np.uint64)
    for column in columns:
        state = (state ^ _bits(column)) * _MIXER
        state ^= state >> np.uint64(32)
        state *= _MIXER
    return state


def _bits(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        texts = column.tolist()
        codes = {text: zlib.crc32(text.encode(errors="replace")) for text in set(texts)}
        return np.fromiter(map(codes.__getitem__, texts), np.uint64, len(texts))
    numbers = column.astype(float)
    numbers[np.isnan(numbers)] = np.nan  # which has many spellings
    return numbers.view(np.uint64)
