"""One type for the parts of a column, in which no value changes."""

from collections.abc import Sequence

import numpy as np

from neyman.data.spellings import spelled

EXACT_IN_FLOATS = 2**53


def fits_floats(integers: np.ndarray) -> bool:
    return not len(integers) or max(-int(integers.min()), int(integers.max())) <= EXACT_IN_FLOATS


def common_type(parts: Sequence[np.ndarray]) -> np.dtype:
    """Text, where numbers, times and text are mixed, or where no type of number holds them all."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(families := {"n" if part.dtype.kind in "fiub" else part.dtype.kind for part in parts}) > 1:
        return np.dtype(object)
    kind = np.result_type(*{part.dtype for part in parts})
    if families == {"n"} and kind.kind == "f" and not all(fits_floats(own) for own in parts if own.dtype.kind in "iu"):
        return np.dtype(np.uint64 if all(own.dtype.kind != "f" and own.min() >= 0 for own in parts) else object)
    return kind


def as_type(column: np.ndarray, kind: np.dtype) -> np.ndarray:
    if not len(column):
        return np.empty(0, kind)
    return as_text(column) if kind.kind == "O" else column.astype(kind, copy=False)


def as_text(column: np.ndarray) -> np.ndarray:
    return column if column.dtype == object else np.array([spelled(value) for value in column.tolist()], object)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    kind = common_type(parts)
    return np.concatenate([as_type(part, kind) for part in parts])
