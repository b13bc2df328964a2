"""For each column, the member of the family asinh((x − origin) / unit) that makes it most nearly normal.

The family holds the logarithm (a small unit at the origin 0), milder cures for skew, and a cure for heavy
tails (the origin at the median). Unlike Box-Cox it is defined for every x that may be scored later.
"""

import numpy as np

# The gain in log-likelihood for each row that a warp must bring. A plain logarithm is often exactly right.
_PRICE_OF_LOG, _PRICE_OF_SKEW, _PRICE_OF_TAILS = 0.03, 0.06, 0.10


def choose_warp(quantiles: np.ndarray) -> tuple[float, float] | None:
    """The origin and unit for a column with these inner quantiles, or None where it is best left straight."""
    low, median, high = quantiles[[0, len(quantiles) // 2, -1]]
    spread = float(np.subtract(*np.quantile(quantiles, [0.75, 0.25]))) / 1.35
    candidates = [(median, spread * factor, _PRICE_OF_TAILS) for factor in (1, 0.3, 0.03)]
    candidates += [(end, abs(median - end) * factor, _PRICE_OF_SKEW) for end in (low, high) for factor in (1, 0.3)]
    if low > 0:
        candidates += [(0.0, low / 30, _PRICE_OF_LOG), (0.0, median / 3, _PRICE_OF_SKEW)]
    best, best_gain = None, 0.0
    for origin, unit, price in candidates:
        if unit > 1e-30 * (high - low):
            scaled = (quantiles - origin) / unit
            gain = np.log(scaled.std() / np.arcsinh(scaled).std()) - np.log(np.hypot(1, scaled)).mean() - price
            if gain > best_gain:
                best, best_gain = (origin, unit), gain
    return best
