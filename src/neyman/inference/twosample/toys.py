"""The null law of the weighted statistic: the sums of a few hundred toys in each of some parts of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.cluster import spread
from neyman.inference.twosample.event_count import Expected, parts_of_a_normal_score
from neyman.inference.twosample.pooled import Pooled
from neyman.inference.twosample.scoring import ROWS_AT_ONCE
from neyman.inference.twosample.views.coordinates import ROWS_TO_PLACE, Basis
from neyman.inference.twosample.views.view import View
from neyman.inference.twosample.weighted_scores import NUMBER_AT, Moments, Scores, Weighting
from neyman.progress import progress
from neyman.stats.far_tails import PARTS, Recombined, replicates_for

_TOYS_AT_ONCE = 256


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
        some = basis(typical := pooled.typical(ROWS_TO_PLACE, rng))
        moments = [Moments.of(own, typical, some) for own in views]
        sample, reference = (Weighting.of(pooled.weights[side]) for side in (pooled.in_sample, ~pooled.in_sample))
        scores = Scores(views, basis, moments, sample, reference, expected)
        width, seeds = int(scores.starts[-1]), rng.spawn(PARTS)
        count, ends = replicates_for(PARTS, width), np.linspace(0, len(pooled.x), PARTS + 1).astype(int)

        def part(k: int) -> np.ndarray:
            """The last of its sums are the observed ones."""
            sums, runs = np.zeros((count + 1, width), np.float32), _runs(ends[k], ends[k + 1])
            for rows, drawn in zip(runs, pooled.toys(runs, count, seeds[k])):
                sums += scores.sums(pooled.x[rows], *map(np.vstack, zip(drawn, pooled.seen(rows))))
            return sums

        table = np.empty((PARTS, count + 1, width), np.float32)
        with progress("Drawing toys", PARTS, "parts") as bar:
            for k, own in enumerate(spread(part, range(PARTS))):
                table[k] = own
                bar.update()
        table, seen = table[:, :-1], table[:, -1:].sum(axis=0)
        table[:, :, NUMBER_AT] = parts_of_a_normal_score(count, rng)
        means = np.abs(table.mean(axis=1).sum(axis=0)) + np.float32(1e-5)
        return cls(replace(scores, means=means), Recombined(table), seen)

    def seen_with(self, more: Pooled) -> np.ndarray:
        return sum((self.scores.sums(more.x[rows], *more.seen(rows)) for rows in _runs(0, len(more.x))), self.seen)

    def evidence(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(view, toy)."""
        sizes = np.diff([*range(0, count, _TOYS_AT_ONCE), count])
        return np.hstack([self.scores.evidence(self.null.draw(size, rng)[1]) for size in sizes])


def _runs(start: int, end: int) -> list[slice]:
    return [slice(at, min(at + ROWS_AT_ONCE, end)) for at in range(start, end, ROWS_AT_ONCE)]
