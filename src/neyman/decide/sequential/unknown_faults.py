"""With no recording of a fault: a bank of alternatives on the innovations of normal operation.

Each innovation is made standard normal. Changes in one column get CUSUMs on their exact normal log-ratios, and
changes spread over many get pools of fading sums.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from neyman.decide.sequential.statistic import Statistic
from neyman.learners.independent import MOST_ROTATED, independent_directions

LAGS = 2
_REACH, _CELLS = 8.0, 2048
_LARGEST_NORMAL_SCORE = 4.5
_FADING = (0.88, 0.965)
_MOST_PAIRS = 120
_SHAPES = (3, 4, 5, 6)
# The share of the false alarms that each kind of alternative may raise.
_SHARES = {"level": 3.0, "spread": 1.5, "dynamics": 1.5, "correlation": 0.5, "shape": 0.5, "distribution": 1.5}


@dataclass(frozen=True)
class Bank:
    tables: np.ndarray  # (function, column, cell): the normal score, its size, and the shape functions
    pairs: np.ndarray  # (2, pair)
    linear: np.ndarray  # from the products in `evidence` to the increments
    constants: np.ndarray
    statistic: Statistic

    def scores(self, white: Any, copies: int = 1) -> list[Any]:
        """Each function's (row, column), for whitened innovations, which may be `copies` sets side by side."""
        xp, width = white.__array_namespace__(), self.tables.shape[1]
        first = np.tile(np.arange(width) * _CELLS, copies)
        cell = xp.astype(
            xp.clip(white, -_REACH, _REACH) * ((_CELLS - 1) / (2 * _REACH)) + (first + _CELLS / 2), np.int32
        )
        return [xp.take(table.ravel(), cell, axis=0) for table in self.tables]

    def evidence(self, now: list[Any], earlier: list[Any]) -> Any:
        """The increments and features, from the newest row's `scores` and the earlier rows' normal scores."""
        xp, (z, size, *shapes) = now[0].__array_namespace__(), now
        lagged = [z * past for past in earlier]
        paired = [xp.take(z, self.pairs[0], axis=1) * xp.take(z, self.pairs[1], axis=1)] if self.pairs.size else []
        products = xp.concat([z, z * z, *lagged, *(past * past for past in earlier), *paired], axis=1)
        features = [z, size, *shapes, *lagged, *paired]
        return xp.concat([products @ self.linear + self.constants, *features * len(_FADING)], axis=1)


