"""Keeping only as much of a noisy vector as stands out from its noise."""

from collections.abc import Sequence

import numpy as np


def kept_shares(coordinates: np.ndarray, noise: np.ndarray, sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """A factor for each coordinate, from their variances. Neighbouring groups of these sizes share one.

    A group of k has James and Stein's (1961) factor 1 − k/χ², or 0 if χ² < k + 2√(2k) + 1, as chance gives 97 times
    in 100.
    """
    group = np.repeat(np.arange(len(sizes)), sizes)[: len(coordinates)]
    squares = np.bincount(group, coordinates**2 / (noise + 1e-12 * coordinates**2 + 1e-300))
    counts = np.bincount(group)
    sure = squares > counts + 2 * np.sqrt(2 * counts) + 1
    return np.where(sure, 1 - counts / np.maximum(squares, 1), 0)[group]
