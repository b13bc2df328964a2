"""Pooled rows, and their labels permuted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.inference.twosample.exchangeable import Design, Side

_BYTES_AT_ONCE = 2**28
_LEAST_BUNDLES, _LARGEST_BUNDLE = (
    1000,
    16,
)  # see `strata_of`; judged large enough that the features cost most
_LEAST_IN_A_PART = 10  # runs; smaller parts would leave far fewer permutations than the whole has


@dataclass(frozen=True)
class Stratum:
    """Runs of consecutive rows, which each take a label. Labels are permuted among the runs of one stratum."""

    x: np.ndarray
    observed: np.ndarray  # for each run: whether it is the sample's
    sizes: np.ndarray
    bundled: bool = True  # a run is a bundle of as many units as it has rows; or else one unit, the mean of its rows
    paired: bool = False  # labels only swap between runs 2k and 2k + 1

    @classmethod
    def of(cls, x: np.ndarray, design: Design, bundled: bool, rng: np.random.Generator) -> Stratum:
        sample, reference = design.sample, design.reference
        pooled = Side(np.r_[sample.rows, reference.rows], np.r_[sample.sizes, reference.sizes])
        # In random order, so that nothing chosen from the rows can depend on their labels.
        if design.paired:
            order = rng.permuted(rng.permutation(len(sample))[:, None] + np.array([0, len(sample)]), axis=1).ravel()
        else:
            order = rng.permutation(len(pooled))
        pooled = pooled.take(order)
        return cls(x[pooled.rows], order < len(sample), pooled.sizes, bundled, design.paired)

    @property
    def labels(self) -> np.ndarray:
        return np.repeat(self.observed, self.sizes)

    @property
    def units(self) -> np.ndarray:
        """How many are the sample's, and how many there are."""
        labels = self.labels if self.bundled else self.observed
        return np.array([labels.sum(), len(labels)])

    def dealt(self, most: int) -> list[Stratum]:
        """Into at most so many, each with its share of both samples."""
        runs = np.arange(len(self.sizes))
        count = max(min(most, self.observed.sum(), (~self.observed).sum(), len(runs) // _LEAST_IN_A_PART), 1)
        part = (runs // 2 if self.paired else np.argsort(np.argsort(self.observed, kind="stable"))) % count
        return [
            replace(self, x=self.x[np.repeat(own, self.sizes)], observed=self.observed[own], sizes=self.sizes[own])
            for own in part == np.arange(count)[:, None]
        ]


def strata_of(x: np.ndarray, design: Design, may_bundle: bool, rng: np.random.Generator) -> list[Stratum]:
    """Large samples of independent rows are bundled at random, which is as exact and divides the cost.

    A real difference widens the null law of bundles, but with a thousand of them only by z²/1000 in variance.
    """
    sides = design.reference, design.sample
    size = min(_LARGEST_BUNDLE, min(map(len, sides)) // _LEAST_BUNDLES)
    single = not design.paired and all(len(side.rows) == len(side) for side in sides)
    if not (may_bundle and single) or size < 2:
        return [Stratum.of(x, design, single, rng)]
    singles, rests = zip(*(np.split(rng.permutation(side.rows), [size + len(side) % size]) for side in sides))
    bundles = (Side(rows, np.full(len(rows) // size, size)) for rows in rests)
    return [Stratum.of(x, Design(*own), True, rng) for own in (bundles, map(Side.single, singles))]


def labellings(strata: Sequence[Stratum], permutations: int, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Batches, each with a (labelling, run) array for each stratum. The first labelling is the observed one."""
    at_once = int(np.clip(_BYTES_AT_ONCE // len(strata[0].observed), 1, 1024))
    for start in range(0, permutations + 1, at_once):
        count = min(at_once, permutations + 1 - start)
        batch = [_permuted(own, count, rng) for own in strata]
        for labels, own in zip(batch, strata) if not start else ():
            labels[0] = own.observed
        yield batch


def _permuted(stratum: Stratum, count: int, rng: np.random.Generator) -> np.ndarray:
    labels, size = np.zeros((count, len(stratum.observed)), bool), int(stratum.observed.sum())
    for row in labels:
        chosen = 2 * np.arange(size) + rng.integers(2, size=size) if stratum.paired else None
        row[rng.choice(len(row), size, replace=False, shuffle=False) if chosen is None else chosen] = True
    return labels
