"""Groups of adjacent rows that no column names. Series are (series, row), and a cut is a group's first row."""

import numpy as np

from neyman.stats.serial import scales_of

LEAST_GROUPS = 9  # fewer are taken for samples that were joined, or for categories
_LONGEST_PERIOD = 2000  # rows; it bounds the search
_MOST_KEPT_ACROSS = 0.25  # of the likeness of neighbours, across a true break; half would pass for a divisor
_BEYOND_CHANCE = 4.5  # in standard errors; by chance one of 2,000 periods passes with 2000·Φ(−4.5) = 0.007
_CLEAR_SPLIT = 3.4  # Ashman's D between the heaps of log jumps; the halves of one normal law have 2.6
_STILL_DEPENDENT = 3.5  # in standard errors, for the best of all series
_FLOOR_OF_JUMPS = 0.3  # of the median, added before the logarithm, so that the smallest jumps make no heap of their own


def adjacent_groups(series: np.ndarray) -> np.ndarray | None:
    """Groups of one size, or else groups that plain jumps part. None if the likeness of rows only fades."""
    jumps = _jumps(series)
    for cuts in (_by_period(jumps), _by_size(jumps)):
        if cuts is not None and len(cuts) + 1 >= LEAST_GROUPS and _means_are_independent(series, cuts):
            return cuts
    return None


def likeness_across(series: np.ndarray, cuts: np.ndarray) -> float:
    """How alike neighbours are across the cuts, from 0 for rows far apart to 1 for neighbours within a piece."""
    jumps = _jumps(series)
    within = (jumps.sum() - jumps[cuts - 1].sum()) / max(len(jumps) - len(cuts), 1)
    return float((1 - jumps[cuts - 1].mean()) / max(1 - within, 1e-9))


def _jumps(series: np.ndarray) -> np.ndarray:
    """The squared distance from each row to the next, over that of rows far apart."""
    steps = np.diff(series, axis=1)
    return np.einsum("ij,ij->j", steps, steps) / max(2 * series.var(axis=1, dtype=float).sum(), 1e-30)


def _by_period(jumps: np.ndarray) -> np.ndarray | None:
    """The shortest period at which the jumps are as large as between strangers."""
    mean, spread, rows = jumps.mean(), jumps.std() + 1e-12, len(jumps) + 1
    for period in range(2, min(rows // LEAST_GROUPS, _LONGEST_PERIOD) + 1):
        across = jumps[period - 1 :: period]
        within = (mean * len(jumps) - across.sum()) / (len(jumps) - len(across))
        error = across.std() / len(across) ** 0.5
        stands_out = (across.mean() - mean) * len(across) ** 0.5 > _BEYOND_CHANCE * spread
        if stands_out and 1 - across.mean() < _MOST_KEPT_ACROSS * (1 - within) + error:
            return np.arange(period, rows, period)
    return None


def _by_size(jumps: np.ndarray) -> np.ndarray | None:
    """Otsu's (1979) split of the logarithms, if they plainly fall into two heaps.

    With n values centred and sorted, and S the sum of the first k, the split takes the k of largest S²·n / k(n − k).
    Ashman's D is the distance of the heaps' means, over the root of their mean variance.
    """
    logs = np.log(jumps + _FLOOR_OF_JUMPS * np.median(jumps) + 1e-6)
    ordered = np.sort(logs - logs.mean())
    below = np.arange(1, len(ordered))
    explained = np.cumsum(ordered)[:-1] ** 2 * len(ordered) / (below * (len(ordered) - below))
    large = logs - logs.mean() > ordered[explained.argmax()]
    if np.count_nonzero(large) < LEAST_GROUPS - 1:
        return None
    apart = (logs[large].mean() - logs[~large].mean()) / np.sqrt((logs[large].var() + logs[~large].var()) / 2 + 1e-12)
    cuts = np.flatnonzero(large) + 1
    return cuts if apart > _CLEAR_SPLIT and jumps[cuts - 1].mean() > 1 - _MOST_KEPT_ACROSS else None


def _means_are_independent(series: np.ndarray, cuts: np.ndarray) -> bool:
    starts = np.r_[0, cuts]
    means = np.add.reduceat(series, starts, axis=1, dtype=float) / np.diff(np.r_[starts, series.shape[1]])
    return bool(scales_of(means).z.max() < _STILL_DEPENDENT)
