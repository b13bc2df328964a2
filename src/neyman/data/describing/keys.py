"""Columns whose repeated values name a subject, as against categories and rounded measurements.

Rows that share a subject are alike in the other columns, and more so than rows with the next value, which a
measurement's are not. A subject is found in one sample, where a category is found in both, and means the same there.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman.data.describing.adjacent import LEAST_GROUPS, likeness_across
from neyman.data.describing.names import names_a_subject
from neyman.data.describing.scaled import codes_of, is_coded, level_and_size, spaced

_ROWS_TO_JUDGE, _COLUMNS_TO_JUDGE = 20_000, 24
_LEAST_REPEATS, _LEAST_REPEATING = 12, 0.01  # rows, and their share; fewer change no answer
_MOST_CANDIDATES = 16  # of the columns with the most values that repeat
_LEAST_Z, _LEAST_LIKENESS = 5.0, 0.02  # of the variance; a wrong finding here would cost a feature
_PLAIN_LIKENESS = 0.1  # of the variance: enough for a numbering to count with no name and no runs to support it
_SUDDEN = 0.6  # of the difference from the third next value, that the next must show; a smooth trend shows 1/9
_LEAST_Z_OF_A_SIDE = 0.5  # so that neither sample contradicts the likeness
_SOME_VALUES, _MANY_VALUES = 20, 50  # a few values that are neither in runs nor dealt out are a category's
_MOST_RUN_ON = 0.5  # of the likeness within a run
_EVEN_FILL = 2.5  # between the fullest fifth of the values and the emptiest
_LEAST_EXPECTED = 5  # rows, as for a χ² test
_ROWS_TO_SHOW_A_SHARE = 100  # to about 0.05
_YEARS = 1700, 2100
_FEW_SHARED = 0.25  # of the rows that chance would put in values of both samples
_MOST_SHARED_LIKENESS = 0.3  # of that within a sample, for equal values to be other subjects
_SMALL_GROUP = 30  # rows. Likeness in smaller groups may pass unseen, and larger ones are seldom subjects
_TIES_BY_CHANCE = 20  # n whole numbers in a range R tie about n²/2R times; none in place of 20 has the chance e⁻²⁰
_DEALT_OUT = 0.1  # the variance of the counts over their mean, which is 1 for values drawn at random
_PILE = 10  # rows. Where subjects mostly have one row, hardly any has so many; a measurement at its limit does
_IN_RUNS = 0.9  # of the rows that could follow one with their value
_ADJACENT = 0.2  # of all rows, beyond twice those that would by chance


@dataclass(frozen=True)
class Key:
    name: str
    numbers_rows: bool  # whether it is an identifier, and so no feature
    alike: bool  # whether its rows are alike, and so one unit
    shared: bool  # whether equal values in the two samples are one subject
    effect: float  # the design effect of its most alike column


class _Likeness(NamedTuple):
    """Of rows with one value, as shares of the variance of the columns in which it shows."""

    within: float  # a sample
    across: float  # the samples
    effect: float
    series: np.ndarray  # those columns


def find_keys(
    candidates: Mapping[str, np.ndarray], features: Mapping[str, np.ndarray], y: np.ndarray
) -> tuple[list[Key], list[str]]:
    """The keys; and the categories that could as well be subjects. Columns hold both samples, H0's rows first."""
    judge, keys, doubtful = _Judge(features, y), list[Key](), list[str]()
    every = {name: _Values(codes_of(column[judge.rows]), judge.y) for name, column in candidates.items()}
    ranked = sorted(every, key=lambda name: (not names_a_subject(name), -every[name].repeated))
    for name in [name for name in ranked if every[name].repeated >= LEAST_GROUPS][:_MOST_CANDIDATES]:
        column, values = candidates[name], every[name]
        named, text = names_a_subject(name), column.dtype == object
        if values.variety < (LEAST_GROUPS if named or values.in_runs or values.even else _SOME_VALUES):
            continue
        apart, many = values.sharing < _FEW_SHARED, values.variety >= _MANY_VALUES
        numbered = named or (apart or has_digits(column) if text else _is_numbering(column, y))
        small = values.typical_size <= _SMALL_GROUP
        if values.in_runs and not (text or is_coded(column)):
            continue  # a reading that is held, or a subject's height: the order of the rows shows both
        if (likeness := judge.likeness(name, values)) is None:
            dealt = values.even and values.in_runs and values.turns > 2
            if apart and (dealt or (numbered and (text or named or values.even or values.interleaved))):
                keys.append(Key(name, True, named or (name in features and values.in_runs and small), False, 1.0))
            continue
        if values.adjacent and not (values.in_runs or named or (apart and numbered)):
            continue  # it stays put over other units, as a subject's age does
        cuts = np.flatnonzero(np.diff(values.codes)) + 1
        if values.in_runs and not named and likeness_across(likeness.series, cuts) > _MOST_RUN_ON:
            continue  # a day of a log, whose likeness runs on into the next
        if values.piles_up and not (numbered or values.in_runs):
            continue  # a reading at its floor or its limit, which makes the other columns alike too
        shared = likeness.across > _MOST_SHARED_LIKENESS * likeness.within
        if apart:  # unless the values are plainly labels, a cut on them may be what made the samples
            found = numbered or (values.interleaved and ((many and small) or values.in_runs))
        elif shared:
            found = named or (numbered and many and values.in_runs and not text)
        else:
            found = named or values.in_runs or (numbered and many and likeness.within > _PLAIN_LIKENESS)
        if found:
            keys.append(Key(name, numbered, True, shared, likeness.effect))
        elif shared and many and (text or numbered):
            doubtful.append(name)
    return keys, doubtful


