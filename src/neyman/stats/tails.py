"""Upper confidence bounds on the chance that a score exceeds each of its held-out values."""

import math

import numpy as np


def rows_needed(alpha: float, confidence: float) -> int:
    """The fewest held-out scores whose largest is exceeded with chance at most α, at the confidence.

    That is the least n with (1 − α)ⁿ ≤ 1 − confidence (Tong, Feng and Li, 2018).
    """
    return math.ceil(math.log1p(-confidence) / math.log1p(-alpha))


def weight_above(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct scores in rising order, and the weight strictly above each."""
    distinct, level = np.unique(scores, return_inverse=True)
    return distinct, np.r_[np.cumsum(np.bincount(level, weights)[::-1])[::-1][1:], 0]


def falling(values: np.ndarray) -> np.ndarray:
    """The least non-increasing sequence that is nowhere below the values."""
    return np.maximum.accumulate(values[::-1])[::-1]


def tail_bounds(
    scores: np.ndarray, weights: np.ndarray, risk: float, masses: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct scores, and for each a bound on the chance of exceeding it that fails with chance `risk`.

    With k of n equal weights above the score, this is the exact bound of Clopper and Pearson (1934): the 1 − risk
    quantile of Beta(k + 1, n − k). Otherwise one more row of the largest weight is put in the tail, as Fay and Feuer
    (1997) do for a sum of Poisson counts. With the sums a = Σw and A = Σw² over that tail, and b and B over the rest,
    the law is Beta(sa, sb) with s = ab(a + b) / (b²A + a²B). That matches the mean a/(a + b), and its variance
    (b²A + a²B)/(a + b)⁴ to first order.

    Where rows are not independent, `masses` has the weight of each row's unit, which is taken to exceed a score whole
    or not at all.
    """
    from scipy.special import betaincinv  # applying a saved test does not need SciPy

    masses = np.abs(weights) if masses is None else masses
    weights, squares = weights / masses.max(), np.abs(weights) / masses.max() * (masses / masses.max())
    distinct, above = weight_above(scores, weights)
    squares_above = weight_above(scores, squares)[1]
    tail, tail_variance = np.maximum(above, 0) + 1, squares_above + 1
    rest = np.maximum(weights.sum() - above, 1e-9)
    rest_variance = np.maximum(squares.sum() - squares_above, 1e-18)
    size = tail * rest * (tail + rest) / (rest**2 * tail_variance + tail**2 * rest_variance)
    return distinct, falling(np.nan_to_num(betaincinv(tail * size, rest * size, 1 - risk), nan=1.0))
