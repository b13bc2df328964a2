"""`ny.CalibratedGlrt`: the null law once, for many samples of one size."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neyman.data.sample import as_sample
from neyman.decide.twosample.comparison import encode_both
from neyman.decide.twosample.exchangeable import exchangeable_units, memory_of
from neyman.decide.twosample.glrt import checked_generator, evidence_of, resolution_of
from neyman.decide.twosample.location import fitted_scorer
from neyman.decide.twosample.permuting import Stratum
from neyman.decide.twosample.result import GlrtResult
from neyman.decide.twosample.scoring import Sums, combined, summed, view_evidence
from neyman.decide.twosample.views import Basis, make_views
from neyman.errors import NeymanError, require_count

LEAST_MULTIPLE = 10


class CalibratedGlrt:
    """The default GLRT, with its null law from subsets of the reference that stand in for a sample of `size` rows.

    The features come from a part of the reference that is used for nothing else, so a new sample is as foreign
    to them as those subsets are. Rows must be independent, and weights positive.
    """

    def __init__(
        self,
        reference: Any,
        size: int,
        seed: int = 0,
        *,
        reference_weights: Any = None,
        permutations: int = 999,
        level: float = 0.05,
        columns: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
        missing: float | None = None,
    ) -> None:
        rng, self.size, self._seed, self._level = checked_generator(seed, permutations, 1, level), size, seed, level
        require_count("size", size)
        known = as_sample(reference, reference_weights, "reference")
        self._both = both = encode_both(known, known.take(slice(1)), None, columns, exclude, missing, rng)
        if known.weights.min() < 0 or memory_of(both.x[:-1]) > 1:
            raise NeymanError(
                "Calibrating once needs independent rows and positive weights. Use ny.glrt on each sample."
            )
        units = exchangeable_units(both.x, known.weights, 1, rng)
        rows = both.x[rng.permutation(units.reference[:, 0])]
        if len(rows) < LEAST_MULTIPLE * size:
            raise NeymanError(
                f"Calibrating for {size:,} rows needs {LEAST_MULTIPLE * size:,} reference rows of equal weight, "
                f"and there are {len(rows):,}. Use ny.glrt on each sample."
            )
        for_features, self._pool = np.split(rows, [len(rows) // 4])
        stand_in = np.arange(len(self._pool)) < size  # a new sample takes the place of these rows
        with threadpool_limits(1, "blas"):
            self._basis = Basis(for_features)
            self._views = make_views(for_features, self._basis, rng)
            self._null = evidence_of(self._views, self._basis, [Stratum(self._pool, stand_in)], permutations - 1, rng)
            self._rest = summed(
                self._views, self._basis, self._pool[size:], np.zeros((1, len(self._pool) - size), bool)
            )
        sized = replace(units, reference=units.reference[size:], sample=units.reference[:size])
        self._resolution, self._notes = resolution_of(sized, permutations, level)

    def test(self, sample: Any) -> GlrtResult:
        tested, both = as_sample(sample, None, "tested"), self._both
        if len(tested) != self.size:
            raise NeymanError(f"This test is calibrated for {self.size:,} rows, and the sample has {len(tested):,}.")
        x = both.encoder.transform(*both.schema.extract(tested.table))
        if memory_of(x) > 1:
            raise NeymanError("The sample's rows look like a time series, and the reference's did not. Use ny.glrt.")
        sums = zip(self._views, summed(self._views, self._basis, x, np.ones((1, len(x)), bool)), self._rest)
        own = [
            view_evidence(
                view, Sums(new.chosen, new.total + old.total, new.squares + old.squares), len(x), len(self._pool)
            )
            for view, new, old in sums
        ]
        statistics, leader = combined(self._views, np.c_[np.array(own), self._null])
        labels = np.arange(len(self._pool) + len(x)) >= len(self._pool)
        scorer = partial(fitted_scorer, leader, self._basis, np.r_[self._pool, x], labels, self._seed)
        both = replace(both, sample=tested, x=np.r_[both.x[:-1], x])
        return GlrtResult(
            float(statistics[0]),
            statistics[1:],
            self._resolution,
            self._level,
            leader.name,
            both.notes + self._notes,
            both,
            scorer,
        )
