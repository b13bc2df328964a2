"""The expected significance of a count."""

import numpy as np

from neyman.stats.units import ROWS, Units

FEW_ROWS = 10  # effective rows of background past a cut, whose rate is then uncertain by a third
_EXACT = 1e-9  # of the background: a variance this small changes Z by as little, and keeps the formula finite


def asimov_significance(
    signal: np.ndarray | float, background: np.ndarray | float, variance: np.ndarray | float = 0.0
) -> np.ndarray:
    """The median Z for s events over a positive background b, whose estimate has the variance v.

    Z² = 2(s + b) log[(s + b)(b + v) / (b² + (s + b)v)] − 2(b²/v) log[1 + vs / b(b + v)], after Cowan (2012),
    "Discovery sensitivity for a counting experiment with background uncertainty". As v → 0 it becomes
    2(s + b) log(1 + s/b) − 2s. It is computed in x = s/b and t = v/b. A negative signal gives 0.
    """
    x = np.maximum(signal, 0) / background
    t = np.maximum(variance / background, _EXACT / (1 + x))
    half = (1 + x) * np.log1p(x / (1 + t + x * t)) - np.log1p(x * t / (1 + t)) / t
    return np.sqrt(np.maximum(2 * background * half, 0))


def yields_by_cut(scores: np.ndarray, yields: np.ndarray, is_signal: np.ndarray, units: Units = ROWS) -> np.ndarray:
    """Rows of: the cuts that leave enough background; and above each, the signal, the background and its variance.

    A cut lies halfway between two scores, clear of any tie. The rows of a unit are taken to pass together.
    """
    distinct, level = np.unique(scores.astype(float), return_inverse=True)
    sizes = np.abs(yields) * ~is_signal
    parts = yields * is_signal, yields * ~is_signal, sizes * units.masses(sizes)
    signal, background, variance = (np.cumsum(np.bincount(level, own)[::-1])[::-1] for own in parts)
    cuts = np.r_[distinct[:1] - 1, (distinct[:-1] + distinct[1:]) / 2]
    return np.array([cuts, signal, background, variance])[
        :, (background > np.sqrt(FEW_ROWS * variance)) & (variance > 0)
    ]


def asimov_slopes(signal: float, background: float) -> tuple[float, float]:
    """For v = 0: ∂Z/∂s = log(1 + s/b)/Z and ∂Z/∂b = (log(1 + s/b) − s/b)/Z. As s → 0 they become 1/√b and 0."""
    x, z = signal / background, float(asimov_significance(signal, background))
    return (float(np.log1p(x)) / z, float(np.log1p(x) - x) / z) if z else (background**-0.5, 0.0)
