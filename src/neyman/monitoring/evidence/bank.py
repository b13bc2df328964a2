"""With no recording of a fault: a bank of alternatives on the normal scores of the innovations.

Changes in one column get CUSUMs on their exact normal log-ratios, and changes spread over many get pools of fading
sums. Column `width` stands for all columns together. Against independent N(0, 1) scores z, the increments are

    level        N(δ, 1)               δz − δ²/2
    spread       N(0, v)               (1 − 1/v) z²/2 − (log v)/2
    dynamics     N(φp, 1), p earlier   φpz − φ²p²/2
    correlation  ρ, between a and b    (2ρab − ρ²(a² + b²)) / (2 − 2ρ²) − log(1 − ρ²)/2

For all columns together they are summed over the columns, with δ, log v and φ divided by √width.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from neyman.monitoring.evidence.scores import (
    BLOCKS,
    LAG1,
    LAG2,
    LEVEL,
    PAIR_FEATURES,
    PAST1,
    PAST2,
    PRESENT,
    SHAPES,
    SIZE,
    SQUARE,
)
from neyman.monitoring.rule.statistic import ALTERNATIVE, FADING, MEMBER, Statistic

# The priors are judgements: doubling one saves its kind log 2 of evidence, at the cost of all the others.
_FADING = (0.88, 0.965)  # memories of about 8 and 28 rows
_LEAST_SPREAD = 0.5  # between a pool's two quantiles; less, and its columns are constant or absent
_MOST_PAIRS = 120
# The share of the false alarms that each kind of alternative may raise.
_SHARES = {"level": 3.0, "spread": 1.5, "dynamics": 1.5, "correlation": 0.5, "shape": 0.5, "distribution": 1.5}
# Each size of change, and its prior. A CUSUM is nearly the best for changes within a factor of 2 of its own.
_SHIFTS = {0.5: 0.3, 1.0: 1.0, 2.5: 0.3}
_SECOND_LAG = 0.3  # a judgement: the odds of a change in memory at two rows, against one at the last row
_LOG_VARIANCES = {0.8: 1.0, 2.0: 0.3, -1.2: 0.5}
_CORRELATION = 0.65
_POOL_TAILS = 0.03, 0.001  # the chances at which a pool's tail is matched
_MOST_POOL_SCALE = 1.5
# A pool of m features expects noncentralities that add up to a + b√m, since the noise of its squares grows as √m.
_STANDING_OUT = 8, 4.5
_LARGEST_LOG_RATIO = 4  # of one row, in a handicap
_STANDARD_ERRORS, _TOLERATED_VARIANCE = 2, 1.1  # by which rows must be off, and a ratio of variances within chance
_POOLED = {"level": [LEVEL], "spread": [SIZE], "shape": list(SHAPES), "dynamics": [LAG1, LAG2]}


def pairs_of(width: int) -> np.ndarray:
    """Neighbours first."""
    return np.array(sorted(combinations(range(width), 2), key=lambda p: p[1] - p[0])[:_MOST_PAIRS], int).reshape(-1, 2)


def bank_of(width: int, stopping: str) -> Statistic:
    pairs = pairs_of(width)
    sums = list(_fading_sums(width, pairs))
    cusums, pools = list(_cusums(width, pairs)), list(_pools(width, sums))
    names = [str(own[0]) for own in (*cusums, *pools)]
    priors = np.array([own[1] for own in (*cusums, *pools)])
    for kind, share in _SHARES.items():
        own = np.array(names) == kind
        priors[own] *= share / max(priors[own].sum(), 1e-300)
    alternatives = np.array([own[2] for own in cusums] + [(0,) * 7 + (own[2],) * 2 for own in pools], ALTERNATIVE)
    alternatives["offset"] = np.log(priors / priors.sum())
    fading = np.array([(kept, *own[1:]) for kept in _FADING for own in sums], FADING)
    members = members_of(np.transpose([own[3] for own in pools]), len(cusums))
    return Statistic(names, alternatives, fading, members, len(cusums), width + 1, stopping)


def members_of(pooling: np.ndarray, cusums: int) -> np.ndarray:
    """The stretches of equal weight in (fading sum, pool)."""
    members = []
    for pool, weights in enumerate(pooling.T, cusums):
        edges = np.r_[0, np.flatnonzero(np.diff(weights)) + 1, len(weights)]
        members += [(weights[first], first, end, pool) for first, end in pairwise(edges) if weights[first]]
    return np.array(members, MEMBER)


def handicaps(increments: np.ndarray, block: int) -> np.ndarray:
    """By how much held-out rows show that each CUSUM's drift must be lowered, for E[exp(u)] ≤ 1.

    That is log E[exp(u)], and half of what memory adds to the variance of a long sum for each row, as for normal u.
    """
    ratios = np.exp(np.minimum(increments, _LARGEST_LOG_RATIO))
    excess = np.log(np.maximum(ratios.mean(axis=0) - _STANDARD_ERRORS * ratios.std(axis=0) / len(ratios) ** 0.5, 1))
    sums = np.cumsum(increments, axis=0)
    long_run = (sums[block:] - sums[:-block]).var(axis=0) / block
    return excess + np.maximum(long_run - _TOLERATED_VARIANCE * increments.var(axis=0), 0) / 2


def with_level_pools(statistic: Statistic, pooled: np.ndarray) -> Statistic:
    """Each pool scaled and shifted so that its tail in normal operation, (row, pool), is a CUSUM's: exp(−x)/2.

    Products and squares are far from normal, so the pools' own Bayes factors would raise nearly all false alarms.
    """
    tails, alternatives, members = np.array(_POOL_TAILS), statistic.alternatives.copy(), statistic.members.copy()
    (low, high), (low_aim, high_aim) = np.quantile(pooled, 1 - tails, axis=0), -np.log(2 * tails)
    scale = np.minimum((high_aim - low_aim) / np.maximum(high - low, 1e-9), _MOST_POOL_SCALE)
    alternatives["offset"][statistic.cusums :] += np.where(high - low > _LEAST_SPREAD, high_aim - scale * high, 0)
    members["weight"] *= scale[members["pool"] - statistic.cusums]
    return replace(statistic, alternatives=alternatives, members=members)


def _cusums(width: int, pairs: np.ndarray) -> Iterator[tuple[str, float, tuple[float, ...]]]:
    """Each one's kind, its prior within that kind, and its record: the log-ratio of two normal laws."""
    stride = width + 1
    for j in range(width + (width > 1)):
        prior, dilution = (1 / width, 1.0) if j < width else (0.5, width**-0.5)  # all together, each changes less

        def made(x: float, at_x: int, y: float, at_y: int, constant: float, j: int = j) -> tuple[float, ...]:
            return x, y, constant, 0, at_x * stride + j, at_y * stride + j, PRESENT * stride + j, j, j

        for shift, likely in _SHIFTS.items():
            for size in (shift * dilution, -shift * dilution):
                yield "level", prior * likely, made(size, LEVEL, 0, LEVEL, -(size**2) / 2)
        for log_variance, likely in _LOG_VARIANCES.items():
            change = log_variance * dilution
            yield "spread", prior * likely, made((1 - np.exp(-change)) / 2, SQUARE, 0, SQUARE, -change / 2)
        for lag, past, likely in ((LAG1, PAST1, 1.0), (LAG2, PAST2, _SECOND_LAG)):
            for memory in (_CORRELATION * dilution, -_CORRELATION * dilution):
                yield "dynamics", prior * likely, made(memory, lag, -(memory**2) / 2, past, 0)
    for k, (a, b) in enumerate(pairs):
        at = BLOCKS * stride + PAIR_FEATURES * k
        for rho in (_CORRELATION, -_CORRELATION):
            terms = rho / (1 - rho**2), -(rho**2) / (2 - 2 * rho**2), -np.log1p(-(rho**2)) / 2
            yield "correlation", 1 / len(pairs), (*terms, 0, at + 1, at + 2, at, a, b)


