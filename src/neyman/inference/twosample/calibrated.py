"""`ny.CalibratedGlrt`: the null law once, for many samples of one size."""

import os
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import TypedDict, cast

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description
from neyman.data.describing.scaled import varies
from neyman.data.row_selection import FittedCut
from neyman.errors import NeymanError, require_count
from neyman.fitting import Encoder, blind_encoder
from neyman.hints import ColumnNames
from neyman.inference.twosample.comparison import Comparison, features_and_codes
from neyman.inference.twosample.event_count import Expected
from neyman.inference.twosample.exchangeable import Design, one_row_each
from neyman.inference.twosample.outcomes import by_toys, features_for
from neyman.inference.twosample.permutation_test import (
    NAMES,
    PERMUTATIONS,
    ExpectedLike,
    checked_generator,
    described_pair,
    glrt_described,
    predicted,
    require_all_events,
    require_same_cuts,
    result_of,
)
from neyman.inference.twosample.pooled import Pooled
from neyman.inference.twosample.result import GlrtResult
from neyman.inference.twosample.saved_reference import ReferenceRecord, record_of, sample_from
from neyman.inference.twosample.toys import Toys
from neyman.io.sampling import whole_sample
from neyman.io.sources import SampleLike, WeightsLike
from neyman.model.archive import write_archive
from neyman.model.records import SavedGlrt
from neyman.parallel import serial_libraries
from neyman.stats.weights import effective_size

_AMPLE = 10  # reference rows for each tested one; the information is as 1/(1/m + 1/n), so more would add under a tenth
_FEW_EVENTS = 20  # with fewer expected, the null law of the shape depends too much on how many came
_FEATURES_FROM_ONE_IN = 4  # of the reference's rows; a judgement, since the rest are all that a sample is compared with


class _Cut(TypedDict):
    text: str
    definitions: dict[str, str]


class _Settings(TypedDict):
    size: int | None
    seed: int
    expected: float | None
    group: list[str] | bool | None
    counts: bool | None
    permutations: int | None
    level: float
    columns: list[str] | None
    exclude: list[str]
    include: list[str]
    missing: str | None  # as text, since it may be infinite


@dataclass(frozen=True)
class _Calibration:
    key: Hashable  # the kind of sample that it serves
    encoder: Encoder
    x: np.ndarray  # all of the reference
    pool: Pooled  # those of its rows that made no feature
    toys: Toys
    null: np.ndarray


