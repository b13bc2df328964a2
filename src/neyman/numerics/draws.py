"""Endless batches of rows."""

from collections.abc import Iterator

import numpy as np


def endless_draws(rows: np.ndarray, chances: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """By systematic resampling: of equal chances, every row comes once before any twice."""
    ends, queue = np.cumsum(chances), rows[:0]
    marks = np.linspace(0, ends[-1], len(rows), endpoint=False)
    while True:
        if (lacking := size - len(queue)) > 0:
            shifts = rng.random((-(-lacking // len(rows)), 1)) * ends[-1] / len(rows)
            queue = np.r_[queue, rng.permuted(rows[np.searchsorted(ends[:-1], marks + shifts)], axis=1).ravel()]
        yield queue[:size]
        queue = queue[size:]