def _fading_sums(width: int, pairs: np.ndarray) -> Iterator[tuple[str, int, int, int, int]]:
    """Each one's kind, its feature, the feature that says it is present, and its groups."""
    for kind, blocks in _POOLED.items():
        for j in range(width):
            yield from ((kind, block * (width + 1) + j, PRESENT * (width + 1) + j, j, j) for block in blocks)
    for k, (a, b) in enumerate(pairs):
        at = BLOCKS * (width + 1) + PAIR_FEATURES * k
        yield "correlation", at + 1, at, a, b


def _pools(width: int, sums: list[tuple[str, int, int, int, int]]) -> Iterator[tuple[str, float, int, np.ndarray]]:
    """Each one's kind, its prior within that kind, its group, and its weights on the squared sums."""
    kinds, column, together = (
        np.array([own[0] for own in sums]),
        np.array([own[3] for own in sums]),
        width * (width > 1),
    )
    stress = np.select([kinds == "level", kinds == "spread"], [1, 0.5], 0.1)  # most changes move these two
    marginal = np.maximum(stress, 0.5) * np.isin(kinds, ["level", "spread", "shape"])
    pools = [(kind, 2.0, together, 1.0 * (kinds == kind)) for kind in dict.fromkeys(kinds.tolist())]
    pools += [("distribution", 1.0, together, stress)]
    pools += [("shape", 2 / width, j, (column == j) * marginal) for j in range(width)]
    for speed, kept in enumerate(_FADING):
        for kind, prior, group, emphasis in pools:
            # The change to expect is the least that would soon stand out among this many features.
            excess = emphasis * (_STANDING_OUT[0] + _STANDING_OUT[1] * np.sqrt(emphasis.sum())) / emphasis.sum()
            weights = np.zeros((len(_FADING), len(kinds)))
            weights[speed] = (1 - kept**2) * excess / (1 + excess) / 2
            yield kind, prior / 2, group, weights.ravel()
