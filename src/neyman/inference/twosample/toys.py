"""The default statistic for weighted rows, or with an expected number of events, and its null law from toys.

With the marks of `marks.py`, a centred feature has the score D = Σbg − Σag, and the variance Σb²g² + Σa²g². Each toy is
divided by its own estimate of that, which keeps the level where the cells miss how the weights go with the columns
(Chung and Romano, 2013). For unit weights b, Σag² estimates Σb²g² too, and the better the larger the reference is. It
gets the share that leaves the estimate the same in all toys when the reference's weights are equal.

Given the number of events, the shape is independent of it. So toys draw that number apart, from Poisson's law.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from neyman.cluster import spread
from neyman.inference.twosample.event_count import Expected, parts_of_a_normal_score
from neyman.inference.twosample.exchangeable import Design
from neyman.inference.twosample.marks import Marks
from neyman.inference.twosample.scoring import (
    LEAST_OUTSIDE,
    ROWS_AT_ONCE,
    bayes_factors,
    binomial_halves,
    total_evidence,
)
from neyman.inference.twosample.views.coordinates import ROWS_TO_PLACE, Basis, codes_in
from neyman.inference.twosample.views.view import View, groups_of
from neyman.numerics.draws import endless_draws
from neyman.progress import progress
from neyman.stats.far_tails import PARTS, Recombined, replicates_for
from neyman.stats.weights import effective_size

_TOTALS = 5  # a toy's sums begin with Σb, Σa, Σb², Σa² and the normal score of its number of events
_TOYS_AT_ONCE = 256
# The rest are judgements that treat all toys alike, so they touch the power and not the level.
_LEAST_VARIANCE = 0.5  # of its mean over toys, since signed weights can cancel it
_EXCESS = 0.9  # the prior chance that a difference from an expected number of events adds to it
_SHARE_OF_THE_NUMBER = 6  # of the level; as much as the means have, since a wrong rate is as common
NUMBER = View("the number of events", np.asarray, groups_of(1, [1]), _SHARE_OF_THE_NUMBER)


@dataclass(frozen=True)
class Pooled:
    """Weighted rows in random order. The sample's weights have the mean 1, and the reference's the same total."""

    x: np.ndarray
    in_sample: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, design: Design, rng: np.random.Generator) -> Pooled:
        reference, sample = design.weights_of_units
        weights = np.r_[sample / sample.mean(), reference * (len(sample) / reference.sum())]
        order = rng.permutation(len(weights))
        return cls(x[np.r_[design.sample.rows, design.reference.rows][order]], order < len(sample), weights[order])

    @property
    def masses(self) -> np.ndarray:
        """The weights, with each side's summing to its effective size."""
        masses = self.weights.copy()
        for side in (self.in_sample, ~self.in_sample):
            masses[side] *= effective_size(masses[side]) / (masses[side].sum() or 1)
        return masses

    def typical(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of equal weight that follow the pooled law, to make features from."""
        count = len(self.x)
        return self.x[next(endless_draws(np.arange(count), np.maximum(self.masses, 0), min(count, most), rng))]


@dataclass(frozen=True)
class Scores:
    """From marks to sums, and from sums to each view's evidence."""

    shapes: Sequence[View]
    basis: Basis
    centres: Sequence[np.ndarray]  # of each view's features
    usual: float  # Σa²/Σa, the weight of an equal reference that is as precise
    is_counted: bool  # whether the sample's weights are all 1
    is_even: bool  # and whether the reference's are equal too, so that b tells a
    expected: Expected | None
    means: np.ndarray | None = None  # of the sums over toys

    @cached_property
    def views(self) -> list[View]:
        return [*self.shapes, *([NUMBER] if self.expected else ())]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([_TOTALS, *((2 + own.counts) * own.groups.shape[1] for own in self.shapes)])

    @property
    def _borrowed(self) -> float:
        return max(1 - self.usual, 0) * self.is_counted

    def sums(self, x: np.ndarray, plus: np.ndarray, minus: np.ndarray) -> np.ndarray:
        """(toy, sum), from b and a as (toy, row). An indicator has Σbg, Σag and their noise; another D and its own."""
        rows, squares = self.basis(x), (plus * plus, minus * minus)
        noise = (1 - self._borrowed) * squares[0] + squares[1] + self._borrowed * minus
        counted = plus, minus, squares[1] if self.is_counted else noise
        parts = [np.column_stack([own.sum(axis=1) for own in (plus, minus, *squares, plus[:, :0])])]
        net = plus - minus
        for view, centre in zip(self.shapes, self.centres):
            features = _indicators(view, x) if view.coded is not None else view.features(rows)
            if view.counts and self.is_even:
                others = features.sum(axis=1) - (chosen := plus @ features.T)
                parts += [chosen, self.usual * others, self.usual**2 * others]
            elif view.counts:
                parts += [own @ features.T for own in counted]
            else:
                features = features - centre[:, None]
                parts += [net @ features.T, noise @ np.square(features).T]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def observed(self, pooled: Pooled) -> np.ndarray:
        """Of the rows as they are, with no number of events."""
        marks = ((pooled.weights * side)[None].astype(np.float32) for side in (pooled.in_sample, ~pooled.in_sample))
        cuts = range(ROWS_AT_ONCE, len(pooled.x), ROWS_AT_ONCE)
        return np.sum(list(map(self.sums, np.split(pooled.x, cuts), *(np.split(own, cuts, 1) for own in marks))), 0)

    def evidence(self, sums: np.ndarray, events: float | None = None) -> np.ndarray:
        """(view, toy). Observed rows give their number of `events`."""
        number = self.number(sums, events)
        found = np.array([total_evidence(self.by_group(k, sums, number)) for k in range(len(self.shapes))], float)
        if number is None:
            return found
        of_number = self._excesses(NUMBER, number)[:, 0]
        found[[not own.counts for own in self.shapes]] += np.logaddexp(0, of_number)  # it may change too, or not
        return np.vstack([found, of_number])

    def by_group(self, k: int, sums: np.ndarray, number: np.ndarray | None) -> np.ndarray:
        """(toy, group): the log Bayes factor of each alternative of one view."""
        view, place = self.shapes[k], slice(*self.starts[k : k + 2])
        own, (total, other, square, other_square, _) = sums[:, place], sums[:, :_TOTALS].T[..., None]
        assert self.means is not None
        *_, before, noises = np.split(self.means[place], 2 + view.counts)
        if not view.counts:
            scores, variances = np.split(own, 2, axis=1)
            # A toy's size is not quite the sample's.
            whole = square + other_square
            scale = whole / np.maximum(whole + self._borrowed * (other - square), _LEAST_VARIANCE * whole + 1e-9)
            variances = np.maximum(variances, _LEAST_VARIANCE * noises) * (2 * scale + 1e-9)
            return bayes_factors(view, np.square(scores) / variances)
        (seen, wanted, noise), scale = np.split(own, 3, axis=1), np.abs(total / np.where(other == 0, 1, other))
        wanted, share = wanted * scale, np.minimum(self.centres[k], 1 - LEAST_OUTSIDE)
        if self.is_counted:  # the rows in a set count as so many of equal weight (Bohm and Zech, 2014), with one usual
            usual = np.maximum(noises / (before + np.float32(self.usual)), np.float32(self.usual))
            unit = (np.maximum(noise, 0) * scale**2 + usual**2) / (np.maximum(wanted, 0) + usual)
            halves = binomial_halves(np.maximum(seen, 0), np.maximum(wanted, 0) / unit, unit / (1 + unit))
        else:
            halves = np.square(seen - wanted) / (2 * np.maximum(noise, 0) + (square + 1) / (np.abs(total) + 1))
        if number is None:
            return bayes_factors(view, halves / (1 - share))
        # Events that are added to a set raise the number of all too.
        roots = np.copysign(np.sqrt(2 * np.maximum(halves, 0)), seen - wanted)
        return self._excesses(view, roots + np.sqrt(share) * number)

    def number(self, sums: np.ndarray, events: float | None) -> np.ndarray | None:
        """(toy, 1): the z of the number of events, if that is tested."""
        if not self.expected:
            return None
        counts = self.expected.number_at(sums[:, _TOTALS - 1, None]) if events is None else np.full((1, 1), events)
        return self.expected.signed_root(counts).astype(np.float32)

    @staticmethod
    def _excesses(view: View, z: np.ndarray) -> np.ndarray:
        odds = np.where(z > 0, *np.log([2 * _EXCESS, 2 - 2 * _EXCESS], dtype=np.float32))
        return bayes_factors(view, np.square(z) * np.float32(0.5) + odds)


@dataclass(frozen=True)
class Toys:
    scores: Scores
    null: Recombined
    seen: np.ndarray  # the sums of the pooled rows as they are

    @classmethod
    def of(
        cls, views: Sequence[View], basis: Basis, pooled: Pooled, expected: Expected | None, rng: np.random.Generator
    ) -> Toys:
        """With no rows of a sample, they stand for one of unit weights."""
        x, in_sample, weights = pooled.x, pooled.in_sample, pooled.weights
        sample, reference = weights[in_sample] if in_sample.any() else np.ones(1), weights[~in_sample]
        marks, typical = Marks.of(x, in_sample, weights, sample), pooled.typical(ROWS_TO_PLACE, rng)
        some = basis(typical)
        centres = [
            (_indicators(own, typical) if own.coded is not None else own.features(some)).mean(axis=1, dtype=np.float32)
            for own in views
        ]
        usual = float(reference @ reference / reference.sum())
        scores = Scores(
            views, basis, centres, usual, not np.ptp(sample), not (np.ptp(sample) or np.ptp(reference)), expected
        )
        width, seeds = int(scores.starts[-1]), rng.spawn(PARTS)
        count, ends = replicates_for(PARTS, width), np.linspace(0, len(x), PARTS + 1).astype(int)

        def part(k: int) -> np.ndarray:
            """The last of its sums are the observed ones."""
            sums = np.zeros((count + 1, width), np.float32)
            runs = [slice(at, min(at + ROWS_AT_ONCE, ends[k + 1])) for at in range(ends[k], ends[k + 1], ROWS_AT_ONCE)]
            for rows, drawn in zip(runs, marks.draws(runs, count, seeds[k])):
                seen = weights[rows] * in_sample[rows], weights[rows] * ~in_sample[rows]
                sums += scores.sums(x[rows], *(np.vstack(own, dtype=np.float32) for own in zip(drawn, seen)))
            return sums

        table = np.empty((PARTS, count + 1, width), np.float32)
        with progress("Drawing toys", PARTS, "parts") as bar:
            for k, own in enumerate(spread(part, range(PARTS))):
                table[k] = own
                bar.update()
        table, seen = table[:, :-1], table[:, -1:].sum(axis=0)
        table[:, :, _TOTALS - 1] = parts_of_a_normal_score(count, rng)
        means = np.abs(table.mean(axis=1).sum(axis=0)) + np.float32(1e-5)
        return cls(replace(scores, means=means), Recombined(table), seen)

    def evidence(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(view, toy)."""
        sizes = np.diff([*range(0, count, _TOYS_AT_ONCE), count])
        return np.hstack([self.scores.evidence(self.null.draw(size, rng)[1]) for size in sizes])


def _indicators(view: View, x: np.ndarray) -> sparse.csr_array:
    assert view.coded is not None
    places = codes_in(x, view.coded), np.arange(len(x))
    return sparse.csr_array((np.ones(len(x), np.float32), places), (view.groups.shape[1], len(x)))
