"""Dependent rows, reduced to units that are exchangeable under the null but for their weights."""

import math
from dataclasses import dataclass, field

import numpy as np

from neyman.data.describing.copies import goes_with
from neyman.data.describing.description import Description
from neyman.errors import NeymanError

_LEAST_PAIRS = 6  # they swap in 2⁵ ways that differ, the fewest that can reach a level of 0.05
_ROWS_APART = 2 / 3  # of a stretch, or 4T: single rows then have a correlation of exp(−4) = 0.02
_THINNING = 7  # times the rows that move together, which leaves a design effect under 1 + 1/7 for any memory
# The rest are judgements, and `python -m benchmarks.samples` measures the level with them.
_MOST_ROWS_IN_A_UNIT = 256  # more add little to its mean
_ENOUGH_STRETCHES, _LEAST_STRETCHES = 10, 5  # with fewer, single rows far apart may give more units, or always do
_UNLIKE_MEMORIES = 4  # a ratio of design effects, past which stretches of the two samples are not exchangeable
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Side:
    """Units, each of which enters the statistic as the mean of its rows."""

    rows: np.ndarray  # unit after unit; positions among the reference's rows followed by the sample's
    sizes: np.ndarray

    @classmethod
    def single(cls, rows: np.ndarray) -> Side:
        return cls(rows, np.ones(len(rows), int))

    @classmethod
    def grouped(cls, rows: np.ndarray, ids: np.ndarray, rng: np.random.Generator) -> Side:
        """In the order of the ids, with each unit's rows in random order."""
        rows = rng.permutation(rows)
        return cls(rows[np.argsort(ids[rows], kind="stable")], np.unique(ids[rows], return_counts=True)[1])

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, units: np.ndarray, most: np.ndarray | int = _MOST_ROWS_IN_A_UNIT) -> Side:
        """These units, each with its first so many rows."""
        starts, sizes = (np.cumsum(self.sizes) - self.sizes)[units], np.minimum(self.sizes[units], most)
        return Side(self.rows[np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())], sizes)


