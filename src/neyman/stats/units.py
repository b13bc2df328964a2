"""Which rows are independent of each other, and what that does to variances and to splits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neyman.stats.serial import scales_of

_DOUBT = 2.5  # in standard errors; judged laxly, since the rows are already known to be in time order
# Judgements. Held-out parts are long runs of time, so that few rows lie near a border; but several, in case of a drift.
_STRETCHES_IN_A_ROUND = 30
_MOST_ROUNDS = 4
_LEEWAY = 1.5  # a judgement: how far a sum's design effect may pass the slowest column's, which is only an estimate
# A long-run variance is fitted where blocks are many, and so short, which understates it; and it is as uncertain as
# that of a quarter as many independent rows. Both numbers are judgements, and err on the safe side: for the mean of
# an AR(1) of 10 to 100 units, z has a variance of 0.4 to 0.8 (tests/stats/test_variances.py).
_UNDERSTATED, _WORTH_OF_TIME = 1.15, 4
_ENOUGH_UNITS = 5  # one for each of five folds
_LEAST_PAIRED_NOISE = 1e-6  # of the noise of unpaired rows; float32 resolves no less


@dataclass(frozen=True)
class Units:
    """For the rows of both samples, H0's first. By default each row is a unit."""

    ids: np.ndarray | None = None  # each row's unit, from 0; a unit may have rows in both samples
    clock: np.ndarray | None = None  # each row's place in time, in [0, 1); NaN for rows that are in no time order
    stretch: float = 0.0  # rows in time order are independent when they are this many apart
    moving_together: float = 1.0  # and carry the information of one row in so many
    pairs: np.ndarray | None = None  # where the samples share their noise: the parts within which they do
    twins: bool = False  # whether the shared units are the very same rows
    arranged: bool = False  # whether the rows are also sorted or joined, so that every fold needs rows from all over
    periods: np.ndarray | None = None  # where the samples take long turns along one clock: each pair of turns

    @property
    def independent(self) -> bool:
        return self.ids is None

    def take(self, rows: np.ndarray | slice) -> Units:
        arrays = {name: getattr(self, name) for name in ("ids", "clock", "pairs", "periods")}
        return replace(self, **{name: own[rows] for name, own in arrays.items() if own is not None})

    def variance(self, terms: np.ndarray) -> np.ndarray:
        """The variance of each sum of (sum, row) terms, which have mean 0.

        For groups this is the cluster-robust Σ(unit's total)² (Liang and Zeger, 1986). For time order it is the
        long-run variance: Σt² times the design effect that `scales_of` fits. Both are raised where units are few, and
        are never below Σt², unless the samples are the same rows.
        """
        plain = np.einsum("...j,...j->...", terms, terms)
        if self.ids is None:
            return plain
        rows, total = np.atleast_2d(terms), np.zeros(np.size(plain))
        in_time, others, unit = self._layout
        if len(in_time):
            series = rows[:, in_time]
            if self.twins and self.clock is not None:  # twins share a moment, and their noise
                series = np.add.reduceat(series, np.flatnonzero(np.diff(self.clock[in_time], prepend=-1)), axis=1)
            effects = scales_of(series, self.stretch).memory(_DOUBT)[1]
            # What is slower than any column was found to be is the pattern of a sort.
            effects = np.minimum(_UNDERSTATED * effects, _LEEWAY * self.moving_together)
            total += np.einsum("ij,ij->i", series, series) * effects * _few(series.shape[1] / effects / _WORTH_OF_TIME)
            total = total if self.periods is None else np.minimum(total, _by_periods(rows, self.periods))
        if len(others):
            total += _few(unit.max() + 1) * np.array([np.square(np.bincount(unit, own[others])).sum() for own in rows])
        return np.maximum(total.reshape(np.shape(plain)), plain * (_LEAST_PAIRED_NOISE if self.twins else 1))

    def design_effect(self, terms: np.ndarray) -> np.ndarray:
        """`variance`, over what it would be for independent rows."""
        return (self.variance(terms) + 1e-300) / (Units().variance(terms) + 1e-300)

    def squares_by_cell(self, terms: np.ndarray, cells: np.ndarray) -> float:
        """The variances of the sums over many small cells, added up."""
        if self.ids is not None:
            terms = np.bincount(np.unique(self.ids * (cells.max() + 1) + cells, return_inverse=True)[1], terms)
        return float(terms @ terms)

    def masses(self, weights: np.ndarray) -> np.ndarray:
        """For each row of one sample, the weight that may rise and fall together with it."""
        sizes = np.abs(weights)
        if self.ids is None:
            return sizes
        totals = np.bincount(self.ids, sizes)[self.ids]
        return totals if self.clock is None else np.where(np.isnan(self.clock), totals, self.moving_together * sizes)

    def positions(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A place in [0, 1) for each row, the same within a unit. Every interval holds its share of each class."""
        labels, classes = labels.astype(int), max(int(labels.max(initial=0)) + 1, 2)
        each = tuple(range(classes))[::-1]
        if self.ids is None:
            return _spread(labels, each, np.full(len(labels), np.nan), False, rng)
        _, first, unit = np.unique(self.ids, return_index=True, return_inverse=True)
        shared = np.bincount(unit, labels != labels[first][unit]) > 0  # such units are a kind of their own
        clock = np.full(len(first), np.nan) if self.clock is None else self.clock[first]
        return _spread(np.where(shared, classes, labels[first]), (*each, classes), clock, self.arranged, rng)[unit]

    def for_classes(self, labels: np.ndarray) -> Units:
        """For other classes of one sample's rows. A class that lies in too few units to fill the folds ignores them."""
        enough = min(self.count(labels), self.count(~labels)) >= _ENOUGH_UNITS
        return replace(self, pairs=None, twins=False) if enough else Units()

    def count(self, rows: np.ndarray) -> int:
        """Of the units that have some of the rows of this mask."""
        return int(np.count_nonzero(rows if self.ids is None else np.bincount(self.ids[rows])))

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows in time order; the other rows; and the units of those, numbered with no gaps."""
        assert self.ids is not None
        clock = np.full(len(self.ids), np.nan) if self.clock is None else self.clock
        others = np.flatnonzero(np.isnan(clock))
        in_time = np.argsort(clock, kind="stable")[: len(clock) - len(others)]
        return in_time, others, np.unique(self.ids[others], return_inverse=True)[1]


ROWS = Units()


def _by_periods(terms: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Batch means, with the likeness of neighbouring batches added. A drift that both samples share cancels in each."""
    sums = np.array([np.bincount(periods, own) for own in terms])
    count = int(np.count_nonzero(np.bincount(periods)))
    if count < 2 * _ENOUGH_UNITS:
        return np.full(len(terms), np.inf)
    neighbours = np.maximum(np.sum(sums[:, 1:] * sums[:, :-1], axis=1), 0)
    return _few(count) * (np.square(sums).sum(axis=1) + 2 * neighbours)


def _few(units: float | np.ndarray) -> np.ndarray:
    """The factor G/(G − 4) on a variance from G units, and at most 4.

    Two means were taken out, which costs G/(G − 2), and Student's law on ν = G − 2 degrees has the variance ν/(ν − 2).
    """
    return units / np.maximum(units - 4, np.minimum(units, np.maximum(units / 4, 1)))


def _spread(
    kinds: np.ndarray, each: tuple[int, ...], clock: np.ndarray, arranged: bool, rng: np.random.Generator
) -> np.ndarray:
    """Units of each kind, evenly over [0, 1): at random, or along time in a few rounds."""
    position = np.empty(len(kinds))
    for kind in each:
        own = np.flatnonzero(kinds == kind)
        count = len(own)
        if np.isnan(clock[own]).all():
            position[own] = rng.permutation(count) / count
        else:
            rounds = max(count // _ENOUGH_UNITS if arranged else min(count // _STRETCHES_IN_A_ROUND, _MOST_ROUNDS), 1)
            position[own[np.argsort(clock[own], kind="stable")]] = np.arange(count) * rounds % count / count
    return position + 1e-10  # never on the edge of a fold
