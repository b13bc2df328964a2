"""Patterns in the order of independent rows: a sort, samples joined end to end, or a trend from a hidden sort.

Series are (series, row). A cut is the first row of a new piece.
"""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

MOST_JOINED = 8  # more pieces than this, which neither files nor weights tell apart, are taken for groups
_MOST_KEYS = 12
_LEAST_STEPS = 12  # all one way, for a second key to be more than chance
_LEAST_PIECE = 32  # rows; the mean of fewer would take their own dependence out with it
_FEW_RUNS = 20  # of a category, which mark a small table as put in order even if they are short
_PLACES_TRIED = 256
_BLOCKS_FOR_CURVES = 512
_DEGREE_OF_A_TREND = 4  # a higher one would also follow a wander
_EXPLAINED_BY_A_TREND = 0.97  # of the squares beyond noise, since no polynomial fits a sort exactly


def sort_keys(columns: Mapping[str, np.ndarray], cuts: np.ndarray) -> tuple[list[str], np.ndarray, bool]:
    """The columns that rows are sorted by, each within the ties of those before it.

    Also the cuts that these keys add, and whether the last key runs smoothly and needs a trend taken out.
    """
    steps = {name: _steps(column) for name, column in columns.items()}
    inside, keys = np.ones(len(next(iter(steps.values()))), bool), list[str]()
    inside[cuts - 1], smooth = False, False
    while len(keys) < _MOST_KEYS:
        turns = {name: _turns(own[inside]) for name, own in steps.items() if name not in keys}
        sorted_by = [
            name
            for name, (on, back, _) in turns.items()
            # A few steps back are the seams of sorted samples that were joined.
            if (back < MOST_JOINED and on > MOST_JOINED * back + _LEAST_STEPS * smooth)
            or (not keys and _in_single_runs(columns[name], on + back))
        ]
        if not sorted_by:
            break
        keys.append(key := min(sorted_by, key=lambda name: sum(turns[name][:2])))
        seams = np.flatnonzero(inside & (steps[key] == -turns[key][2])) + 1
        inside &= steps[key] == 0
        if not smooth:
            smooth = typical_piece(ties := np.flatnonzero(~inside) + 1, len(inside) + 1) < _LEAST_PIECE
            cuts = np.union1d(cuts, seams) if smooth else ties
    return keys, cuts, smooth


