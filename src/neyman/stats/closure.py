"""Comparing two weighted samples of one column, in equally full bins."""

from collections import Counter

import numpy as np

from neyman.stats.units import ROWS, Units
from neyman.stats.weights import effective_size

# Judgements: more bins see finer faults, but dilute a broad one and leave the bins' sums less normal.
_MOST_BINS, _ROWS_IN_A_BIN = 20, 25  # of numbers; the rows are the smaller sample's
_LEAST_IN_A_BIN = 5  # of texts: the usual rule for Pearson's χ²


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


def binned_variance(bins: np.ndarray, terms: np.ndarray, count: int, units: Units) -> np.ndarray:
    """Of the sum of the terms in each bin: Σt² for independent rows, and otherwise `units.variance` of the bin's terms.

    Dependent rows move neighbouring bins together, which a χ² would take for evidence. So no bin's design effect is
    taken to be below that of the slope across them: the first-order correction of Rao and Scott (1981), at its most
    cautious.
    """
    plain = np.bincount(bins, terms**2, count)
    if units.independent:
        return plain
    slope = units.design_effect(terms * (bins - np.average(bins, weights=np.abs(terms) + 1e-300)))
    if count > _MOST_BINS:
        return plain * max(slope, units.squares_by_cell(terms, bins) / plain.sum())
    sides = terms > 0, terms < 0
    found = []
    for k in range(count):
        inside = (bins == k).astype(float)
        for side in sides:
            inside[side] -= inside[side] @ terms[side] / terms[side].sum() if side.any() else 0
        found.append(units.variance(terms * inside))
    return np.maximum(found, plain * slope)


def mismatch(
    values0: np.ndarray, weights0: np.ndarray, values1: np.ndarray, weights1: np.ndarray, units: Units = ROWS
) -> dict[str, float]:
    """χ² for each degree of freedom, its p-value, and the share of the weight that lies in the wrong bins.

    With t each row's share of its sample's weight, negative in the first sample, a bin has the gap d = Σt and the
    variance V = Σt². Then χ² = Σd²/V on one degree fewer than there are bins, the distance is ½Σ|d|, and
    the size 1/ΣV is that of one sample, of independent rows, that would show as much.
    """
    from scipy.special import chdtrc

    values, terms = np.r_[values0, values1], np.r_[-weights0 / weights0.sum(), weights1 / weights1.sum()]
    smaller = min(effective_size(weights0), effective_size(weights1))
    bins = (
        _by_value(values)
        if values.dtype == object
        else binned(values, terms, int(np.clip(smaller / _ROWS_IN_A_BIN, 2, _MOST_BINS)))
    )
    count = int(bins.max()) + 1
    gaps, variance = np.bincount(bins, terms, count), binned_variance(bins, terms, count, units)
    filled, size = variance > 0, 1 / max(variance.sum(), 1e-300)
    # No bin is known to better than one row, however light its own rows are.
    chi2 = np.sum(gaps[filled] ** 2 / np.maximum(variance[filled], 1 / size / smaller))
    freedom = max(int(filled.sum()) - 1, 1)
    return {
        "chi2": float(chi2 / freedom),
        "pvalue": float(chdtrc(freedom, chi2)),
        "distance": float(np.abs(gaps).sum() / 2),
        "size": float(size),
    }


def _by_value(texts: np.ndarray) -> np.ndarray:
    """A bin for each text, whatever its letter case, and one for all the rare ones."""
    folded = [text.lower() for text in texts.tolist()]
    counts = Counter(folded)
    place = {text: k + 1 for k, text in enumerate(sorted(text for text in counts if counts[text] >= _LEAST_IN_A_BIN))}
    return np.array([place.get(text, 0) for text in folded])
