"""Giving freed memory back, between the stages of a large job."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc keeps each thread's freed arrays for that thread, which adds half to the peak of a large fit."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
