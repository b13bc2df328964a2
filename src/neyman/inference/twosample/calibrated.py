"""`ny.CalibratedGlrt`: the null law once, for many samples of one size."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description
from neyman.data.describing.scaled import varies
from neyman.errors import NeymanError, require_count
from neyman.fitting import Encoder, blind_encoder
from neyman.hints import ColumnNames
from neyman.inference.twosample.comparison import Comparison, features_and_codes
from neyman.inference.twosample.exchangeable import AMPLE, Design, Side, independent_rows
from neyman.inference.twosample.location import fitted_scorer
from neyman.inference.twosample.outcomes import evidence_of
from neyman.inference.twosample.permutation_test import (
    NAMES,
    checked_generator,
    described_pair,
    glrt_described,
    resolution_of,
)
from neyman.inference.twosample.permuting import Stratum
from neyman.inference.twosample.result import GlrtResult
from neyman.inference.twosample.scoring import Sums, combined, summed, view_evidence
from neyman.inference.twosample.views import make_views
from neyman.inference.twosample.views.coordinates import Basis
from neyman.inference.twosample.views.view import View
from neyman.io.sources import SampleLike, WeightsLike, as_sample
from neyman.parallel import serial_libraries

_MOST_KEPT = 32  # null laws, for samples whose numbers of units differ
_FEATURES_FROM_ONE_IN = 4  # of the reference's rows; a judgement, since the rest are all that a sample is compared with


@dataclass(frozen=True)
class _Calibration:
    encoder: Encoder
    x: np.ndarray  # all of the reference
    pool: np.ndarray  # those of its independent rows that made no feature
    basis: Basis
    views: list[View]
    null: np.ndarray
    rest: list[Sums]  # over the pool, less the rows that a new sample takes the place of


class CalibratedGlrt:
    """The default GLRT, with its null law from subsets of the reference that stand in for a sample of `size` rows.

    The features come from a part of the reference that is used for nothing else, so a new sample is as foreign
    to them as those subsets are. Where subsets cannot stand in, as for dependent rows or a reference with few rows of
    large weight, each sample is tested as `ny.glrt` does.

    Parameters
    ----------
    reference
        Rows that follow the null hypothesis, at least ten times `size`.
    size
        The number of rows in each sample that will be tested.
    seed, reference_weights, group, counts, permutations, level, columns, exclude, include, missing
        As for `glrt`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> calibrated = ny.CalibratedGlrt(rng.normal(size=1000), size=50)
    >>> [calibrated.test(rng.normal(shift, 1, 50)).rejects for shift in (0, 1)]
    [False, True]
    """

    @serial_libraries()
    def __init__(
        self,
        reference: SampleLike,
        size: int,
        seed: int = 0,
        *,
        reference_weights: WeightsLike = None,
        group: GroupLike = None,
        counts: bool | None = None,
        permutations: int = 999,
        level: float = 0.05,
        columns: ColumnNames | None = None,
        exclude: ColumnNames = (),
        include: ColumnNames = (),
        missing: float | None = None,
    ) -> None:
        checked_generator(seed, permutations, level)
        require_count("size", size)
        self.size, self._seed, self._permutations, self._level, self._missing = size, seed, permutations, level, missing
        self._reference = as_sample(reference, reference_weights, NAMES[0])
        self._choices = Choices(columns, exclude, include, group, counts)
        self._calibrations: dict[Hashable, _Calibration] = {}
        if not self._reference.weighted and len(self._reference) < AMPLE * size:
            raise NeymanError(
                f"Calibrating for {size:,} rows needs {AMPLE * size:,} reference rows, and there are "
                f"{len(self._reference):,}. Use ny.glrt on each sample."
            )

    @serial_libraries()
    def test(self, sample: SampleLike) -> GlrtResult:
        """The null law is found for the first sample, and again only for one with another number of units.

        Parameters
        ----------
        sample
            `size` rows with the reference's columns.
        """
        described = described_pair(self._reference, sample, None, self._choices)
        if (rows := len(described.given[1])) != self.size:
            raise NeymanError(f"This test is calibrated for {self.size:,} rows, and the sample has {rows:,}.")
        rng = checked_generator(self._seed, self._permutations, self._level)
        reference, tested = (independent_rows(described, side, rng) for side in (0, 1))
        if described.weights.min() < 0 or not described.units.independent or len(reference) < AMPLE * len(tested):
            return glrt_described(described, self._seed, self._permutations, self._level, missing=self._missing)
        numbers, texts = described.matrices()
        varied = tuple(name for name, column in described.features().items() if varies(column))
        key = tuple(described.schema.columns), varied, texts.shape[1], len(reference), len(tested), numbers.dtype
        if (own := self._calibrations.get(key)) is None:
            if len(self._calibrations) == _MOST_KEPT:
                self._calibrations.clear()
            own = self._calibrations[key] = self._calibrated(described, numbers, texts, reference, len(tested))
        every = np.r_[own.x, features_and_codes(own.encoder, numbers[len(own.x) :], texts[len(own.x) :])]
        x = every[tested]
        new = summed(own.views, own.basis, Stratum.of_rows(x, np.ones(len(x), bool)), np.ones((1, len(x)), bool))
        observed = [
            view_evidence(view, replace(mine + rest, chosen=mine.chosen), len(x), len(own.pool))
            for view, mine, rest in zip(own.views, new, own.rest)
        ]
        statistics, leader = combined(own.views, np.c_[np.array(observed), own.null])
        labels = np.arange(len(own.pool) + len(x)) >= len(own.pool)
        scorer = partial(
            fitted_scorer, leader, own.basis, Stratum.of_rows(np.r_[own.pool, x], labels), len(labels), self._seed
        )
        design = Design(Side.single(reference[len(tested) :]), Side.single(tested))
        resolution, notes = resolution_of([design], self._permutations, self._level)
        return GlrtResult(
            float(statistics[0]),
            statistics[1:],
            resolution,
            self._level,
            leader.name,
            described.notes + notes,
            Comparison(described, own.encoder, every),
            scorer,
        )

    def _calibrated(
        self, described: Description, numbers: np.ndarray, texts: np.ndarray, rows: np.ndarray, size: int
    ) -> _Calibration:
        rng, first = np.random.default_rng([self._seed, 6]), len(described.samples[0])
        for_features, pooled = np.split(rng.permutation(rows), [len(rows) // _FEATURES_FROM_ONE_IN])
        encoder = blind_encoder(numbers[for_features], texts[for_features], self._missing, rng)
        varied = ([j for j, column in enumerate(own.T) if varies(column)] for own in (numbers, texts))
        encoder = encoder.watchful(next(varied), next(varied), texts[for_features])
        x = features_and_codes(encoder, numbers[:first], texts[:first])
        pool = x[pooled]
        basis = Basis(x[for_features], Comparison(described, encoder, x).code_counts)
        views = make_views(x[for_features], basis, rng)
        stand_in = Stratum.of_rows(pool, np.arange(len(pool)) < size)
        null = evidence_of(views, basis, [stand_in], self._permutations - 1, rng)
        nobody = np.zeros(len(pool) - size, bool)
        rest = summed(views, basis, Stratum.of_rows(pool[size:], nobody), nobody[None])
        return _Calibration(encoder, x, pool, basis, views, null, rest)
