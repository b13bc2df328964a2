"""How much a cut on a score changes the distribution of a protected column."""

import numpy as np
from scipy import special

from neyman.stats.closure import binned, weighted_quantiles
from neyman.stats.units import ROWS, Units

_BINS = 20  # a judgement: more would see finer sculpting, and raise the floor in proportion


def cut_at_efficiency(scores1: np.ndarray, weights1: np.ndarray, efficiency: float = 0.5) -> float:
    return float(weighted_quantiles(scores1, weights1, np.array([1 - efficiency]))[0])


def sculpting(values: np.ndarray, weights: np.ndarray, passed: np.ndarray, units: Units = ROWS) -> tuple[float, float]:
    """The Jensen-Shannon divergence, in bits, between the values before and after a cut, in 20 equally full bins.

    Also its floor: what a random cut that passes as many rows would show. For near laws the divergence is
    Σ(p − q)²/8p nats, whose mean is (bins − 1)(1/m − 1/n)/8 when m of n rows pass, both as effective sizes.
    """
    bins = binned(values, weights, _BINS)
    before, after = (np.maximum(np.bincount(bins, own, bins.max() + 1), 0) for own in (weights, weights * passed))
    if not after.sum() > 0:
        return 1.0, 1.0
    before, after = before / before.sum(), after / after.sum()
    middle = (before + after) / 2
    divergence = (special.rel_entr(before, middle) + special.rel_entr(after, middle)).sum() / 2
    noise = (
        np.square(weights[passed]).sum() / weights[passed].sum() ** 2 - np.square(weights).sum() / weights.sum() ** 2
    )
    if not units.independent:
        moved = weights * (passed - np.average(passed, weights=weights))
        noise *= np.mean(
            [units.design_effect(moved * ((bins == k) - share)) for k, share in enumerate(before) if share]
        )
    return float(divergence / np.log(2)), float(max(noise, 0) * (np.count_nonzero(before) - 1) / 8 / np.log(2))