@dataclass(frozen=True)
class Design:
    """One way to permute. If `paired`, the k-th units of the two sides swap or stay."""

    reference: Side
    sample: Side
    paired: bool = False
    notes: list[str] = field(default_factory=list)
    weights: tuple[np.ndarray, np.ndarray] | None = None  # of both sides' units, where they differ within a side

    @property
    def weights_of_units(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights or (np.ones(len(self.reference)), np.ones(len(self.sample)))

    def of_equal_weights(self, rng: np.random.Generator) -> Design:
        """For true permutations. A row is kept in proportion to its weight, which leaves the law as it was."""
        if not self.weights:
            return self
        (weights, own), rows = self.weights, self.reference.rows
        if own.min() < 0:
            raise NeymanError("A network's test cannot take a sample with negative weights. Use the default one.")
        sample = _with_negative_rows(self.sample.rows[_thinned(own, own.max(), rng)], rows, weights, rng)
        rows = rows[_thinned(weights, weights.max(), rng)]
        note = f"For the network's permutations, {len(rows):,} reference rows of equal weight were drawn."
        return Design(Side.single(rows), Side.single(sample), notes=[note])

    @property
    def ways(self) -> int:
        """The different statistics that permutations can give, or at least very many. A swap of all gives the same."""
        count, size = len(self.reference) + len(self.sample), min(len(self.reference), len(self.sample))
        return 2 ** min(size - 1, 60) if self.paired else math.comb(count, min(size, 25)) // (1 + (count == 2 * size))


def designs_of(described: Description, x: np.ndarray, rng: np.random.Generator) -> list[Design]:
    """Where the samples share units there are two: the shared ones against themselves, and all as if apart.

    A series that is too short has none.
    """
    units, y = described.units, described.y
    if is_one_sample(described):
        return [_by_weight(described, rng)]
    weighted = any(np.ptp(side.weights) > 0 for side in described.samples)
    timed = [units.clock is not None and not np.isnan(units.clock[side][0]) for side in (~y, y)]
    designs = []
    if weighted or not all(described.grouping.dependent) or timed[0] != timed[1]:
        designs.append(one_row_each(described, rng))
    else:
        designs.append(_stretches(described, x, rng) if timed[0] else _groups(described, rng))
    if units.pairs is not None and not (weighted or units.twins):
        pairs = _pairs(described, rng)
        if len(pairs.sample) >= _LEAST_PAIRS:
            all_paired = not timed[0] and len(pairs.sample) == units.count(np.ones(len(y), bool))
            designs = [pairs] if all_paired else [pairs, *designs]
    return [own for own in designs if min(len(own.reference), len(own.sample)) >= 1 + any(timed)]


def too_few_stretches(described: Description) -> str:
    if block := described.choices.block:
        return f"The samples hold too few blocks of {block:,} rows to test. Give a smaller block, or more rows."
    return (
        f"The rows change too slowly: they hold too few independent stretches to test. The slowest column is "
        f"{described.grouping.slowest!r}: exclude it, or give more rows. If the rows are independent, give group=False "
        "(--no-group)."
    )


def is_one_sample(described: Description) -> bool:
    """Whether nearly all tested rows are rows of the reference, so that only their weights can differ."""
    twins, y = described.units.pairs, described.y
    return twins is not None and described.units.twins and float(np.isin(twins[y], twins[~y]).mean()) >= _NEARLY_ALL


def one_row_each(described: Description, rng: np.random.Generator) -> Design:
    """One row of each unit that has any weight."""
    each = [_representatives(described, side, rng) for side in (0, 1)]
    (reference, weights), (sample, own) = ((rows[sizes != 0], sizes[sizes != 0]) for rows, sizes in each)
    if not min(weights.sum(), own.sum()) > 0:
        raise NeymanError("The weights cancel among the rows that are independent of each other.")
    uneven = np.ptp(weights) or np.ptp(own)
    return Design(Side.single(reference), Side.single(sample), weights=(weights, own) if uneven else None)


def _thinned(weights: np.ndarray, floor: float, rng: np.random.Generator) -> np.ndarray:
    """A mask that keeps a row lighter than the floor in proportion to its weight."""
    return rng.random(len(weights)) * floor < weights


def _representatives(described: Description, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One sample's rows that are independent of each other, and the weight that each stands for."""
    units, weights, rows = described.units, described.weights, np.flatnonzero(described.y == side)
    if units.ids is None or not described.grouping.dependent[side]:
        return rows, weights[rows]
    if units.clock is not None and not np.isnan(units.clock[rows[0]]):
        rows = rows[np.argsort(units.clock[rows], kind="stable")][:: _spacing(described)]
        return rows, weights[rows]
    unit, sizes = np.unique(units.ids[rows], return_inverse=True)[1], np.abs(weights[rows])
    race = rng.exponential(size=len(rows)) / (sizes + 1e-300)  # whose winner is drawn in proportion to its weight
    order = np.lexsort((race, unit))
    chosen, counts = rows[order[np.flatnonzero(np.diff(unit[order], prepend=-1))]], np.bincount(unit)
    totals = np.sign(weights[chosen]) * np.bincount(unit, sizes)
    # Against single rows, a large unit must count for more if large units are different.
    alone = not described.grouping.dependent[1 - side]
    if alone and goes_with(counts, [column[chosen] for column in described.features().values()]):
        return chosen, totals
    return chosen, totals / counts if np.ptp(weights[rows]) else weights[chosen]


def _spacing(described: Description) -> int:
    units = described.units
    return math.ceil(min(_ROWS_APART * units.stretch, _THINNING * units.moving_together))


def _stretches(described: Description, x: np.ndarray, rng: np.random.Generator) -> Design:
    """Of one length, less the last quarter of each, so that neighbours are nearly independent."""
    units, y, length = described.units, described.y, int(described.units.stretch)
    assert units.clock is not None
    effects = [units.take(side).design_effect((x[side] - x[side].mean(axis=0)).T).max() for side in (~y, y)]
    count = min(y.sum(), (~y).sum()) / length
    few = count < _LEAST_STRETCHES or (count < _ENOUGH_STRETCHES and 2 * _spacing(described) < length)
    if few or (max(effects) > _UNLIKE_MEMORIES * min(effects) and described.choices.block is None):
        return one_row_each(described, rng)
    sides = []
    for rows in map(np.flatnonzero, (~y, y)):
        rows = rows[np.argsort(units.clock[rows], kind="stable")][: len(rows) - len(rows) % length]
        kept = rows.reshape(-1, length)[:, : length - length // 4 : 1 + length // _MOST_ROWS_IN_A_UNIT]
        sides.append(Side(kept.ravel(), np.full(len(kept), kept.shape[1])))
    return Design(sides[0], sides[1])


def _groups(described: Description, rng: np.random.Generator) -> Design:
    """A mean of more rows is less noisy, so groups are cut down until both samples have the same mix of sizes."""
    assert described.units.ids is not None
    sides = [Side.grouped(np.flatnonzero(own), described.units.ids, rng) for own in (~described.y, described.y)]

    def matched(own: Side, other: Side) -> Side:
        order = rng.permutation(len(own))
        order = order[np.argsort(own.sizes[order], kind="stable")]
        most = np.quantile(other.sizes, (np.arange(len(own)) + 0.5) / len(own), method="inverted_cdf")
        return own.take(order, np.minimum(most, _MOST_ROWS_IN_A_UNIT))

    return Design(matched(*sides), matched(*sides[::-1]))


def _pairs(described: Description, rng: np.random.Generator) -> Design:
    """The units with rows in both samples, with as many rows in one as in the other."""
    pairs, y = described.units.pairs, described.y
    assert pairs is not None
    shared = np.isin(pairs, np.intersect1d(pairs[y], pairs[~y]))
    first, second = (Side.grouped(np.flatnonzero(shared & side), pairs, rng) for side in (~y, y))
    every, most = np.arange(len(first)), np.minimum(np.minimum(first.sizes, second.sizes), _MOST_ROWS_IN_A_UNIT)
    return Design(first.take(every, most), second.take(every, most), paired=True)


def _by_weight(described: Description, rng: np.random.Generator) -> Design:
    """Under the null, a row's gain in weight does not go with its values. So rows take sides by that gain."""
    units, y = described.units, described.y
    assert units.pairs is not None
    shares = np.concatenate(
        [sign * side.weights / side.weights.sum() for sign, side in zip((-1, 1), described.samples)]
    )
    rows = _representatives(described.with_weights(0, np.ones(np.count_nonzero(~y))), 0, rng)[0]
    gains = np.bincount(units.pairs, shares)[units.pairs[rows]]
    chance = (gains - gains.min()) / np.ptp(gains) if np.ptp(gains) > 1e-9 / len(rows) else np.full(len(rows), 0.5)
    gaining = rng.random(len(rows)) < chance
    note = "The tested rows are rows of the reference, so the test is of whether their weights go with their values."
    return Design(Side.single(rows[~gaining]), Side.single(rows[gaining]), notes=[note])


def _with_negative_rows(
    sample: np.ndarray, reference: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Negative rows change sides: if the sample follows f₊ − f₋, then with its share of those it follows f₊."""
    minus = np.maximum(-weights, 0)
    if not minus.any():
        return sample
    size = min(len(sample), weights.sum() / minus.max())  # no negative row may be needed twice
    added = reference[_thinned(minus, weights.sum() / size, rng)]
    return np.r_[rng.permutation(sample)[: math.ceil(size)], added]
