"""A learned family of laws."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Self, cast, get_args, get_origin

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.one_sample import units_by
from neyman.data.describing.recorded import in_words
from neyman.data.describing.scaled import varies
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.errors import NeymanError, silenced, warn
from neyman.hints import ColumnNames
from neyman.inference.family.column_shapes import Shape, histograms_at
from neyman.inference.family.critical_values import CriticalValues
from neyman.inference.family.family_measurement import FamilyMeasurement
from neyman.inference.family.likelihood_surface import Surface
from neyman.inference.family.score_law import ScoreLaw
from neyman.inference.support import Range, far_rows, require_within
from neyman.io.files import Files
from neyman.io.reservoir import ALL_ROWS
from neyman.io.row_results import results_by_row
from neyman.io.sampling import bounded_samples
from neyman.io.sources import SampleLike, as_files, as_sample
from neyman.model.archive import write_archive
from neyman.model.family_graph import DISAGREEMENT, FamilyRuntime
from neyman.model.fitted import Fitted
from neyman.model.parameter_box import Box, Point
from neyman.model.records import ModelRecord, SavedFamily
from neyman.model.summary import stored_values
from neyman.numerics.polynomials import even_points
from neyman.text import aligned, printable

_STEP = 0.5  # in the simulation's own standard errors, to find how far they move a row's log-density
_LARGEST_ERROR = 0.25  # in the cube, since polynomials mean nothing far outside it
_POINTS_TO_SUMMARISE, _LEAST_GROUPS = 64, 5


@dataclass(frozen=True, eq=False, repr=False)
class Family(Fitted):
    """The likelihood ratio between any two points of a range of parameters, from `ny.fit_family` or `ny.load`.

    Attributes
    ----------
    graph, schema, settings, summary
        As for `Model`.
    box, law, critical, shapes, support
        The simulated range, and what held-out rows showed of the learned likelihood. None of them holds a row.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> mean = rng.uniform(-2, 2, 3000)
    >>> family = ny.fit_family({"x": rng.normal(mean), "mean": mean}, "mean", effort="quick")
    >>> family.ranges
    {'mean': (-2.0, 2.0)}
    >>> family.log_ratio([-1.0, 1.0], {"mean": 1}, {"mean": -1}).round().tolist()  # the truth is 2x
    [-2.0, 2.0]
    """

    box: Box
    law: ScoreLaw
    critical: CriticalValues
    shapes: list[Shape]
    support: np.ndarray  # a `Range` for each numeric feature

    @property
    def parameters(self) -> list[str]:
        return list(self.box.names)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value of each parameter."""
        return dict(zip(self.box.names, zip(self.box.low.tolist(), self.box.high.tolist())))

    def log_ratio(self, x: SampleLike, numerator: Point, denominator: Point) -> np.ndarray:
        """The logarithm of the density at one point over that at another, for each row.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        numerator, denominator
            Each parameter's value by its name, within the simulated range. With one parameter, a number will do.
        """
        ends = np.array([self.box.checked(numerator), self.box.checked(denominator)])
        return self._each_row(x, lambda *rows: np.subtract(*self.runtime.at(ends, *rows).T))

    def log_ratio_error(self, x: SampleLike, numerator: Point, denominator: Point) -> np.ndarray:
        """About one standard error of `log_ratio`. It grows between the points of a grid.

        Parameters
        ----------
        x, numerator, denominator
            As for `log_ratio`.
        """
        ends = np.array([self.box.checked(numerator), self.box.checked(denominator)])
        points, axes = self.box.to_cube(ends), len(self.box.names)
        errors = [local.errors(local.doubt[0]).clip(max=_LARGEST_ERROR) for local in map(self.law.at, points[:, None])]
        moved = [own + _STEP * np.r_[np.zeros((1, axes)), np.diag(error)] for own, error in zip(points, errors)]

        def error_of(numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
            """What each point's error does to the row, and how the two members differ, here and as a rule."""
            first, second = (self.runtime.at(self.box.from_cube(own), numbers, texts) for own in moved)
            variance = sum(np.square((own[:, 1:] - own[:, :1]) / _STEP).sum(axis=1) for own in (first, second))
            variance += np.subtract(*self.runtime.at(ends, numbers, texts, DISAGREEMENT).T) ** 2
            variance += self.law.disagreement * (first[:, 0] - second[:, 0]) ** 2
            return np.sqrt(variance) * (ends[0] != ends[1]).any()

        return self._each_row(x, error_of)

    def simulation_error(self, point: Point) -> dict[str, float]:
        """The standard error of each parameter that no amount of data would remove. Intervals include it.

        Parameters
        ----------
        point
            As for `log_ratio`. The error comes from the simulation's size, and from interpolating a grid.
        """
        local = self.law.at((own := self.box.to_cube(self.box.checked(point)))[None])
        return dict(zip(self.box.names, (local.errors(local.doubt[0]) * self.box.stretch(own)).tolist()))

    def measure(self, data: SampleLike, *, group: ColumnNames | bool | None = None) -> FamilyMeasurement:
        """Estimate the parameters from rows that all come from one member of the family.

        Parameters
        ----------
        data
            Unweighted rows: an array, a frame, a dict of columns or files. They need no column of parameters.
        group
            The columns whose equal values mark rows that are not independent. By default those of the fit, if the data
            have them; False for none.
        """
        sample = self._observed(
            data, groups := [] if isinstance(group, bool) else list(map(str, as_names("group", group)))
        )
        if group is None and all(map(sample.table.find, remembered := self.remembered.group or [])):
            groups = [*remembered]
        surface = Surface(self.runtime.at, self._rows(sample), self.box, self.law)
        scores = surface.scores(best := surface.peaks[0].point)
        units = units_by(sample.table, [sample.table.resolve(name) for name in sample.table.listed(groups)])
        if units.count(np.ones(len(sample), bool)) < min(_LEAST_GROUPS, len(sample)):
            raise NeymanError(
                f"The data have under {_LEAST_GROUPS} groups, too few to tell how alike a group's rows are."
            )
        effect = float(units.design_effect((scores - scores.mean(axis=0)).T).max())
        names = [*self.schema.numeric, *self.schema.text, *(f"score of {own}" for own in self.box.names)]
        histograms = dict(
            zip(names, histograms_at(best, self.shapes, self.law, surface.rows, scores, self.settings["missing"]))
        )
        result = FamilyMeasurement(surface, self.critical, histograms, effect)
        result.require_within_range()
        for verdict in result.verdicts:
            if not verdict.passed:
                warn(verdict.text)
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, for `ny.load` or for ONNX Runtime alone.

        Parameters
        ----------
        path
            An earlier file there is replaced, whole or not at all.
        """
        parts = {own.name: getattr(self, own.name) for own in fields(self)[len(fields(Fitted)) :]}
        plain = json.loads(json.dumps(parts, default=lambda own: vars(own) if is_dataclass(own) else own.tolist()))
        write_archive(path, self.graph, {"kind": "family", **self.record(), "family": plain})

    @classmethod
    def from_record(cls, graph: bytes, record: ModelRecord) -> Self:
        saved = cast(SavedFamily, record)["family"]
        parts = {own.name: _restored(own.type, saved[own.name]) for own in fields(cls)[len(fields(Fitted)) :]}
        return cls(graph, Schema.from_record(record), record["settings"], record["summary"], **parts)  # type: ignore[arg-type]

    def figures(self) -> list[tuple[str, str]]:
        """As labelled lines."""
        lines = in_words(self.schema.numeric, self.schema.text, self.summary, ["simulation"]) + stored_values(
            self.summary
        )
        for (name, (low, high)), gridded in zip(self.ranges.items(), self.box.gridded):
            lines.append((name, f"{low:g} to {high:g}, {'on a grid' if gridded else 'scattered'}"))
        points = even_points(_POINTS_TO_SUMMARISE, len(self.box.names))
        worth = 1 / np.quantile(self.law.at(points[self.box.holds(points)]).doubt, [0.5, 1])
        return [
            *lines,
            ("own error", f"that of {worth[0]:,.0f} observed rows as a rule, and of {worth[1]:,.0f} at worst"),
        ]

    def __repr__(self) -> str:
        notes = (f"Note: {printable(note)}" for note in self.summary["notes"])
        return "\n".join(["Family of likelihood ratios", aligned(self.figures()), *notes])

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), tuple(getattr(self, own.name) for own in fields(self))

    @cached_property
    def runtime(self) -> FamilyRuntime:
        try:
            return FamilyRuntime(self.graph)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise NeymanError(f"ONNX Runtime cannot run this family: {error}") from None

    def _each_row(self, x: SampleLike, compute: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        if files := as_files(x):
            pieces = results_by_row(files, lambda sample: {"": compute(*self._rows(sample))}, self.schema.subset)
            return np.concatenate([piece.results[""] for piece in pieces])
        return compute(*self._rows(x))

    def _observed(self, data: SampleLike, groups: list[str]) -> Sample:
        known, source = self.remembered, as_files(data) or data
        source = source.as_fitted(known) if isinstance(source, Files) else source
        (sample,) = bounded_samples([source], [None], ALL_ROWS, 0, known.subset.plus_listed(groups), ["the data"])
        with silenced():  # data need no column of weights
            weighted = known.weighted(sample := as_sample(known.passing(sample), None, "the data"), 0)
        if varies(weighted.weights) or sample.processes:
            what = f" in {weighted.weight_column!r}" if weighted.weight_column else ""
            raise NeymanError(
                f"The data have weights{what}, but a measurement needs observed rows that count once each."
            )
        ranges, numbers = [Range(*own) for own in self.support.tolist()], self._rows(sample)[0]
        require_within(ranges, self.schema.numeric, numbers)
        if (far := far_rows(ranges, numbers)).all():
            raise NeymanError("Every row of the data lies far from all simulated ones. Check its columns and units.")
        if far.any():  # one of them could move the estimate by more than its error
            warn(f"{far.sum():,} of the {len(far):,} rows lie far from all simulated ones, and are left out.")
        return sample.where(~far)


def _restored(kind: object, saved: object) -> object:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(
            **{own.name: _restored(own.type, cast(Mapping[str, object], saved)[own.name]) for own in fields(kind)}
        )
    if get_origin(kind) is list:
        return [_restored(get_args(kind)[0], own) for own in cast(list[object], saved)]
    return np.array(saved) if kind is np.ndarray else saved
