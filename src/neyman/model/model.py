"""A learned likelihood ratio."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neyman.data.describing.remembered import Remembered
from neyman.data.joining import EXACT_IN_FLOATS
from neyman.data.overlap import overlaps
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.errors import NeymanError, require_probability, warn
from neyman.io.row_results import results_by_row
from neyman.io.sources import SampleLike, as_files, as_table
from neyman.model.archive import write_archive
from neyman.model.records import ModelRecord, Settings, Summary
from neyman.model.runtime import MOST_ROWS_AT_ONCE, Runs, Runtime
from neyman.model.summary import describe
from neyman.text import listing

OUTPUTS = ("log_ratio", "log_ratio_error", "raw_score")
_LARGEST_EXPONENT = 700  # float64 overflows at e^709.8


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """log f1(x)/f0(x) as one ONNX graph, from `ny.fit` or `ny.load`.

    Attributes
    ----------
    graph
        The serialised ONNX model, with preprocessing and calibration inside.
    schema
        The features, and how to find them in a table. `columns` lists their names.
    settings
        The learner, its parameters, the effort, the seed and the release.
    summary
        A dict of what the fit found, such as `summary["held_out"]["auc"]`. `neyman.model.records` has every key.

    Examples
    --------
    For N(1, 1) against N(0, 1), the log-ratio is x − ½.

    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 5000), rng.normal(1, 1, 5000), learner="fisher")
    >>> model.log_ratio([-0.5, 1.5]).round().tolist()
    [-1.0, 1.0]
    >>> model.posterior([0.5], prior=0.2).round(1).tolist()
    [0.2]
    >>> model.save("model.onnx")
    """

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

    def log_ratio(self, x: SampleLike) -> np.ndarray:
        """log f1/f0 for each row, free of class sizes and weight totals, and always finite.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("log_ratio", x)

    def ratio(self, x: SampleLike) -> np.ndarray:
        """f1/f0 for each row, always finite.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return np.exp(np.minimum(self.log_ratio(x), _LARGEST_EXPONENT))

    def posterior(self, x: SampleLike, prior: float = 0.5) -> np.ndarray:
        """The probability of H1 for each row.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        prior
            The probability of H1 before the row is seen.
        """
        return posterior_from(self.log_ratio(x), prior)

    def log_ratio_error(self, x: SampleLike) -> np.ndarray:
        """About one standard error of `log_ratio`, from the size of the training samples. See docs/learners.md.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("log_ratio_error", x)

    def raw_score(self, x: SampleLike) -> np.ndarray:
        """The learner's output before calibration.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("raw_score", x)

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
        write_archive(path, self.saveable_graph(), {"kind": "model", **self.record()})

    def saveable_graph(self) -> bytes:
        return self.graph

    def record(self) -> ModelRecord:
        return {**self.schema.record(), "settings": self.settings, "summary": self.summary}

    @classmethod
    def from_record(cls, graph: bytes, record: ModelRecord) -> Model:
        return cls(graph, Schema.from_record(record), record["settings"], record["summary"])

    def __repr__(self) -> str:
        return describe(self.schema, self.settings, self.summary)

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self.graph, self.schema, self.settings, self.summary)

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
        return self.runtime.run(output, numbers, texts)


def require_event_numbers(numbers: np.ndarray, name: str) -> np.ndarray:
    if not (np.all(np.abs(numbers) < EXACT_IN_FLOATS) and np.all(numbers % 1 == 0)):
        raise NeymanError(f"The event numbers in {name!r} must be whole numbers below 2^53, with none missing.")
    return numbers


def posterior_from(log_ratio: np.ndarray, prior: float) -> np.ndarray:
    require_probability("prior", prior)
    return np.exp(-np.logaddexp(0, np.log((1 - prior) / prior) - log_ratio))
