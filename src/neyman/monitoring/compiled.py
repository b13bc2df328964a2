"""What the compiled steps share. Each works in place on arrays of records, which are all of a stream's state."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """To machine code, on first use, and kept on disk. Sums may be reordered; NaN keeps its meaning."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no folder can be written to
        return cast(Function, numba.njit(function, **options))


def inlined(function: Function) -> Function:
    """A part of a compiled step."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", fastmath={"reassoc", "contract"}))


def record_type(floats: str, integers: str = "", **vectors: int) -> np.dtype:
    fields: list[Any] = [(name, "<f8") for name in floats.split()] + [(name, "<i8") for name in integers.split()]
    return np.dtype(fields + [(name, "<f8", (size,)) for name, size in vectors.items()])


def records(kind: np.dtype, shape: int | tuple[int, ...], **fields: Any) -> np.ndarray:
    """Zero, but for the given fields."""
    made = np.zeros(shape, kind)
    for name, values in fields.items():
        made[name] = values
    return made
