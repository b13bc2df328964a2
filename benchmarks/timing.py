"""Helpers that the benchmarks share."""

import os
import sys
import time
from pathlib import Path


def timed(work):
    """The result and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def fastest(*works, repeats=5):
    """Each work's least time, taking turns so that all meet the same machine."""
    return [min(times) for times in zip(*([timed(work)[1] for work in works] for _ in range(repeats)))]


def public_data():
    if not os.environ.get("NEYMAN_DATA"):
        sys.exit("Skipped: NEYMAN_DATA does not name the folder of public data.")
    return Path(os.environ["NEYMAN_DATA"])
