"""For each column, the member of the family asinh((x − origin) / unit) that makes it most nearly normal.

The family holds the logarithm (a small unit at the origin 0), milder cures for skew, and a cure for heavy
tails (the origin at the median). Unlike Box-Cox it is defined for every x that may be scored later.
"""

import numpy as np

# The gain in log-likelihood for each row that a warp must bring. A plain logarithm is often exactly right.
_PRICE_OF_LOG, _PRICE_OF_SKEW, _PRICE_OF_TAILS = 0.03, 0.06, 0.10
# The units to try, from a mild warp to a strong one. With the prices, they were chosen by
# `python -m benchmarks.accuracy --suites reference development`.
_UNITS_OF_TAILS, _UNITS_OF_SKEW = (1, 0.3, 0.03), (1, 0.3)
_BELOW_ALL = 30  # a unit so far below the least value makes asinh a logarithm, to 0.0003
_QUARTILES_APART = 1.35  # standard deviations, for a normal law


def choose_warp(quantiles: np.ndarray, by_class: np.ndarray) -> tuple[float, float] | None:
    """The origin and unit, or None where the column is best left straight.

    `quantiles` are inner quantiles of all rows, and each row of `by_class` holds those of one class.
    """
    low, median, high = quantiles[[0, len(quantiles) // 2, -1]]
    spread = (quantiles[-len(quantiles) // 4] - quantiles[len(quantiles) // 4]) / _QUARTILES_APART
    candidates = [(median, spread * factor, _PRICE_OF_TAILS) for factor in _UNITS_OF_TAILS]
    candidates += [(end, abs(median - end) * unit, _PRICE_OF_SKEW) for end in (low, high) for unit in _UNITS_OF_SKEW]
    if low > 0:
        candidates += [(0.0, low / _BELOW_ALL, _PRICE_OF_LOG), (0.0, median / 3, _PRICE_OF_SKEW)]
    origin, unit, price = np.array([c for c in candidates if c[1] > 1e-30 * (high - low)]).T
    with np.errstate(over="ignore"):  # one class may lie unimaginably far from the other
        scaled = np.clip((by_class - origin[:, None, None]) / unit[:, None, None], -1e100, 1e100)
    narrowing = np.log((scaled.std(axis=2) + 1e-12) / (np.arcsinh(scaled).std(axis=2) + 1e-12))
    gain = (narrowing - np.log(np.hypot(1, scaled)).mean(axis=2)).mean(axis=1) - price
    return (origin[gain.argmax()], unit[gain.argmax()]) if gain.max() > 0 else None
