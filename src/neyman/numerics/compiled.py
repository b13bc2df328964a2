"""Numba, with the settings that all compiled functions share."""

from collections.abc import Callable

import numba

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
