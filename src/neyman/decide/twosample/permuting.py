"""Pooled rows, and their labels permuted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neyman.decide.twosample.exchangeable import Units

_LABELS_AT_ONCE = 2**28
_LEAST_BUNDLES, _LARGEST_BUNDLE = 1000, 16


@dataclass(frozen=True)
class Stratum:
    """Units of `length` consecutive rows. Labels are permuted among the units of one stratum."""

    x: np.ndarray
    observed: np.ndarray  # for each unit: whether it is the sample's
    length: int = 1

    @classmethod
    def of(cls, x: np.ndarray, reference: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> "Stratum":
        pooled = np.r_[sample, reference]
        order = rng.permutation(len(pooled))  # so that nothing chosen from the rows can depend on their labels
        return cls(x[pooled[order].ravel()], order < len(sample), pooled.shape[1])

    @property
    def labels(self) -> np.ndarray:
        return np.repeat(self.observed, self.length)


def strata_of(x: np.ndarray, units: Units, bundled: bool, rng: np.random.Generator) -> list[Stratum]:
    """Large samples of independent rows are `bundled` at random, which is as exact and divides the cost.

    A real difference widens the null law of bundles, but with a thousand of them only by z²/1000 in variance.
    """
    sides = units.reference, units.sample
    size = min(_LARGEST_BUNDLE, min(map(len, sides)) // _LEAST_BUNDLES)
    if not bundled or size < 2 or units.sample.shape[1] > 1:
        return [Stratum.of(x, *sides, rng)]
    (single0, rest0), (single1, rest1) = (np.split(rng.permutation(own), [size + len(own) % size]) for own in sides)
    return [Stratum.of(x, rest0.reshape(-1, size), rest1.reshape(-1, size), rng), Stratum.of(x, single0, single1, rng)]


def labellings(strata: Sequence[Stratum], permutations: int, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Batches, each with a (labelling, unit) array for each stratum. The first labelling is the observed one."""
    at_once = int(np.clip(_LABELS_AT_ONCE // len(strata[0].observed), 1, 1024))
    for start in range(0, permutations + 1, at_once):
        batch = [np.zeros((min(at_once, permutations + 1 - start), len(own.observed)), bool) for own in strata]
        for labels, own in zip(batch, strata):
            size = int(own.observed.sum())
            for row in labels:
                row[rng.choice(len(row), size, replace=False, shuffle=False)] = True
            if not start:
                labels[0] = own.observed
        yield batch
