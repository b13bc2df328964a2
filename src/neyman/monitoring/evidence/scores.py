"""The step from whitened innovations to the features that the bank of alternatives weighs."""

import math
from statistics import NormalDist

import numpy as np

from neyman.monitoring.state_arrays import record_type, records
from neyman.numerics.compiled import compiled, inlined

KNOTS = 25  # a judgement: more follow a law more closely, and its sampling noise too
SCORE = record_type("last second_last", knots=KNOTS + 2, heights=KNOTS + 2)  # a piecewise linear map to N(0, 1)

# Features stand in blocks of one for each column, and one more for all columns together. Then come those of pairs.
PRESENT, LEVEL, SQUARE, LAG1, PAST1, LAG2, PAST2, SIZE = range(8)
SHAPES = range(8, 12)
BLOCKS = 12
PAIR_FEATURES = 3  # present, the product, and the sum of the squares

LARGEST_SCORE = 4.5  # so that no single row decides; the envelopes see to those
_BEYOND = 2 * LARGEST_SCORE
_CELLS = 1024
_NORMAL_JARQUE_BERA = 14  # χ² with two degrees of freedom passes 13.8 once in 1,000
_normal_cdf = np.vectorize(NormalDist().cdf)  # SciPy would add a tenth to the start of a watch


def _shape_table() -> np.ndarray:
    """(cell, function): |z|^1.5 and cos(kπΦ(z)) for k from 3, made orthonormal to 1, z and each other.

    These are components of a smooth test (Neyman, 1937), under N(0, 1).
    """
    z = np.linspace(-LARGEST_SCORE, LARGEST_SCORE, _CELLS)
    waves = (np.cos(order * np.pi * _normal_cdf(z)) for order in range(3, 3 + len(SHAPES)))
    functions, chance = np.array([np.ones(_CELLS), z, np.abs(z) ** 1.5, *waves]), np.exp(-z * z / 2)
    root = np.linalg.cholesky((functions * chance) @ functions.T / chance.sum())
    return np.ascontiguousarray(np.clip(np.linalg.solve(root, functions)[2:].T, -6, 6))


_SHAPE_TABLE = _shape_table()


def is_normal(values: np.ndarray) -> bool:
    """By Jarque and Bera's (1980) test: n (skewness²/6 + excess kurtosis²/24)."""
    standard = (values - values.mean()) / (values.std() or 1)
    return bool(
        len(values) * (np.mean(standard**3) ** 2 / 6 + (np.mean(standard**4) - 3) ** 2 / 24) < _NORMAL_JARQUE_BERA
    )


def fit_scores(white: np.ndarray) -> np.ndarray:
    """From held-out whitened innovations, with gaps. The map is Φ⁻¹(F(x)), for their law F.

    Past the outer quantiles it goes on in a line.
    """
    scores, levels = records(SCORE, white.shape[1]), np.linspace(-1, 1, KNOTS)
    for own, column in zip(scores, white.T):
        values = column[column == column]
        if len(values) < 5 or not values.std():
            knots, heights, slope = levels, levels, 1.0
        elif is_normal(values):
            knots, heights, slope = values.mean() + values.std() * levels, levels, 1 / values.std()
        else:
            heights = levels * NormalDist().inv_cdf(1 - 2 / len(values))
            knots, slope = np.quantile(values, _normal_cdf(heights)) + 1e-9 * levels, min(3 / np.ptp(values), 1)
            mapped = np.interp(values, knots, heights)
            heights = (heights - mapped.mean()) / mapped.std()
        own["knots"] = np.r_[knots[0] - _BEYOND / slope, knots, knots[-1] + _BEYOND / slope]
        own["heights"] = np.r_[heights[0] - _BEYOND, heights, heights[-1] + _BEYOND]
    return scores


@compiled
def feature_count(width: int, pairs: int) -> int:
    return BLOCKS * (width + 1) + PAIR_FEATURES * pairs


@inlined
def normal_score(white: float, own: np.record) -> float:
    below = 0
    for k in range(1, KNOTS + 1):
        below += own.knots[k] < white
    share = (white - own.knots[below]) / (own.knots[below + 1] - own.knots[below])
    z = own.heights[below] + share * (own.heights[below + 1] - own.heights[below])
    return min(max(z, -LARGEST_SCORE), LARGEST_SCORE)


@compiled
def write_features(
    white: np.ndarray, muted: np.ndarray, scores: np.ndarray, pairs: np.ndarray, features: np.ndarray
) -> None:
    """All of a missing value's features are 0, so its sums stand still. A muted column is not among all together."""
    width = len(scores)
    stride = width + 1
    for block in range(BLOCKS):
        features[block * stride + width] = 0.0
    for j in range(width):
        own = scores[j]
        if math.isnan(white[j]):
            for block in range(BLOCKS):
                features[block * stride + j] = 0.0
            continue
        z = normal_score(white[j], own)
        features[PRESENT * stride + j], features[LEVEL * stride + j], features[SQUARE * stride + j] = 1.0, z, z * z
        features[LAG1 * stride + j], features[PAST1 * stride + j] = z * own.last, own.last**2
        features[LAG2 * stride + j], features[PAST2 * stride + j] = z * own.second_last, own.second_last**2
        cell = int((z + LARGEST_SCORE) * ((_CELLS - 1) / (2 * LARGEST_SCORE)) + 0.5) % _CELLS
        for function in range(BLOCKS - SIZE):
            features[(SIZE + function) * stride + j] = _SHAPE_TABLE[cell, function]
        own.last, own.second_last = z, own.last
        if not muted[j]:
            for block in range(SIZE):
                features[block * stride + width] += features[block * stride + j]
    present, level, square = features[PRESENT * stride :], features[LEVEL * stride :], features[SQUARE * stride :]
    of_pairs = features[BLOCKS * stride :]
    for k in range(len(pairs)):
        a, b, at = np.uint32(pairs[k, 0]), np.uint32(pairs[k, 1]), PAIR_FEATURES * k
        of_pairs[at] = both = present[a] * present[b]
        of_pairs[at + 1], of_pairs[at + 2] = level[a] * level[b], both * (square[a] + square[b])


@compiled
def features_of(white: np.ndarray, scores: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(row, feature)."""
    features = np.empty((len(white), feature_count(len(scores), len(pairs))))
    muted = np.zeros(len(scores) + 1, np.int64)
    for row in range(len(white)):
        write_features(white[row], muted, scores, pairs, features[row])
    return features
