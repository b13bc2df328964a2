"""A score's law as a mixture over kinds of rows, whose shares change with the protected columns m.

P(s > t | m) = Σ P(kind | m) P(s > t | kind). All rows fix both factors, where else the tail's own few rows would have
to show its whole change. The kinds are the values of flags and counts, which cannot be freed.
"""

import numpy as np
from scipy import special

from neyman.fitting.decorrelation.quantiles import (
    LEAST_ABOVE,
    Everywhere,
    QuantileMap,
    Reshaped,
    fit_change,
    log_odds_of,
    totals,
)
from neyman.fitting.decorrelation.scales import NormalScores
from neyman.fitting.decorrelation.smoother import Smoother

_THRESHOLDS = np.arange(-2.4, 5.3, 0.4, dtype=np.float32)  # in normal deviates; the tail may lie far out at one m
_RANK = 1e-4  # of the largest singular value; the basis has functions that nearly repeat others


def fit_mixing_map(values: np.ndarray, kinds: np.ndarray, weights: np.ndarray, smoother: Smoother) -> QuantileMap:
    normal = NormalScores.of(values, weights)
    scores = normal(values)[:, 0]
    by_cell, counts = smoother.by_cell(), totals(smoother.cells, kinds, weights)
    tried, shares = counts.sum(axis=1, keepdims=True), []
    for passed in counts.T[..., None]:
        start = np.eye(by_cell.design.shape[1], 1) * log_odds_of(passed.sum(), tried.sum())
        shares.append(special.expit(by_cell.means @ (start[:, 0] + fit_change(by_cell, start, tried, passed))))
    above = np.transpose(shares) @ np.c_[np.ones(len(shares)), _survivals(scores, kinds, weights)]
    root = np.sqrt(np.maximum(tried, 1))
    log_odds = np.linalg.lstsq(by_cell.means * root, log_odds_of(above[:, 1:], above[:, :-1]) * root, _RANK)[0]
    layer = Reshaped(_THRESHOLDS, log_odds.astype(np.float32))
    after = NormalScores.of(layer(scores[:, None], smoother.design), weights)
    return QuantileMap((Everywhere(normal), layer, Everywhere(after)))


def _survivals(scores: np.ndarray, kinds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(kind, threshold). Where a kind's own rows run out, it has its own position and width and the shape of all."""
    sizes = np.maximum(np.bincount(kinds, weights), 1)
    means = np.bincount(kinds, weights * scores) / sizes
    squares = np.bincount(kinds, weights * (scores - means[kinds]) ** 2)
    widths = np.sqrt(np.maximum(squares + LEAST_ABOVE * squares.sum() / sizes.sum(), 1e-6) / (sizes + LEAST_ABOVE))
    shape = NormalScores.of(((scores - means[kinds]) / widths[kinds])[:, None], weights)
    places = (_THRESHOLDS - means[:, None]) / widths[:, None]
    smooth = special.ndtr(-shape(places.reshape(-1, 1)).astype(float)).reshape(places.shape)
    own = np.transpose([np.bincount(kinds, weights * (scores > t)) for t in _THRESHOLDS])
    trust = own.clip(0) / (own.clip(0) + LEAST_ABOVE)
    return np.minimum.accumulate(trust * own / sizes[:, None] + (1 - trust) * smooth, axis=1).clip(1e-30, 1)
