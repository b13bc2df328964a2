"""A score replaced by its normal quantile among rows with the same protected value."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.model.activations import relu
from neyman.stats.closure import weighted_quantiles

_LEVELS = np.linspace(-2.5, 2.5, 21)  # normal quantiles; past them a bin has too few rows, and the map goes on straight
_MOST_BINS, _ROWS_IN_A_BIN = 80, 60  # a bin's median is then known to 0.16 standard deviations at worst
_FEW_VALUES = 12  # each gets a bin of its own


@dataclass(frozen=True)
class QuantileMap:
    centres: np.ndarray  # of the protected feature's bins
    quantiles: np.ndarray  # (bin, level), of the score

    def __call__(self, score: AnyArray, protected: AnyArray) -> AnyArray:
        """Both are (row, 1). The quantiles are interpolated between bins, and the levels between quantiles."""
        xp, start = score.__array_namespace__(), self.quantiles[:1].astype(np.float32)
        if len(self.centres) > 1:
            ramps = xp.clip((protected - self.centres[:-1]) / np.diff(self.centres), 0.0, 1.0)
            quantiles = ramps @ np.diff(self.quantiles, axis=0).astype(np.float32) + start
        else:
            quantiles = 0 * score + start
        low, high = (xp.take(quantiles, np.arange(k, k + len(_LEVELS) - 1), axis=1) for k in (0, 1))
        inside = xp.clip((score - low) / xp.maximum(high - low, 1e-6), 0.0, 1.0) @ np.diff(_LEVELS)[:, None].astype(
            np.float32
        )
        first, last = xp.take(quantiles, [0], axis=1), xp.take(quantiles, [len(_LEVELS) - 1], axis=1)
        beyond = (relu(score - last) - relu(first - score)) / xp.maximum(last - first, 1e-3) * float(np.ptp(_LEVELS))
        return inside + xp.clip(beyond, -3.0, 3.0) + float(_LEVELS[0])


def fit_quantile_map(
    scores: np.ndarray, protected: np.ndarray, weights: np.ndarray, emphasis: np.ndarray
) -> QuantileMap:
    """The bins share out `emphasis` equally, so that they are narrow where the other class lives."""
    count = int(np.clip(len(scores) ** 0.5 / 3, 1, _MOST_BINS))  # bins and their rows grow together
    distinct = np.unique(protected)
    if len(distinct) <= max(count, _FEW_VALUES):
        bins = np.searchsorted(distinct, protected)
    else:
        order = np.argsort(protected)
        edges = np.searchsorted(np.cumsum(emphasis[order]) / emphasis.sum(), np.arange(1, count) / count)
        edges = np.unique(edges // _ROWS_IN_A_BIN)
        edges = edges[(edges > 0) & (edges < len(order) // _ROWS_IN_A_BIN)] * _ROWS_IN_A_BIN
        bins = np.searchsorted(np.unique(protected[order[edges]]), protected, side="right")
    members = [bins == k for k in np.unique(bins)]
    centres = np.array([np.median(protected[rows]) for rows in members], np.float32)
    return QuantileMap(
        centres, np.array([weighted_quantiles(scores[rows], weights[rows], special.ndtr(_LEVELS)) for rows in members])
    )