def unmixing(white: np.ndarray) -> np.ndarray:
    """A rotation to independent directions, where the columns are plainly mixtures of them."""
    width = white.shape[1]
    if 1 < width <= min(MOST_ROTATED, len(white) // 100):
        rotation, departures = independent_directions(np.clip(white[:20_000], -8, 8))
        if (np.abs(rotation[:, departures > 1.6]).max(axis=0) < 0.9).any():
            return rotation
    return np.eye(width)


def fit_bank(white: np.ndarray) -> Bank:
    """From held-out whitened innovations."""
    width = white.shape[1]
    pairs = (
        np.array(sorted(combinations(range(width), 2), key=lambda p: p[1] - p[0])[:_MOST_PAIRS], int).reshape(-1, 2).T
    )
    kinds, priors, linear, constants = zip(*_cusums(width, pairs))
    pools = list(_pools(width, pairs.shape[1]))
    pool_kinds, pool_priors, pooling = zip(*pools)
    names, weights = [*kinds, *pool_kinds], np.array([*priors, *pool_priors])
    for kind, share in _SHARES.items():
        own = np.array(names) == kind
        weights[own] *= share / max(weights[own].sum(), 1e-300)
    offsets = np.log(weights / weights.sum())
    statistic = Statistic(names, offsets, np.repeat(_FADING, len(pooling[0]) // len(_FADING)), np.transpose(pooling))
    tables = np.stack([_tables(column) for column in white.T], axis=1).astype(np.float32)
    return Bank(tables, pairs, np.array(linear, np.float32).T, np.array(constants, np.float32), statistic)


def with_fair_cusums(bank: Bank, increments: np.ndarray, block: int) -> Bank:
    """Each CUSUM's drift lowered by as much as held-out rows show its null law to be wrong, so that E[exp(u)] ≤ 1."""
    ratios = np.exp(np.minimum(increments, 4))
    excess = np.log(np.maximum(ratios.mean(axis=0) - 2 * ratios.std(axis=0) / len(ratios) ** 0.5, 1))
    sums = np.cumsum(increments, axis=0)
    long_run = (sums[block:] - sums[:-block]).var(axis=0) / block
    excess += np.maximum(long_run - 1.1 * increments.var(axis=0), 0) / 2
    return replace(bank, constants=(bank.constants - excess).astype(np.float32))


def with_level_pools(statistic: Statistic, normal_evidence: np.ndarray) -> Statistic:
    """Each pool scaled and shifted so that its tail in normal operation is a CUSUM's, about exp(−x)/2.

    Products and squares are far from normal, so the pools' own Bayes factors would raise nearly all false alarms.
    """
    pools = slice(statistic.cusums, None)
    sums = statistic.advance(statistic.start(), normal_evidence)[1][30:, ..., pools] - statistic.offsets[pools]
    tails = np.array([0.03, 0.001])
    (low, high), (low_aim, high_aim) = np.quantile(sums, 1 - tails, axis=(0, 1)), -np.log(2 * tails)
    scale = np.minimum((high_aim - low_aim) / np.maximum(high - low, 1e-9), 1.5)
    offsets = statistic.offsets + np.r_[np.zeros(statistic.cusums), high_aim - scale * high]
    return replace(statistic, offsets=offsets, pooling=statistic.pooling * scale)


def _tables(values: np.ndarray) -> np.ndarray:
    """(function, cell), each with mean 0 and variance 1 over the values, and uncorrelated with those before it."""
    grid, ordered = np.linspace(-_REACH, _REACH, _CELLS), np.sort(values)
    standard = (values - values.mean()) / max(values.std(), 1e-9)
    normal = len(values) * (np.mean(standard**3) ** 2 / 6 + (np.mean(standard**4) - 3) ** 2 / 24) < 14  # Jarque-Bera
    if normal or ordered[0] == ordered[-1]:
        score = (grid - values.mean()) / (values.std() if ordered[0] < ordered[-1] else 1)
    else:
        levels = np.linspace(-1, 1, 25) * special.ndtri(1 - 2 / len(values))
        knots, group = np.unique(np.quantile(ordered, special.ndtr(levels)), return_inverse=True)
        heights = special.ndtri(np.bincount(group, special.ndtr(levels)) / np.bincount(group))
        beyond = (np.maximum(grid - knots[-1], 0) + np.minimum(grid - knots[0], 0)) / max(np.ptp(ordered) / 3, 1)
        score = np.interp(grid, knots, heights) + beyond
    score = np.clip(score, -_LARGEST_NORMAL_SCORE, _LARGEST_NORMAL_SCORE)
    waves = (np.cos(order * np.pi * special.ndtr(score)) for order in _SHAPES)
    functions = np.array([np.ones(_CELLS), score, np.abs(score) ** 1.5, *waves])
    chance = np.bincount(
        np.rint((np.clip(values, -_REACH, _REACH) + _REACH) / (grid[1] - grid[0])).astype(int), minlength=_CELLS
    )
    # The small ridge leaves a function that the values cannot tell from the others near zero.
    root = np.linalg.cholesky(
        (functions * chance) @ functions.T / len(values) + np.diag([0, 1e-3, *[1e-3] * (len(_SHAPES) + 1)])
    )
    tables = np.linalg.solve(root, functions)[1:]
    tables[0] = np.clip(tables[0], -_LARGEST_NORMAL_SCORE, _LARGEST_NORMAL_SCORE)
    return np.clip(tables, -6, 6)


def _cusums(width: int, pairs: np.ndarray) -> Any:
    """Each one's kind, its prior within that kind, and its increment as weights on the products and a constant."""
    blocks, everywhere = 2 + 2 * LAGS, np.ones(width)

    def weights(**by_block: np.ndarray) -> np.ndarray:
        vector = np.zeros(blocks * width + pairs.shape[1])
        for name, values in by_block.items():
            start = ("z", "square", "lag1", "lag2", "past1", "past2", "pairs").index(name) * width
            vector[start : start + len(values)] = values
        return vector

    # One column at a time, and then all together with each changing less.
    for columns, prior in [*((one, 1 / width) for one in np.eye(width)), *([(everywhere, 0.5)] if width > 1 else [])]:
        dilution = columns.sum() ** -0.5
        for shift, likely in ((0.5, 0.3), (1, 1), (2.5, 0.3)):
            for sign in (1, -1):
                yield "level", prior * likely, weights(z=sign * shift * dilution * columns), -(shift**2) / 2
        for log_variance, likely in ((0.8, 1), (2, 0.3), (-1.2, 0.5)):
            change = log_variance * dilution
            yield (
                "spread",
                prior * likely,
                weights(square=columns * (1 - np.exp(-change)) / 2),
                -change * columns.sum() / 2,
            )
        for lag, likely in ((1, 1.0), (2, 0.3)):
            for memory in np.array([0.65, -0.65]) * dilution:
                terms = {f"lag{lag}": memory * columns, f"past{lag}": -(memory**2) / 2 * columns}
                yield "dynamics", prior * likely, weights(**terms), 0.0
    for one, members in zip(np.eye(pairs.shape[1]), pairs.T):
        for rho in (0.65, -0.65):
            squares = np.isin(np.arange(width), members) * -(rho**2) / (2 - 2 * rho**2)
            yield (
                "correlation",
                1 / pairs.shape[1],
                weights(square=squares, pairs=one * rho / (1 - rho**2)),
                -np.log1p(-(rho**2)) / 2,
            )


def _pools(width: int, pairs: int) -> Any:
    """Each one's kind, its prior within that kind, and its weights on the squared sums."""
    kinds = np.repeat(
        ["level", "spread", "shape", "dynamics", "correlation"],
        [width, width, len(_SHAPES) * width, LAGS * width, pairs],
    )
    column = np.r_[np.tile(np.arange(width), 2 + len(_SHAPES) + LAGS), np.full(pairs, -1)]
    groups = [(kind, 2.0, 1.0 * (kinds == kind)) for kind in dict.fromkeys(kinds.tolist())]
    leaning = np.select([kinds == "level", kinds == "spread"], [1, 0.5], 0.1)
    groups += [
        ("distribution", 1.0, leaning),
        *(("shape", 2 / width, (column == j) * np.maximum(leaning, 0.5) * (kinds != "dynamics")) for j in range(width)),
    ]
    for speed, fading in enumerate(_FADING):
        for kind, prior, emphasis in groups:
            # The change to expect is the least that would soon stand out among this many features.
            excess = emphasis * (8 + 4.5 * np.sqrt(emphasis.sum())) / emphasis.sum()
            weights = np.zeros((len(_FADING), len(kinds)))
            weights[speed] = (1 - fading**2) * excess / (1 + excess) / 2
            yield kind, prior / 2, weights.ravel()
