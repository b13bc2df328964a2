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
    return [min(times) for times in zip(*([_settled(work) for work in works] for _ in range(repeats)))]


def _settled(work):
    """Waits until the last library's threads stop spinning, and warms the caches of quick work."""
    time.sleep(0.2)
    seconds = timed(work)[1]
    return min(timed(work)[1] for _ in range(5)) if seconds < 0.05 else seconds


def public_data():
    if not os.environ.get("NEYMAN_DATA"):
        sys.exit("Skipped: NEYMAN_DATA does not name the folder of public data.")
    return Path(os.environ["NEYMAN_DATA"])
