"""What the compiled steps share. Each works in place on arrays of records, which are all of a stream's state."""

from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import ArrayLike

_FAST_MATH = {"reassoc", "contract"}


def compiled[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """To machine code, on first use, and kept on disk. Sums may be reordered; NaN keeps its meaning."""
    try:
        return numba.njit(function, nogil=True, error_model="numpy", fastmath=_FAST_MATH, cache=True)
    except RuntimeError:  # no folder can be written to
        return numba.njit(function, nogil=True, error_model="numpy", fastmath=_FAST_MATH)


def inlined[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A part of a compiled step."""
    return numba.njit(function, forceinline=True, error_model="numpy", fastmath=_FAST_MATH)


def record_type(floats: str, integers: str = "", **vectors: int) -> np.dtype:
    fields = [(name, "<f8") for name in floats.split()] + [(name, "<i8") for name in integers.split()]
    return np.dtype([*fields, *((name, "<f8", (size,)) for name, size in vectors.items())])


def records(kind: np.dtype, shape: int | tuple[int, ...], **fields: ArrayLike) -> np.ndarray:
    """Zero, but for the given fields."""
    made = np.zeros(shape, kind)
    for name, values in fields.items():
        made[name] = values
    return made
