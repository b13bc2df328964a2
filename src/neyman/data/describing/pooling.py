"""The features of all samples, in the form in which they are compared."""

import numpy as np

from neyman.data.describing.scaled import spaced

_KEPT_APART = 0.98  # of a column's different values, for float32 to be fine enough
_FITS_FLOAT16 = 6e4  # which overflows past 65,504


def pooled(*parts: np.ndarray) -> np.ndarray:
    """A numeric column of all samples, rounded alike, so that its float type tells nothing of a row's class.

    That is to float32 wherever float32 is fine enough, and always to the type of a side that has no more.
    """
    sides = list(parts)
    coarsest = min(
        (side.dtype for side in sides if side.dtype.kind == "f"), key=lambda kind: kind.itemsize, default=None
    )
    with np.errstate(over="ignore", under="ignore"):
        if coarsest == np.float16:
            sides = [np.where(np.abs(side) < _FITS_FLOAT16, side.astype(np.float16), side) for side in sides]
        rounded = np.concatenate(sides, dtype=np.float32, casting="unsafe")
        if not np.isinf(rounded).any():
            some = [side[spaced(len(side))] for side in sides]
            fine = [len(np.unique(own.astype(np.float32))) >= _KEPT_APART * len(np.unique(own)) for own in some]
            if all(fine) or any(map(_came_as_float32, some)):
                return rounded + np.float32(0)  # which makes −0 into 0
    return np.concatenate(sides, dtype=float) + 0.0


def _came_as_float32(values: np.ndarray) -> bool:
    """Whatever its type now. Small whole numbers would pass by accident."""
    present = values[np.isfinite(values)].astype(float)
    exact = np.array_equal(present.astype(np.float32), present)
    return exact and len(np.unique(present)) > 10 and bool((present % 1).any() or np.abs(present).max() > 2**24)