def is_one_subject(column: np.ndarray, name: str, features: Mapping[str, np.ndarray], y: np.ndarray) -> bool:
    """For a declared group: whether equal values in the two samples may be one subject, or are numbers used again."""
    judge = _Judge(features, y)
    values = _Values(codes_of(column[judge.rows]), judge.y)
    if not values.counts.all(axis=0).any():
        return False
    if values.count < 3 * LEAST_GROUPS or (likeness := judge.likeness(name, values)) is None:
        return True
    return bool(likeness.across > _MOST_SHARED_LIKENESS * likeness.within)


def never_repeats(column: np.ndarray) -> bool:
    """Text that is all different, or whole numbers so dense that chance would have repeated twenty of them."""
    some = column[spaced(len(column), _ROWS_TO_JUDGE)]
    if column.dtype == object:
        return len(set(some)) == len(some) >= _SOME_VALUES
    if len(some) < _SOME_VALUES or np.isnan(some[:64]).any() or (some[:64] % 1).any() or (some % 1).any():
        return False
    if (column[1:] > column[:-1]).all():
        return len(column) ** 2 > 2 * _TIES_BY_CHANCE * (float(column[-1]) - float(column[0]))
    return len(some) ** 2 > 2 * _TIES_BY_CHANCE * (float(some.max()) - float(some.min())) and len(
        np.unique(some)
    ) == len(some)


