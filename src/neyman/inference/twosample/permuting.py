"""Pooled rows, and their labels permuted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neyman.inference.twosample.exchangeable import Design, Side

_BYTES_AT_ONCE = 2**28
_LEAST_BUNDLES, _LARGEST_BUNDLE = (
    1000,
    16,
)  # see `strata_of`; judged large enough that the features cost most
# A reference that lacks heavy rows somewhere shows a false excess there, and too little variance as well.
_MARGIN = 1.08  # on the toys' variance; without it, a level of 0.05 came to 0.07 for lognormal and Pareto weights
# `python -m benchmarks.two_sample --repeats 0` measures the level with it.


@dataclass(frozen=True)
class Stratum:
    """Runs of consecutive rows, which each take a label. Labels are permuted among the runs of one stratum."""

    x: np.ndarray
    observed: np.ndarray  # for each run: whether it is the sample's
    sizes: np.ndarray
    bundled: bool = True  # a run is a bundle of as many units as it has rows; or else one unit, the mean of its rows
    paired: bool = False  # labels only swap between runs 2k and 2k + 1
    # For weighted single rows: 1 in the sample; the reference's sum to its effective size.
    masses: np.ndarray | None = None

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
        own = design.weights
        masses = None if own is None else np.r_[np.ones(len(sample)), own * own.sum() / (own @ own)][order]
        return cls(x[pooled.rows], order < len(sample), pooled.sizes, bundled, design.paired, masses)

    @classmethod
    def of_rows(cls, x: np.ndarray, labels: np.ndarray, masses: np.ndarray | None = None) -> Stratum:
        return cls(x, labels, np.ones(len(x), int), masses=masses)

    @property
    def labels(self) -> np.ndarray:
        return np.repeat(self.observed, self.sizes)

    @property
    def units(self) -> np.ndarray:
        """How many are the sample's, and how many there are."""
        labels = self.labels if self.bundled else self.observed
        return np.array([labels.sum(), len(labels) if self.masses is None else self.masses.sum()])

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean π and the variance v of each weighted row's label. With equal weights, it is 1 with the chance λ.

        With λ the sample's share of the mass and π = λ·mass, a feature's score is Σ(label − π)g. Its null variance is
        n(1 − λ)²E g² + Σπ²g² over the reference. For any κ, that is the mean of Σvg² with v = π(π + κ) in the reference
        and v = (1 − λ)(1 − λ − κ) in the sample.
        """
        assert self.masses is not None
        share = self.observed.sum() / self.masses.sum()
        means = share * self.masses
        slope = max(1 - 2 * share, -means[~self.observed].min())
        return means, np.where(self.observed, (1 - share) * (1 - share - slope), means * (means + slope))


def strata_of(x: np.ndarray, design: Design, may_bundle: bool, rng: np.random.Generator) -> list[Stratum]:
    """Large samples of independent rows are bundled at random, which is as exact and divides the cost.

    A real difference widens the null law of bundles, but with a thousand of them only by z²/1000 in variance.
    """
    sides = design.reference, design.sample
    size = min(_LARGEST_BUNDLE, min(map(len, sides)) // _LEAST_BUNDLES)
    single = not design.paired and all(len(side.rows) == len(side) for side in sides)
    if not (may_bundle and single) or size < 2 or design.weights is not None:
        return [Stratum.of(x, design, single, rng)]
    singles, rests = zip(*(np.split(rng.permutation(side.rows), [size + len(side) % size]) for side in sides))
    bundles = (Side(rows, np.full(len(rows) // size, size)) for rows in rests)
    return [Stratum.of(x, Design(*own), True, rng) for own in (bundles, map(Side.single, singles))]


def labellings(strata: Sequence[Stratum], permutations: int, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Batches, each with a (labelling, run) array for each stratum. The first labelling is the observed one."""
    bytes_each = 1 if strata[0].masses is None else 4
    at_once = int(np.clip(_BYTES_AT_ONCE // bytes_each // len(strata[0].observed), 1, 1024))
    for start in range(0, permutations + 1, at_once):
        count = min(at_once, permutations + 1 - start)
        batch = [(_permuted if own.masses is None else _toys)(own, count, rng) for own in strata]
        for labels, own in zip(batch, strata) if not start else ():
            labels[0] = own.observed
        yield batch


def _permuted(stratum: Stratum, count: int, rng: np.random.Generator) -> np.ndarray:
    labels, size = np.zeros((count, len(stratum.observed)), bool), int(stratum.observed.sum())
    for row in labels:
        chosen = 2 * np.arange(size) + rng.integers(2, size=size) if stratum.paired else None
        row[rng.choice(len(row), size, replace=False, shuffle=False) if chosen is None else chosen] = True
    return labels


def _toys(stratum: Stratum, count: int, rng: np.random.Generator) -> np.ndarray:
    """What stands for permuted labels where rows have weights. Each label keeps its value or takes one other.

    A label with the mean π and variance v of `Stratum.moments` was seen at π + e. The only law on two points with that
    value, mean and variance has the other at π − v/e, with the chance e²/(e² + v). Labels are drawn independently,
    as the multipliers of a wild bootstrap are (Wu, 1986), and then shifted in proportion to π so that they sum to n.
    So Σ label·g has the mean Σπg and the variance Σv(g − ḡ)², where ḡ = Σπg/n.
    """
    observed, (means, variances) = stratum.observed, stratum.moments()
    residuals, variances = observed - means, _MARGIN * variances
    chances, others = residuals**2 / (residuals**2 + variances), means - variances / residuals
    labels = np.empty((count, len(observed)), np.float32)
    for row in labels:
        toy = np.where(rng.random(len(row)) < chances, others, observed)
        row[:] = toy - means * (toy.sum() / observed.sum() - 1)
    return labels