class CalibratedGlrt:
    """The default GLRT, with its null law from toys that are drawn once, from the reference alone.

    The features come from a part of the reference that is used for nothing else, so a new sample is as foreign
    to them as the toys are. Where toys cannot stand in, as for dependent rows, a weighted sample, or a reference that
    is worth under ten times its rows, each sample is tested as `ny.glrt` does.

    Parameters
    ----------
    reference
        Rows that follow the null hypothesis, at least ten times `size`.
    size
        The number of rows in each sample that will be tested. With `expected` in its place, they may have any.
    seed, reference_weights, expected, group, counts, permutations, level, columns, exclude, include, missing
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
        size: int | None = None,
        seed: int = 0,
        *,
        reference_weights: WeightsLike = None,
        expected: ExpectedLike = None,
        group: GroupLike = None,
        counts: bool | None = None,
        permutations: int | None = None,
        level: float = 0.05,
        columns: ColumnNames | None = None,
        exclude: ColumnNames = (),
        include: ColumnNames = (),
        missing: float | None = None,
    ) -> None:
        checked_generator(seed, permutations, level)
        if (size is None) == (expected is None):
            raise NeymanError("Give either size, the rows in each sample, or expected, their mean number.")
        require_count("size", 1 if size is None else size)
        self._reference = whole_sample(reference, reference_weights, NAMES[0])
        self.size, (self.expected, self._variance) = size, predicted(expected, self._reference)
        self._events = float(size or self.expected or 0)
        self._seed, self._permutations, self._level, self._missing = seed, permutations, level, missing
        self._choices = Choices(columns, exclude, include, group, counts)
        self._calibration: _Calibration | None = None
        self._cut: FittedCut | None = None  # that a sample passed as the reference did, and so all others must
        if not self._reference.weighted and len(self._reference) < _AMPLE * self._events:
            raise NeymanError(
                f"Calibrating for {self._events:,.0f} rows needs {_AMPLE * self._events:,.0f} reference rows, and "
                f"there are {len(self._reference):,}. Use ny.glrt on each sample."
            )

    @serial_libraries()
    def test(self, sample: SampleLike, weights: WeightsLike = None) -> GlrtResult:
        """The null law is found for the first sample, and again only for one with other columns or units.

        Parameters
        ----------
        sample
            Rows with the reference's columns.
        weights
            Of those rows, as `sample_weights` is for `glrt`.
        """
        rows = whole_sample(sample, None if weights is False else weights, NAMES[1])
        require_all_events(rows, self.expected)
        if rows.table.cut and rows.table.cut == self._reference.table.cut:
            self._cut = FittedCut(rows.table.cut, rows.table.definitions)
        elif self._cut:
            rows = rows.where(self._cut.passing(rows.table))
        described = described_pair(self._reference, rows, (None, False if weights is False else None), self._choices)
        require_same_cuts(described, (0, 1) if self.expected else (1,))
        if self.size and len(rows) != self.size:
            raise NeymanError(f"This test is calibrated for {self.size:,} rows, and the sample has {len(rows):,}.")
        rng, tested = checked_generator(self._seed, self._permutations, self._level), described.samples[1]
        is_plain = described.units.independent and not tested.weighted and (self.expected or np.inf) >= _FEW_EVENTS
        if not is_plain or effective_size(described.samples[0].weights) < _AMPLE * self._events:
            own = self._seed, self._permutations, self._level, None, self._missing, self.expected, self._variance
            return glrt_described(described, *own)
        design, (numbers, texts) = one_row_each(described, rng), described.matrices()
        varied = tuple(name for name, column in described.features().items() if varies(column))
        events = self.expected or len(tested)
        key = tuple(described.schema.columns), varied, texts.shape[1], len(described.samples[0]), events, numbers.dtype
        if not (known := self._calibration) or known.key != key:
            known = self._calibration = self._calibrated(key, described, numbers, texts, design, events)
        x, pool = features_and_codes(known.encoder, numbers[len(known.x) :], texts[len(known.x) :]), known.pool
        both = Comparison(described, known.encoder, np.r_[known.x, x], self._missing, self.expected, self._variance)
        new = Pooled(x, np.ones(len(x), bool), np.ones(len(x)))
        pooled = Pooled(np.r_[pool.x, x], np.r_[pool.in_sample, new.in_sample], np.r_[pool.weights, new.weights])
        seen = known.toys.seen_with(new)
        outcome = by_toys(both, design, known.toys, seen, known.null, pooled, self._seed)
        return result_of(both, [outcome], self._permutations is None, self._level, rng)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `ny.load` opens. It holds the reference's rows, from which the toys are drawn again.

        Parameters
        ----------
        path
            The file to write, ending in .onnx.
        """
        own = self._choices
        if own.group_arrays:
            raise NeymanError("Arrays of groups serve one sample only. To save the test, name a column as the group.")

        def names(role: str) -> list[str]:
            return list(map(str, as_names(role, getattr(own, role))))

        settings = _Settings(
            size=self.size and int(self.size),
            seed=int(self._seed),
            expected=self.expected,
            group=False if own.group is False else names("group") or None,
            counts=None if own.counts is None else bool(own.counts),
            permutations=self._permutations and int(self._permutations),
            level=float(self._level),
            columns=None if own.columns is None else names("columns"),
            exclude=names("exclude"),
            include=names("include"),
            missing=None if self._missing is None else str(self._missing),
        )
        cut = self._cut and asdict(self._cut)
        reference = record_of(self._reference, own.listed)
        write_archive(
            path,
            b"",
            {
                "kind": "glrt",
                "reference": reference,
                "glrt": {"settings": settings, "cut": cut, "variance": self._variance},
            },
        )

    @classmethod
    def from_record(cls, record: SavedGlrt, path: object) -> CalibratedGlrt:
        settings = cast(_Settings, record["glrt"]["settings"])
        missing = None if settings["missing"] is None else float(settings["missing"])
        reference = sample_from(cast(ReferenceRecord, record["reference"]), str(path))
        test = cls(reference, **{**settings, "missing": missing})  # type: ignore[arg-type]
        test._variance = cast(float, record["glrt"]["variance"])
        if cut := cast(_Cut | None, record["glrt"]["cut"]):
            test._cut = FittedCut(**cut)
        return test

    def __repr__(self) -> str:
        samples = f"{self.size:,} rows" if self.size else f"{self._events:,.6g} expected events"
        return f"A GLRT for samples of {samples}, against a reference of {len(self._reference):,} rows"

    def _calibrated(
        self,
        key: Hashable,
        described: Description,
        numbers: np.ndarray,
        texts: np.ndarray,
        design: Design,
        events: float,
    ) -> _Calibration:
        rng, first = np.random.default_rng([self._seed, 6]), len(described.samples[0])
        rows, weights = design.reference.rows, design.weights_of_units[0]
        parts = np.split(rng.permutation(len(rows)), [len(rows) // _FEATURES_FROM_ONE_IN])
        for_features = rows[parts[0]]
        encoder = blind_encoder(numbers[for_features], texts[for_features], self._missing, rng)
        varied = ([j for j, column in enumerate(own.T) if varies(column)] for own in (numbers, texts))
        encoder = encoder.watchful(next(varied), next(varied), texts[for_features])
        x = features_and_codes(encoder, numbers[:first], texts[:first])
        some, pool = (
            Pooled(x[rows[own]], np.zeros(len(own), bool), weights[own] * (events / weights[own].sum()))
            for own in parts
        )
        known = Comparison(described, encoder, x, self._missing, self.expected)
        basis, views = features_for(some, known.code_counts, known, rng)
        toys = Toys.of(
            views,
            basis,
            pool,
            Expected(self.expected, 1 + self._variance / self.expected) if self.expected else None,
            rng,
        )
        return _Calibration(key, encoder, x, pool, toys, toys.evidence(self._permutations or PERMUTATIONS, rng))