class _Values:
    """One column's values, with the rows of each in each sample."""

    def __init__(self, codes: np.ndarray, y: np.ndarray) -> None:
        self.codes, self.y, self.present = codes, y, ~np.isnan(codes)

    @cached_property
    def repeated(self) -> int:
        """How many values repeat within a sample; 0 if too few rows do to matter."""
        ordered = [np.sort(self.codes[self.present & side]) for side in (~self.y, self.y)]
        repeats = [own[1:][own[1:] == own[:-1]] for own in ordered]
        often = sum(map(len, repeats)) >= max(_LEAST_REPEATS, _LEAST_REPEATING * len(self.codes))
        return len(np.unique(np.concatenate(repeats))) if often else 0

    @cached_property
    def index(self) -> np.ndarray:
        return np.unique(self.codes[self.present], return_inverse=True)[1]

    @cached_property
    def count(self) -> int:
        return int(self.index.max(initial=-1)) + 1

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sums(np.ones(len(self.codes)))

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """(sample, value)."""
        cell = self.index + self.count * self.y[self.present]
        return np.bincount(cell, terms[self.present], 2 * self.count).reshape(2, -1)

    @cached_property
    def sharing(self) -> float:
        """The smaller sample's rows whose value the other has, over the number that chance would give."""
        totals, small = self.counts.sum(axis=0), int(self.counts.sum(axis=1).argmin())
        share = self.counts[small].sum() / totals.sum()
        expected = np.sum(totals * share * (1 - share ** (totals - 1)))
        return (
            float(self.counts[small] @ (self.counts[1 - small] > 0) / expected) if expected > _LEAST_EXPECTED else 1.0
        )

    @cached_property
    def variety(self) -> float:
        """The number of equally common values that would tie as often, in the sample where that is larger.
        If the samples share no value, theirs add up.

        It is 0 if one value, or a gap, holds a good part of either sample: no subject does.
        """
        gaps = np.bincount(self.y[~self.present], minlength=2)
        if any(
            max(own.max(), gap * own.any()) > own.sum() / 3 > 0
            for own, gap in zip(self.counts, gaps)
            if own.sum() > _ROWS_TO_SHOW_A_SHARE
        ):
            return 0.0
        each = [own.sum() ** 2 / (own @ own) for own in self.counts if own.max() > 1]
        return float(max(each) if self.counts.all(axis=0).any() else sum(each))

    @property
    def typical_size(self) -> float:
        """Of the group that a typical row is in."""
        return float(np.square(self.counts).sum() / self.counts.sum())

    @property
    def piles_up(self) -> bool:
        """Whether most values of a sample occur once, and yet one has many rows."""
        return any(own.max() >= _PILE and np.median(own[own > 0]) == 1 for own in self.counts)

    @property
    def even(self) -> bool:
        """Whether the values were dealt out, far more evenly than chance."""
        return all(own[own > 0].var() < _DEALT_OUT * own[own > 0].mean() for own in self.counts if own.any())

    @property
    def turns(self) -> int:
        """How often the values, in their order, pass from one sample to the other."""
        return int(np.count_nonzero(np.diff(self.counts[0] > self.counts[1])))

    @property
    def interleaved(self) -> bool:
        return bool(self.turns > max(LEAST_GROUPS - 1, np.count_nonzero(self.counts, axis=1).min() / 4))

    @cached_property
    def _runs(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.index + self.count * self.y[self.present])))

    @property
    def in_runs(self) -> bool:
        """Whether a value's rows follow each other, nearly always."""
        return bool(len(self.index) - self._runs > _IN_RUNS * (len(self.index) - np.count_nonzero(self.counts)))

    @property
    def adjacent(self) -> bool:
        """Whether equal values follow each other far more often than by chance."""
        chance = np.sum(np.square(self.counts).sum(axis=1) / np.maximum(self.counts.sum(axis=1), 1) - 1)
        return len(self.index) - self._runs > 2 * chance + _ADJACENT * len(self.index)


