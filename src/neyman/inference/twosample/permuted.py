"""The views' evidence under permutations, and the far tail of their statistic."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from neyman.cluster import spread
from neyman.inference.twosample.permuting import Stratum, labellings
from neyman.inference.twosample.scoring import Combination, Sums, summed, view_evidence
from neyman.inference.twosample.views.coordinates import Basis
from neyman.inference.twosample.views.view import View
from neyman.parallel import in_threads
from neyman.stats.far_tails import PARTS, Recombined, replicates_for


class Permuted(NamedTuple):
    views: list[View]
    basis: Basis
    strata: list[Stratum]
    units: list[float]  # of the sample, and in all
    evidence: np.ndarray  # (view, labelling)
    seen: list[Sums]  # of the observed labelling

    @classmethod
    def of(
        cls, views: list[View], basis: Basis, strata: list[Stratum], permutations: int, rng: np.random.Generator
    ) -> Permuted:
        units = np.sum([own.units for own in strata], axis=0).tolist()

        def of_batch(batch: list[np.ndarray]) -> tuple[list[np.ndarray], list[Sums]]:
            each = zip(*(summed(views, basis, own, labels) for own, labels in zip(strata, batch)))
            sums = [reduce(add, own) for own in each]
            evidence = list(in_threads(lambda pair: view_evidence(*pair, *units), zip(views, sums)))
            return evidence, [replace(own, chosen=own.chosen[:1].copy()) for own in sums]

        evidence, firsts = zip(*spread(of_batch, labellings(strata, permutations, rng), threads=False))
        return cls(views, basis, strata, units, np.concatenate(evidence, axis=1).astype(float), firsts[0])

    def tail(self, combination: Combination, target: float, least: float, rng: np.random.Generator) -> float:
        """Labels are permuted within random parts. The observed ones are among each part's, which keeps that valid."""
        parts = [part for own in self.strata for part in own.dealt(PARTS)]
        starts = np.cumsum([own.chosen.shape[1] for own in self.seen])
        count, seeds = replicates_for(len(parts), starts[-1]), rng.spawn(len(parts))

        def replicates(k: int) -> np.ndarray:
            labels = np.vstack([own for (own,) in labellings([parts[k]], count - 1, seeds[k])])
            return np.hstack([own.chosen for own in summed(self.views, self.basis, parts[k], labels)])

        def statistic(sums: np.ndarray) -> np.ndarray:
            each = zip(self.views, self.seen, np.split(sums, starts[:-1], axis=1))
            return combination(np.array([view_evidence(v, replace(s, chosen=own), *self.units) for v, s, own in each]))

        table = np.fromiter(spread(replicates, range(len(parts))), (np.float32, (count, starts[-1])), len(parts))
        return Recombined(table).tail(statistic, target, max(least, float(count) ** -len(parts)), rng)