def strata(columns: Mapping[str, np.ndarray], texts: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The columns that stay put over long runs, as a region does in a survey, and the cuts where one changes."""
    names, cuts = list[str](), np.zeros(0, int)
    changes = {name: np.flatnonzero(_steps(column)) + 1 for name, column in columns.items()}
    for name in sorted(changes, key=lambda name: len(changes[name])):
        rows, both = len(columns[name]), np.union1d(cuts, changes[name])
        runs = np.diff(np.r_[0, changes[name], rows])
        least = _LEAST_PIECE / (4 if name in texts and len(runs) <= _FEW_RUNS else 1)
        if len(runs) > 1 and np.median(runs) >= least / 2 and typical_piece(both, rows) >= least:
            names, cuts = [*names, name], both
    return names, cuts


def rises_as_it_falls(column: np.ndarray) -> bool:
    """As a measurement does, and a column that the rows are sorted by within many short runs does not."""
    on, back, _ = _turns(_steps(column))
    return on < 2 * back + _LEAST_STEPS


def is_sensor(column: np.ndarray) -> bool:
    """Of many values, and seldom still."""
    moving = 4 * sum(_turns(_steps(column))[:2]) > len(column)
    return moving and rises_as_it_falls(column) and len(np.unique(column[:20_000])) > _LEAST_STEPS


def typical_piece(cuts: np.ndarray, rows: int) -> float:
    """The length of the piece that holds a typical row."""
    return float(np.square(np.diff(np.r_[0, cuts, rows]), dtype=float).sum() / rows)


def without_means(series: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    starts = np.r_[0, cuts]
    sizes = np.diff(np.r_[starts, series.shape[1]])
    means = np.add.reduceat(series, starts, axis=1, dtype=float) / sizes
    return series - np.repeat(means.astype(series.dtype), sizes, axis=1)


def without_lines(series: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Less a straight line through each piece."""
    starts, rest = np.r_[0, cuts], without_means(series, cuts)
    (place,) = without_means(np.arange(series.shape[1], dtype=float)[None], cuts).astype(series.dtype)
    slopes = np.add.reduceat(rest * place, starts, axis=1, dtype=float) / (np.add.reduceat(place**2, starts) + 1e-9)
    return rest - np.repeat(slopes.astype(series.dtype), np.diff(np.r_[starts, len(place)]), axis=1) * place


def even_cuts(rows: int) -> np.ndarray:
    """For following a smooth curve: n^(1/3) pieces, as for a histogram."""
    return np.linspace(0, rows, max(round(rows ** (1 / 3)), 2) + 1).astype(int)[1:-1]


def step_cuts(series: np.ndarray, known: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Binary segmentation (Scott and Knott, 1974): further cuts as they are found, and the squares that each explains.

    Cutting n rows after the kth explains (Sₖ − Sₙ·k/n)² · n / k(n − k) in each series, where S is the running sum.
    """
    sums = np.c_[np.zeros(len(series)), np.cumsum(series, axis=1, dtype=float)]

    def best(start: int, end: int) -> tuple[float, int, int, int]:
        low, high = start + 1, end - 1
        while low <= high:  # on a grid, which closes in on the best place
            places = np.unique(np.linspace(low, high, _PLACES_TRIED).astype(int))
            share = (places - start) / (end - start)
            gaps = sums[:, places] - sums[:, [start]] - (sums[:, [end]] - sums[:, [start]]) * share
            gains = np.square(gaps).sum(axis=0) / ((end - start) * share * (1 - share))
            k = int(gains.argmax())
            if len(places) > high - low:
                return float(gains[k]), int(places[k]), start, end
            low, high = places[max(k - 1, 0)], places[min(k + 1, len(places) - 1)]
        return 0.0, start, start, end

    waiting, found = (
        [best(*ends) for ends in pairwise([0, *known.tolist(), series.shape[1]])],
        list[tuple[float, int]](),
    )
    while len(found) < most and max(waiting)[0] > 0:
        waiting.remove(chosen := max(waiting))
        gain, cut, start, end = chosen
        found.append((gain, cut))
        waiting += [best(start, cut), best(cut, end)]
    return np.array([cut for _, cut in found], int), np.array([gain for gain, _ in found])


def gain_of_a_curve(series: np.ndarray) -> float:
    """The sum of squares that the best number of cosines explains, less Akaike's price, for noise of variance 1.

    That is the largest Σⱼ≤ₖ (cⱼ² − 2) over k, summed over the series, for the coefficients c of the orthonormal DCT-II.
    """
    edges = np.linspace(0, series.shape[1], min(_BLOCKS_FOR_CURVES, series.shape[1]) + 1).astype(int)
    blocks = np.add.reduceat(series, edges[:-1], axis=1, dtype=float) / np.sqrt(np.diff(edges))
    count = blocks.shape[1]
    waves = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(1, count // 2 + 1)) / count) * np.sqrt(2 / count)
    return float(np.max(np.cumsum(np.square(blocks @ waves).sum(axis=0) - 2 * len(series)), initial=0))


def is_plain_trend(series: np.ndarray, cuts: np.ndarray) -> bool:
    """Whether the pieces' means lie on a low polynomial, as after a sort and unlike a wander. Noise has variance 1."""
    edges = np.r_[0, cuts, series.shape[1]]
    means = np.array([series[:, a:b].sum(axis=1) / (b - a) ** 0.5 for a, b in pairwise(edges)])
    if (spare := len(means) - _DEGREE_OF_A_TREND - 1) < 2:
        return False
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, len(means)), _DEGREE_OF_A_TREND + 1))[0]
    total, noise = np.square(means).sum(), spare * len(series)
    left = total - np.square(basis.T @ means).sum()
    plain = left < noise + 3 * (2 * noise) ** 0.5 + (1 - _EXPLAINED_BY_A_TREND) * total
    return bool(plain and total - left > _chance_of_squares(_DEGREE_OF_A_TREND * len(series)))


def _chance_of_squares(count: int) -> float:
    """What a sum of so many squared normal values passes once in a thousand times, if pairs of them go together."""
    return count + 6 * count**0.5 + 8


def _steps(column: np.ndarray) -> np.ndarray:
    """1 up, −1 down; 0 for a tie or a gap."""
    return (column[1:] > column[:-1]).astype(np.int8) - (column[1:] < column[:-1])


def _turns(steps: np.ndarray) -> tuple[int, int, int]:
    """The steps in the main direction, those against it, and that direction."""
    up, down = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    return (up, down, 1) if up >= down else (down, up, -1)


def _in_single_runs(column: np.ndarray, changes: int) -> bool:
    """As for a factor that is sorted by its levels and not by their names."""
    return 0 < changes <= len(column) ** 0.5 and len(np.unique(column)) > changes
