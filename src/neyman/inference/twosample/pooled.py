"""The weighted rows of both samples, and toys of them under the null.

A row has the weight b in the sample, or a in the reference. A toy keeps the rows, and draws each one's side and weight
anew: the sample's with the chance p = ā/(ā + b̄), where ā and b̄ are the mean weights in the row's cells. So b − a has
the mean 0 at every row, as the null says. Where the weights do not go with the columns there is one cell, and a toy is
much like a permutation of the weights with the labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman.inference.twosample.exchangeable import Design
from neyman.inference.twosample.weight_laws import WeightLaws
from neyman.numerics.draws import endless_draws
from neyman.stats.weights import effective_size


@dataclass(frozen=True)
class Pooled:
    """In random order. The sample's weights have the mean 1, and the reference's the same total."""

    x: np.ndarray
    in_sample: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, design: Design, rng: np.random.Generator) -> Pooled:
        reference, sample = design.weights_of_units
        weights = np.r_[sample / sample.mean(), reference * (len(sample) / reference.sum())]
        order = rng.permutation(len(weights))
        rounded = weights.astype(np.float32).astype(float)  # so that the order of a sum cannot move a cell
        return cls(x[np.r_[design.sample.rows, design.reference.rows][order]], order < len(sample), rounded[order])

    @property
    def sizes(self) -> np.ndarray:
        """The effective ones of the reference and of the sample."""
        return np.array([effective_size(self.weights[side]) for side in (~self.in_sample, self.in_sample)])

    def typical(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Rows that follow the null's law. No row's own side or weight counts, since features are made from them."""
        count, masses = len(self.x), self._chances * self._laws[0].means
        return self.x[next(endless_draws(np.arange(count), masses, min(count, most), rng))]

    def seen(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """b and a as they are, as (1, row)."""
        weights, in_sample = self.weights[None, rows].astype(np.float32), self.in_sample[rows]
        return weights * in_sample, weights * ~in_sample

    def toys(
        self, runs: Sequence[slice], count: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """b and a for each run of rows, as (toy, row). A row's toys spread evenly over its law (a Latin hypercube).

        Shuffling is slow, so all runs use the same shuffles, turned by an angle of each row's own.
        """
        most = max((rows.stop - rows.start for rows in runs), default=0)
        shuffles = rng.permuted(np.tile(np.arange(count, dtype=np.float32)[:, None] / count, most), axis=0)
        for rows in runs:
            chances = self._chances[rows]
            uniform = shuffles[:, : len(chances)] + rng.random(len(chances), np.float32)
            uniform -= np.floor(uniform)
            minus, chosen = self._laws[1].at(rows, (uniform - chances) / (1 - chances)), np.nonzero(uniform < chances)
            plus, minus[chosen] = np.zeros_like(minus), 0
            plus[chosen] = self._laws[0].at(rows.start + chosen[1], uniform[chosen] / chances[chosen[1]])
            yield plus, minus

    @cached_property
    def _laws(self) -> list[WeightLaws]:
        return [WeightLaws.of(self.x, side, self.weights) for side in (self.in_sample, ~self.in_sample)]

    @cached_property
    def _chances(self) -> np.ndarray:
        sample, reference = (own.means for own in self._laws)
        return np.minimum(reference / (reference + sample), 1 - 1e-6).astype(np.float32)
