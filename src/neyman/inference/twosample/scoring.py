"""The default statistic. On fixed features, the one-step fit for every permutation is one matrix product.

Take log r = Σβg + constant, with features g. At β = 0, the logistic likelihood of the labels has for each feature the
score S − nḡ, where S is its sum over the n of N units that are labelled as the sample, and the information
n(1 − n/N) Var g. Only S depends on the labels. One Newton step gains z²/2 in log-likelihood, with
z² = score²/information: the score test of Rao (1948). `summed` gives the sums, `group_evidence` turns them into Bayes
factors, `view_evidence` adds those up, and a `Combination` joins the views.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np
from scipy import sparse

from neyman.inference.twosample.permuting import Stratum
from neyman.inference.twosample.views.coordinates import Basis, codes_in
from neyman.inference.twosample.views.view import View
from neyman.parallel import in_threads
from neyman.progress import progress

ROWS_AT_ONCE = _RUNS_AT_ONCE = 1024
_LABELS_AT_ONCE = 2**23
# The rest are judgements that treat all labellings alike, so they touch the power and not the level.
_TAILS = np.array([1, 0.5, 0.2, 0.05, 0.015])  # knots of a view's null law; the last has 3 of 199 permutations past it
_STEEPEST = 5  # of −log p against the evidence, past the last knot; a Bayes factor's own slope is about 1
# So far past that knot in −log p, one count among many makes a view's evidence, with this slope.
_FAR, _FAR_SLOPE = 2, 1.1
_KNOTS_APART = 1e-3  # for heavily tied data
LEAST_OUTSIDE = 0.3  # of 1 − ḡ, so that an indicator of nearly all rows is not blown up
_LEAST_VARIANCE = 1e-5  # of a feature's mean square; less is the rounding of float32


@dataclass(frozen=True)
class Sums:
    """Of one view's features."""

    chosen: np.ndarray  # (labelling, feature), over the rows labelled as the sample
    total: np.ndarray  # Σg over all units
    squares: np.ndarray  # Σg²; for pairs, what takes its place in the variance

    def __add__(self, other: Sums) -> Sums:
        return Sums(self.chosen + other.chosen, self.total + other.total, self.squares + other.squares)


