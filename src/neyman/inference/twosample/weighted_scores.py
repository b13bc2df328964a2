"""The default statistic for weighted rows, or with an expected number of events.

With the weights b and a of `pooled.py`, a centred feature has the score D = Σbg − Σag, and the variance
Σb²g² + Σa²g². Each toy is divided by its own estimate of that, which keeps the level where the cells miss how the
weights go with the columns (Chung and Romano, 2013). For unit weights b, Σag² estimates Σb²g² too, and the better the
larger the reference is. It gets the share that leaves the estimate the same in all toys of an equally weighted one.

Given the number of events, the shape is independent of it. So toys draw that number apart, from Poisson's law.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neyman.inference.twosample.event_count import Expected
from neyman.inference.twosample.scoring import LEAST_OUTSIDE, bayes_factors, binomial_halves, total_evidence
from neyman.inference.twosample.views.coordinates import Basis, Coordinates, codes_in
from neyman.inference.twosample.views.view import View, groups_of

NUMBER_AT = 4  # a toy's sums begin with Σb, Σa, Σb² and Σa², and then the normal score of its number of events
# The rest are judgements that treat all toys alike.
_LEAST_VARIANCE = 0.5  # of its mean over toys, since signed weights can cancel it
_HEAVY_SHARE = 0.15  # of a side's total, which the rows that count as heavy make up
_EXCESS = 0.9  # the prior chance that a difference from an expected number of events adds to it
_SHARE_OF_THE_NUMBER = 6  # of the level; as much as the means have, since a wrong rate is as common
NUMBER = "the number of events"
_NUMBER = View(NUMBER, np.asarray, groups_of(1, [1]), _SHARE_OF_THE_NUMBER)


class Moments(NamedTuple):
    centre: np.ndarray
    reach: np.ndarray  # E g⁴/E g² about that centre: the size of g² at the rows that make up its variance

    @classmethod
    def of(cls, view: View, x: np.ndarray, rows: Coordinates) -> Moments:
        centre = (features := _features_of(view, x, rows)).mean(axis=1, dtype=np.float32)
        if view.counts:
            return cls(centre, np.ones_like(centre))
        squares = np.square(features - centre[:, None])
        return cls(centre, np.vecdot(squares, squares) / (squares.sum(axis=1) + np.float32(1e-12)))


@dataclass(frozen=True)
class Weighting:
    """Of one side."""

    usual: float = 1.0  # Σw²/Σw: the weight of equal rows that are as precise
    heavy: float = 1.0  # of a row that any set may lack by chance
    is_even: bool = True

    @classmethod
    def of(cls, weights: np.ndarray) -> Weighting:
        if not len(weights):
            return cls()
        sizes, usual = np.abs(weights), float(weights @ weights / weights.sum())
        heavy = float(np.quantile(sizes, 1 - _HEAVY_SHARE, weights=sizes, method="inverted_cdf"))
        return cls(usual, max(usual, heavy), not np.ptp(weights))

    def unit(self, inside: np.ndarray, noise: np.ndarray, means: Sequence[np.ndarray]) -> np.ndarray:
        """The weight of equal rows that a set's are as precise as (Bohm and Zech, 2014), had it one heavy row more.

        `means` are those of `inside` and `noise` over toys, and show where weights are larger than elsewhere.
        """
        heavy = np.maximum(means[1] / (means[0] + np.float32(self.usual)), np.float32(self.heavy))
        return (noise + heavy**2) / (inside + heavy)


@dataclass(frozen=True)
class Scores:
    """From weights to sums, and from sums to each view's evidence."""

    shapes: Sequence[View]
    basis: Basis
    moments: Sequence[Moments]  # of each view's features
    sample: Weighting
    reference: Weighting
    expected: Expected | None
    means: np.ndarray | None = None  # of the sums over toys

    @cached_property
    def views(self) -> list[View]:
        return [*self.shapes, *([_NUMBER] if self.expected else ())]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([NUMBER_AT + 1, *(self._kinds(own) * own.groups.shape[1] for own in self.shapes)])

    def sums(self, x: np.ndarray, plus: np.ndarray, minus: np.ndarray) -> np.ndarray:
        """(toy, sum), from b and a as (toy, row)."""
        rows, each = self.basis(x), (plus, minus, plus * plus, minus * minus)
        net, noise = plus - minus, (1 - self._borrowed) * each[2] + each[3] + self._borrowed * minus
        parts = [np.column_stack([*(own.sum(axis=1) for own in each), np.zeros(len(plus))])]
        for view, (centre, _) in zip(self.shapes, self.moments):
            features = _features_of(view, x, rows)
            if not view.counts:
                features = features - centre[:, None]
                parts += [net @ features.T, noise @ np.square(features).T]
            elif self.sample.is_even and self.reference.is_even:  # b then tells a, which saves two products
                others = features.sum(axis=1) - (chosen := plus @ features.T)
                parts += [chosen, self.reference.usual * others, self.reference.usual**2 * others]
            else:
                parts += [own @ features.T for own in (plus, minus, each[3], each[2])[: self._kinds(view)]]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def evidence(self, sums: np.ndarray, events: float | None = None) -> np.ndarray:
        """(view, toy). Observed rows give their number of `events`."""
        number = self.number(sums, events)
        found = np.array([total_evidence(self.by_group(k, sums, number)) for k in range(len(self.shapes))], float)
        if number is None:
            return found
        of_number = _favouring_excess(_NUMBER, number)[:, 0]
        found[[not own.counts for own in self.shapes]] += np.logaddexp(0, of_number)  # it may change too, or not
        return np.vstack([found, of_number])

    def number(self, sums: np.ndarray, events: float | None) -> np.ndarray | None:
        """(toy, 1): the z of the number of events, if that is tested."""
        if not self.expected:
            return None
        counts = self.expected.number_at(sums[:, NUMBER_AT, None]) if events is None else np.full((1, 1), events)
        return self.expected.signed_root(counts).astype(np.float32)

    def by_group(self, k: int, sums: np.ndarray, number: np.ndarray | None) -> np.ndarray:
        """(toy, group): the log Bayes factor of each alternative of one view."""
        assert self.means is not None
        view, place, totals = self.shapes[k], slice(*self.starts[k : k + 2]), sums[:, :NUMBER_AT].T[..., None]
        own, means = (np.split(each[..., place], self._kinds(view), axis=-1) for each in (sums, self.means))
        if not view.counts:
            return bayes_factors(view, self._of_scores(own, means, totals, self.moments[k].reach))
        share = np.minimum(self.moments[k].centre, 1 - LEAST_OUTSIDE)
        halves, excess = self._of_counts(own, means, totals, share)
        if number is None:
            return bayes_factors(view, halves / (1 - share))
        # Events that are added to a set raise the number of all too.
        return _favouring_excess(view, np.copysign(np.sqrt(2 * halves), excess) + np.sqrt(share) * number)

    def _kinds(self, view: View) -> int:
        """Of sums for each feature: D and its variance; or for an indicator Σbg, Σag, Σa²g, and Σb²g if it differs."""
        return 4 - self.sample.is_even if view.counts else 2

    @property
    def _borrowed(self) -> float:
        return max(1 - self.reference.usual, 0) * self.sample.is_even

    def _of_scores(
        self, own: list[np.ndarray], means: list[np.ndarray], totals: np.ndarray, reach: np.ndarray
    ) -> np.ndarray:
        """z²/2, with one heavy row more. A toy's size is not quite the sample's, so its variance is scaled to it."""
        whole = totals[2] + totals[3]
        scale = whole / np.maximum(whole + self._borrowed * (totals[1] - totals[2]), _LEAST_VARIANCE * whole + 1e-9)
        lacking = sum(side.heavy**2 for side in (self.sample, self.reference) if not side.is_even) * reach
        return np.square(own[0]) / (2 * (np.maximum(own[1], _LEAST_VARIANCE * means[1]) * (scale + 1e-9) + lacking))

    def _of_counts(
        self, own: list[np.ndarray], means: list[np.ndarray], totals: np.ndarray, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The binomial log-likelihood ratio, and the sample's excess. A negative sum counts for the other side."""

        def with_the_rest(inside: np.ndarray, whole: np.ndarray) -> np.ndarray:
            """The totals are matched, so heavy rows outside a set add to its noise too."""
            return np.maximum((1 - share) * inside + share**2 / (1 - share) * (whole - inside), 0)

        scale = np.abs(totals[0] / np.where(totals[1] == 0, 1, totals[1]))
        excess, noise = own[0] - own[1] * scale, with_the_rest(own[2], totals[3]) * scale**2
        common = np.maximum(np.minimum(own[0], own[0] - excess), 0)
        seen, wanted = common + np.maximum(excess, 0), common + np.maximum(-excess, 0)
        unit = self.reference.unit(wanted, noise, means[1:3])
        if self.sample.is_even:
            return np.maximum(binomial_halves(seen, wanted / unit, unit / (1 + unit)), 0), excess
        its_noise = with_the_rest(own[3], totals[2])
        its_unit = self.sample.unit(seen, its_noise, means[::3])
        halves = binomial_halves(seen / its_unit, wanted / unit, unit / (its_unit + unit))
        # Where a background is subtracted, the noise does not fall with the sum as Poisson's would.
        return np.clip(halves, 0, np.square(excess) / (2 * (noise + its_noise) + 1e-9)), excess


def _features_of(view: View, x: np.ndarray, rows: Coordinates) -> np.ndarray | sparse.csr_array:
    """(feature, row)."""
    if view.coded is None:
        return view.features(rows)
    places = codes_in(x, view.coded), np.arange(len(x))
    return sparse.csr_array((np.ones(len(x), np.float32), places), (view.groups.shape[1], len(x)))


def _favouring_excess(view: View, z: np.ndarray) -> np.ndarray:
    odds = np.where(z > 0, *np.log([2 * _EXCESS, 2 - 2 * _EXCESS], dtype=np.float32))
    return bayes_factors(view, np.square(z) * np.float32(0.5) + odds)