class _Judge:
    def __init__(self, features: Mapping[str, np.ndarray], y: np.ndarray) -> None:
        self.rows = np.concatenate([own[spaced(len(own), _ROWS_TO_JUDGE)] for own in map(np.flatnonzero, (~y, y))])
        self.y, self._features = y[self.rows], features

    @cached_property
    def _series(self) -> dict[str, np.ndarray]:
        """Each column's level, centred in each sample and of variance 1."""
        found = {}
        for name, column in list(self._features.items())[:_COLUMNS_TO_JUDGE]:
            level = level_and_size(codes_of(column[self.rows]), spaced(len(self.rows)))[0].astype(float)
            level -= (np.bincount(self.y, level) / np.bincount(self.y))[self.y.astype(int)]
            if level.std() > 1e-6:
                found[name] = level / level.std()
        return found

    def likeness(self, name: str, values: _Values) -> _Likeness | None:
        counts, found = values.counts, []
        for other, level in self._series.items():
            if other != name:
                means = values.sums(level) / np.maximum(counts, 1)
                within = (values.sums(level**2) - counts * means**2).sum(axis=1)
                if sides := [own for side in zip(means, counts, within) if (own := _between(*side))]:
                    pairs = np.sqrt(counts[0] * counts[1])
                    across = pairs @ (means[0] * means[1]) / max(pairs.sum(), 1)
                    near, far, z = np.transpose(sides)
                    found.append((z.sum() / len(z) ** 0.5, z.min(), near.mean(), far.mean(), across, level))
        sudden = [
            own for own in found if own[2] > max(_LEAST_LIKENESS, _SUDDEN * own[3]) and own[1] > _LEAST_Z_OF_A_SIDE
        ]
        if not sudden:
            return None
        z, _, near, _, across = np.transpose([own[:5] for own in sudden])
        together = sum(own[0] for own in found) / len(found) ** 0.5 if 2 * len(sudden) > len(found) else 0
        if max(z.max(), together) < _LEAST_Z:
            return None
        best, size = z > z.max() / 2, values.typical_size
        series = np.array([own[5] for own, kept in zip(sudden, best) if kept])
        return _Likeness(near[best].mean(), across[best].mean(), 1 + (size - 1) * min(near.max(), 1), series)


def _between(means: np.ndarray, counts: np.ndarray, within: float) -> tuple[float, float, float] | None:
    """The variance between values, from the differences to the next value's mean and to the third next; and its z.

    Means m of c rows give each difference the precision p = 1/(1/c + 1/c′), and E[p·(m − m′)²] = σ² + 2p·τ², with σ²
    the variance within a value and τ² that between values. Unlike the usual analysis of variance, a smooth trend adds
    little. With τ = 0, the mean of k such squares has the relative variance 3/k (von Neumann and others, 1941), and
    σ² on f degrees of freedom has 2/f, so z = log(mean square / σ²) / √(3/k + 2/f).
    """
    means, counts = means[counts > 0], counts[counts > 0]
    if len(counts) < LEAST_GROUPS or (freedom := counts.sum() - len(counts)) < _LEAST_REPEATS / 2:
        return None
    noise, found = max(within / freedom, 1e-3), []
    for lag in (1, 3):
        tied = np.maximum(counts[lag:], counts[:-lag]) > 1  # since ties, and so `noise`, come from where rows crowd
        precision = (1 / (1 / counts[lag:] + 1 / counts[:-lag]))[tied]
        found.append((precision @ np.square(means[lag:] - means[:-lag])[tied] / len(precision), 2 * precision.mean()))
    near, far = ((square - noise) / size for square, size in found)
    return near, far, np.log(found[0][0] / noise + 1e-9) / np.sqrt(3 / len(precision) + 2 / freedom)


def has_digits(column: np.ndarray) -> bool:
    return all(re.search(r"\d", text) for text in column[spaced(len(column), 50)] if text)


def _is_numbering(column: np.ndarray, y: np.ndarray) -> bool:
    """Whole numbers that leave few gaps, and are as common at their ends as in their middle; but no years or ages."""

    def evenly_filled(part: np.ndarray) -> bool:
        values, counts = np.unique(part[~np.isnan(part)], return_counts=True)
        if len(values) < LEAST_GROUPS or (values % 1).any() or _YEARS[0] < values[0] < values[-1] < _YEARS[1]:
            return False
        fifths = [float(own.mean()) for own in np.array_split(counts, 5)]
        return 2 * len(values) > float(values[-1]) - float(values[0]) and max(fifths) < _EVEN_FILL * min(fifths)

    starts = np.nanmin(column)
    return not (starts < 0 or 1 < starts < 100) and (
        evenly_filled(column) or (evenly_filled(column[y]) and evenly_filled(column[~y]))
    )
