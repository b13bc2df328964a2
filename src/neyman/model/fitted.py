"""What every model is: one graph, with what is needed to find its columns and to describe it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from neyman.data.describing.remembered import Remembered
from neyman.data.joining import EXACT_IN_FLOATS
from neyman.data.overlap import overlaps
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.errors import NeymanError, warn
from neyman.io.row_results import results_by_row
from neyman.io.sources import SampleLike, as_files, as_table
from neyman.model.archive import write_archive
from neyman.model.records import ModelRecord, Settings, Summary
from neyman.model.runtime import MOST_ROWS_AT_ONCE, Runs, Runtime
from neyman.model.shapley import Shapley
from neyman.model.summary import describe
from neyman.model.typical import as_background
from neyman.text import listing

type Score = Callable[[np.ndarray, np.ndarray], np.ndarray]
_MOST_BACKGROUND = 64  # rows; the time to explain grows with them


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    KIND: ClassVar[Literal["model", "many"]]
    graph: bytes
    schema: Schema
    settings: Settings
    summary: Summary

    @property
    def columns(self) -> list[str]:
        """The names of the features, in the order that an array must have them."""
        return list(self.schema.columns)

    @cached_property
    def remembered(self) -> Remembered:
        """The description of the fit's samples, as defaults for others."""
        features = [name for name in self.schema.columns if name != self.settings.get("event")]
        return Remembered.of(replace(self.schema, columns=features), self.summary)

    def was_fitted_on(self, sample: Sample) -> bool:
        """Whether enough of these rows trained the model to make it look better than it is."""
        numbers, texts = self.schema.extract(sample.table)
        return any(overlaps(sketched, numbers, texts) for sketched in self.summary["sketches"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, for `ny.load` or for ONNX Runtime alone.

        Parameters
        ----------
        path
            An earlier file there is replaced, whole or not at all.
        """
        write_archive(path, self.saveable_graph(), {"kind": self.KIND, **self.record()})

    def saveable_graph(self) -> bytes:
        return self.graph

    def record(self) -> ModelRecord:
        return {**self.schema.record(), "settings": self.settings, "summary": self.summary}

    @classmethod
    def from_record(cls, graph: bytes, record: ModelRecord) -> Self:
        return cls(graph, Schema.from_record(record), record["settings"], record["summary"])

    def __repr__(self) -> str:
        return describe(self.schema, self.settings, self.summary)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.graph, self.schema, self.settings, self.summary)

    @cached_property
    def runtime(self) -> Runs:
        try:
            return Runtime(self.graph, self.summary.get("rows_at_once", MOST_ROWS_AT_ONCE))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise NeymanError(f"ONNX Runtime cannot run this model: {error}") from None

    def output(self, output: str, x: SampleLike) -> np.ndarray:
        """Any output of the graph, by name."""
        if files := as_files(x):
            pieces = results_by_row(files, lambda table: {output: self.output(output, table)}, self.schema.subset)
            return np.concatenate([piece.results[output] for piece in pieces])
        return self.runtime.run(output, *self._rows(x))

    def _shares(self, score: Score, x: SampleLike, background: SampleLike | None) -> np.ndarray:
        """Of a score on rows of the graph's inputs, as (row, column)."""
        typical = as_background(self.schema, self.summary["typical"]) if "typical" in self.summary else None
        if background is not None:
            rows = self._rows(background)
            if not len(rows[0]):
                raise NeymanError("The background has no rows.")
            drawn = np.random.default_rng(0).permutation(len(rows[0]))[:_MOST_BACKGROUND]
            start = rows[0][drawn], rows[1][drawn]
        elif typical:
            start = typical
        else:
            raise NeymanError(
                "A model from before release 0.7 holds no typical values. Give `background`, or refit it."
            )
        names = [*self.schema.numeric, *self.schema.text]
        moving = np.flatnonzero([name != self.settings.get("event") for name in names])
        shares = Shapley(score, start, typical or start, moving).shares(self._rows(x))
        return shares[:, [names.index(name) for name in self.schema.columns]]

    def _rows(self, x: SampleLike) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(x, Sample):
            x = x.table
        elif not self.schema.text and isinstance(x, float | int | np.number):
            x = np.array([x])
        numbers, texts = self.schema.extract(as_table(x, subset=self.schema.subset))
        if event := self.settings.get("event"):
            require_event_numbers(numbers[:, -1], event)
        for name, column in zip(self.schema.text, texts.T):
            if name in self.summary["categories"] and (new := set(column) - set(self.summary["categories"][name])):
                warn(f"Column {name!r} has values that training did not see: {listing(sorted(new))}.")
        return numbers, texts


def require_event_numbers(numbers: np.ndarray, name: str) -> np.ndarray:
    if not (np.all(np.abs(numbers) < EXACT_IN_FLOATS) and np.all(numbers % 1 == 0)):
        raise NeymanError(f"The event numbers in {name!r} must be whole numbers below 2^53, with none missing.")
    return numbers
