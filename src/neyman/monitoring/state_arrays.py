"""The arrays of records that the compiled steps work on in place, and that are all of a stream's state."""

import numpy as np
from numpy.typing import ArrayLike


def record_type(floats: str, integers: str = "", **vectors: int) -> np.dtype:
    fields = [(name, "<f8") for name in floats.split()] + [(name, "<i8") for name in integers.split()]
    return np.dtype([*fields, *((name, "<f8", (size,)) for name, size in vectors.items())])


def records(kind: np.dtype, shape: int | tuple[int, ...], **fields: ArrayLike) -> np.ndarray:
    """Zero, but for the given fields."""
    made = np.zeros(shape, kind)
    for name, values in fields.items():
        made[name] = values
    return made
