"""Comparing two weighted samples of one column, in equally full bins."""

import numpy as np

from neyman.data.sample import effective_size


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    below = np.maximum.accumulate(np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(levels, below, values[order])


def binned(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Each value's bin, from 0 to at most count − 1. Text, few values and missing ones get bins of their own."""
    present = np.ones(len(values), bool) if values.dtype == object else ~np.isnan(values)
    distinct, bins = np.unique(values, return_inverse=True)
    if len(distinct) <= count or values.dtype == object:
        return bins % count
    finite = count - (not present.all())
    edges = weighted_quantiles(values[present], np.abs(weights[present]) + 1e-300, np.arange(1, finite) / finite)
    return np.where(present, np.searchsorted(np.unique(edges), values), finite)


def shares_by_bin(bins: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's share of the weight, and the variance of its content."""
    shares = weights / weights.sum()
    return np.bincount(bins, shares, count), np.bincount(bins, shares**2, count)


def mismatch(values0: np.ndarray, weights0: np.ndarray, values1: np.ndarray, weights1: np.ndarray) -> dict[str, float]:
    """χ² for each degree of freedom, its p-value, and the share of the weight that lies in the wrong bins."""
    from scipy.special import chdtrc

    count = int(np.clip(min(effective_size(weights0), effective_size(weights1)) / 25, 2, 20))
    weights = np.r_[weights0 / weights0.sum(), weights1 / weights1.sum()]
    bins = np.split(binned(np.r_[values0, values1], weights, count), [len(values0)])
    (first, variance0), (second, variance1) = (shares_by_bin(*side, count) for side in zip(bins, (weights0, weights1)))
    filled = variance0 + variance1 > 0
    chi2, freedom = (
        np.sum((first - second)[filled] ** 2 / (variance0 + variance1)[filled]),
        max(int(filled.sum()) - 1, 1),
    )
    return {
        "chi2": float(chi2 / freedom),
        "pvalue": float(chdtrc(freedom, chi2)),
        "distance": float(np.abs(first - second).sum() / 2),
    }