def summed(views: Sequence[View], basis: Basis, stratum: Stratum, labels: np.ndarray) -> list[Sums]:
    """`labels` is (labelling, run), and true for the sample. A labelling l has the sums S = Σ l·g."""
    dense, starts = [view for view in views if view.coded is None], np.r_[0, np.cumsum(stratum.sizes)]
    step = 2 * max(1, ROWS_AT_ONCE * len(stratum.sizes) // len(stratum.x) // 2)  # runs, in whole pairs

    def part(first: int) -> list[Sums]:
        """Features are made for few rows at a time, and meet the labels once enough runs have gathered."""
        last = min(first + _RUNS_AT_ONCE, len(stratum.sizes))
        gathered: list[list[np.ndarray]] = [[] for _ in dense]
        squares = [np.zeros(view.groups.shape[1]) for view in dense]
        for start in range(first, last, step):
            end = min(start + step, last)
            rows = basis(stratum.x[starts[start] : starts[end]])
            for k, view in enumerate(dense):
                by_run, spread = _by_run(view.features(rows), stratum, stratum.sizes[start:end])
                gathered[k].append(by_run)
                squares[k] += np.einsum("ij,ij->i", spread, spread).astype(float)
        marks = labels[:, first:last].astype(np.float32)
        joined = (np.hstack(parts) if len(parts) > 1 else parts[0] for parts in gathered)
        return [Sums(marks @ f.T, f.sum(axis=1, dtype=float), own) for f, own in zip(joined, squares)]

    totals: list[Sums] = []
    with progress("Permuting", len(stratum.sizes), "units") as bar:
        for parts in in_threads(part, range(0, labels.shape[1], _RUNS_AT_ONCE), ahead=2):
            totals = list(map(add, totals, parts)) if totals else parts
            bar.update(_RUNS_AT_ONCE)
    found = [totals.pop(0) if view.coded is None else _of_categories(view, stratum, labels) for view in views]
    if stratum.paired:  # the squares that would give unpaired units the variance Σ(g₁ − g₂)²/4 that pairs have
        return [replace(own, squares=own.squares + own.total**2 / len(stratum.sizes)) for own in found]
    return found


def _by_run(features: np.ndarray, stratum: Stratum, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each run adds to the sums, and the values whose squares give the sums' variance."""
    if stratum.bundled:
        length = int(sizes[0])
        totals = (features.reshape(-1, length) @ np.ones(length, np.float32)) if length > 1 else features
        return totals.reshape(len(features), -1), features
    means = np.add.reduceat(features, np.cumsum(sizes) - sizes, axis=1) / sizes.astype(np.float32)
    return means, means[:, ::2] - means[:, 1::2] if stratum.paired else means


def _of_categories(view: View, stratum: Stratum, labels: np.ndarray) -> Sums:
    """The same sums, of indicators that are too many to write out."""
    assert view.coded is not None
    sizes, codes = stratum.sizes, codes_in(stratum.x, view.coded)
    run = np.repeat(np.arange(len(sizes)), sizes)
    shares = np.ones(len(run), np.float32) / (1 if stratum.bundled else sizes[run].astype(np.float32))
    by_run = sparse.csr_array((shares, (codes, run)), (view.groups.shape[1], len(sizes)))
    total = by_run @ np.ones(len(sizes))
    spread = by_run[:, ::2] - by_run[:, 1::2] if stratum.paired else by_run
    parts = np.array_split(labels, 1 + labels.size // _LABELS_AT_ONCE)
    chosen = np.vstack([(by_run @ part.T.astype(np.float32, order="C")).T for part in parts])
    return Sums(chosen, total, total if stratum.bundled else spread.power(2).sum(axis=1).astype(float))


def group_evidence(view: View, sums: Sums, size: float, rows: float) -> np.ndarray:
    """(labelling, group): the log Bayes factor of each alternative, when `size` of so many units are the sample.

    Each z is N(0, 1) under the null. A normal prior on its β makes it N(0, 1 + v), with v from `view.groups`.
    Taking the features as independent, the log of the ratio of those densities is

        Σ v/(1 + v) · z²/2 − ½ log(1 + v),

    as for the approximate Bayes factor of Wakefield (2009). The group's log prior is added. For an indicator of T
    units, z²/2 gives way to the binomial log-likelihood ratio S log(S/λT) + (T − S) log((T − S)/(1 − λ)T) at λ = n/N,
    divided by 1 − T/N since n is fixed.
    """
    share, mean = size / rows, sums.total / rows
    if view.counts:  # the binomial likelihood ratio, which is z²/2 for large counts
        inside = np.clip(sums.chosen, 0, sums.total).astype(np.float32)
        total = np.maximum(sums.total, 1e-9).astype(np.float32)
        halves = binomial_halves(inside, np.maximum(total - inside, 0), np.float32(share))
        # A unit's mean of indicators varies less than one indicator does.
        dispersion = np.maximum(sums.squares / total - mean, 1e-4) / np.maximum(1 - mean, 1e-4)
        halves /= (np.maximum(1 - mean, LEAST_OUTSIDE) * np.where(sums.total > 0, dispersion, 1)).astype(np.float32)
    else:
        variance = sums.squares / rows - mean**2
        varies = variance > _LEAST_VARIANCE * sums.squares / rows + 1e-12
        scale = np.where(varies, 0.5 / np.maximum(variance * size * (1 - share), 1e-300), 0)
        halves = np.square(sums.chosen - (size * mean).astype(np.float32)) * scale.astype(np.float32)
    return bayes_factors(view, halves)


def binomial_halves(inside: np.ndarray, outside: np.ndarray, share: np.ndarray | np.float32) -> np.ndarray:
    """The log-likelihood ratio of so many in the sample and outside it, against the sample's share under the null."""
    tiny = np.float32(1e-12)  # NumPy's float32 logarithm is ten times as fast as SciPy's rel_entr
    total = inside + outside + tiny
    return inside * np.log(inside / (total * share) + tiny) + outside * np.log(outside / (total * (1 - share)) + tiny)


def bayes_factors(view: View, halves: np.ndarray) -> np.ndarray:
    """From each feature's z²/2, by the formula of `group_evidence`."""
    gains, prices = view.gains_and_prices
    return (gains @ halves.T).T - prices


def view_evidence(view: View, sums: Sums, size: float, rows: float) -> np.ndarray:
    return total_evidence(group_evidence(view, sums, size, rows))


def total_evidence(by_group: np.ndarray) -> np.ndarray:
    """For each labelling, log Σ prior · Bayes factor over the groups."""
    best = by_group.max(axis=1)
    return best + np.log(np.exp(np.maximum(by_group - best[:, None], -30)).sum(axis=1))


@dataclass(frozen=True)
class Combination:
    """The log of the views' weighted mean of 1/p: minus the log of the harmonic mean p-value (Wilson, 2019).

    A view's −log p is interpolated between the quantiles of its evidence over all labellings, and continued in a
    line past the last. All labellings are treated alike, so the level stays exact, as in the nonparametric
    combination of Pesarin (2001).
    """

    shares: np.ndarray
    knots: np.ndarray  # (view, tail)
    counts: np.ndarray  # whether each view counts rows

    @classmethod
    def of(cls, views: Sequence[View], evidence: np.ndarray) -> Combination:
        """`evidence` is (view, labelling), here and below."""
        shares = np.array([view.share for view in views])
        knots = np.quantile(evidence, 1 - _TAILS, axis=1).T + _KNOTS_APART * np.arange(len(_TAILS))
        return cls(shares / shares.sum(), knots, np.array([view.counts for view in views]))

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self.parts(evidence))

    def parts(self, evidence: np.ndarray) -> np.ndarray:
        slopes = np.minimum(np.log(_TAILS[2] / _TAILS[-1]) / (self.knots[:, -1] - self.knots[:, 2]), _STEEPEST)
        inside = [np.interp(own, knots, -np.log(_TAILS)) for own, knots in zip(evidence, self.knots)]
        past = np.maximum(evidence - self.knots[:, -1:], 0)
        straight = slopes[:, None] * past
        bent = np.minimum(straight, _FAR + _FAR_SLOPE * np.maximum(past - _FAR / slopes[:, None], 0))
        return inside + np.where(self.counts[:, None], bent, straight) + np.log(self.shares)[:, None]


def reached_by_ties(statistic: float) -> float:
    """A little under it, since float32 must not break a tie."""
    return statistic - 1e-3 * (1 + 1e-2 * abs(statistic))
