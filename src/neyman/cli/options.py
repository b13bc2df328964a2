"""Options that several commands share."""

import ast
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.errors import NeymanError, require_count

if TYPE_CHECKING:
    from neyman.data.sample import Sample
    from neyman.data.table import Table

ReportFile = Annotated[Path | None, Parameter(help="An .html page to write, with verdicts and plots.")]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object, for scripts.")]


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class Reading:
    holdout: int | None = None
    """N: rows N, 2N, 3N... of each input are held out. Learning skips them, and other commands use only them."""
    cut: str | None = None
    """Use only rows that pass this expression, such as 'Jet_pt[0] > 30 && abs(eta) < 2.5'."""
    define: list[str] | None = None
    """NAME=EXPRESSION: a derived column; may be repeated. A model remembers those that it was fitted with."""
    delimiter: str | None = None
    """The separator of a text file, where it is not found; ' ' for aligned spaces."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a text file, where that is ambiguous."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether a text file's first row holds names, where that is ambiguous."""
    skip: int | None = None
    """Lines to pass over at the top of a text file."""

    def tables(self, pattern: str) -> list["Table"]:
        """Each file of a glob by itself."""
        from neyman.data.sources import each_file

        return [self.table(path, learning=True) for path in each_file(pattern)]

    def table(self, path: str, learning: bool = False) -> "Table":
        table, used = self.whole(path, learning)
        return table if used.all() else table.take(used)

    def whole(self, path: str, learning: bool = False) -> tuple["Table", Any]:
        """Every row of the file, and which of them the cut and the holdout leave."""
        import numpy as np

        from neyman.data.expressions import passing

        if not all("=" in definition for definition in self.define or ()):
            raise NeymanError("--define takes NAME=EXPRESSION.")
        define = {
            name.strip(): text for name, _, text in (definition.partition("=") for definition in self.define or ())
        }
        table = ny.read(
            path, delimiter=self.delimiter, decimal=self.decimal, header=self.header, skip=self.skip, define=define
        )
        used = np.ones(len(table), bool) if self.cut is None else passing(table, self.cut)
        if self.holdout is not None:
            require_count("--holdout", self.holdout, least=2)
            used &= (np.arange(1, len(table) + 1) % self.holdout == 0) != learning
        return table, used


@Parameter(name="*", group="Classes and weights")
@dataclass(frozen=True, kw_only=True)
class Classes:
    label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """With one file: the column that holds the class, by name or by position (0 is the first, -1 the last)."""
    signal: str | None = None
    """The label of H1. By default 1, true, s, signal and the like, or else the greater label."""
    weight: str | None = None
    """The column of event weights, in both samples."""
    weight0: str | None = None
    """The column of weights of H0 alone."""
    weight1: str | None = None
    """The column of weights of H1 alone."""
    unweighted: bool = False
    """Ignore the weight columns that a model was fitted with."""

    def as_fitted(self, model: "ny.Model") -> "Classes":
        """These options, with those that were not given taken from the model's own fit."""
        side0, side1 = model.summary["samples"]
        own = self
        if self.label in (None, side1["label_column"]):
            own = replace(own, label=side1["label_column"], signal=self.signal or side1["label"])
        if not (self.weight or self.weight0 or self.weight1 or self.unweighted):
            own = replace(own, weight0=side0["weight_column"], weight1=side1["weight_column"])
        return own

    def samples(self, paths: Sequence[str], reading: Reading, learning: bool = False) -> tuple["Sample", "Sample"]:
        from neyman.data.sample import as_sample

        if len(paths) == 2:
            h0, h1 = (as_sample(reading.table(path, learning), None, role) for path, role in zip(paths, ("H0", "H1")))
            if self.label is not None and learning:
                h0, h1 = (replace(side, label_column=side.table.resolve(self.label)) for side in (h0, h1))
        elif len(paths) == 1 and self.label is not None:
            h0, h1 = ny.split_by_label(reading.table(paths[0], learning), self.label, signal=self.signal)
        else:
            advice = " Put a glob in quotes, so that it counts as one." if len(paths) > 2 else ""
            raise NeymanError(f"Give two files, H0 then H1, or one file and --label; not {len(paths)}.{advice}")
        return as_sample(h0, self.weight0 or self.weight, "H0"), as_sample(h1, self.weight1 or self.weight, "H1")


@Parameter(name="*", group="Learning")
@dataclass(frozen=True, kw_only=True)
class Learning:
    columns: list[str] | None = None
    """The features, separated by commas. By default all but labels, weights, event numbers and times."""
    exclude: list[str] | None = None
    """Columns to leave out, separated by commas."""
    missing: float | None = None
    """A number that stands for a missing value, such as -999."""
    learner: str | None = None
    """stack (the default), network, fisher, quadratic, mixture, neighbours, kernel, tree, bagging, forest,
    adaboost, boosting, convolutional; or a classifier's import path, such as xgboost.XGBClassifier."""
    set: list[str] | None = None
    """A setting of the learner, as in --set hidden=20,20 --set loss=hinge."""
    protect: list[str] | None = None
    """Columns that a cut on the score must not sculpt, separated by commas. --set takes method, on, flatness."""
    effort: Literal["quick", "normal", "best"] | None = None
    """How hard the default learner works. [default: normal; quick for a detector]"""
    seed: int = 0
    """The same seed gives the same result."""

    def options(self, table: "Table") -> dict[str, Any]:
        """The keywords of `ny.fit`."""
        settings = dict(map(_setting, self.set or ()))
        flattening = {
            name: settings.pop(name) for name in ("method", "on", "flatness") if self.protect and name in settings
        }
        if settings and not self.learner:
            raise NeymanError("--set needs --learner, to say whose setting it is.")
        given: dict[str, Any] = {
            "columns": column_list(self.columns, table) or None,
            "missing": self.missing,
            "effort": self.effort,
        }
        if self.learner:
            from neyman.learners.catalog import named_learner

            given["learner"] = named_learner(self.learner, settings)
        if self.protect:
            protected = [table.resolve(name) for name in column_list(self.protect, table)]
            given["learner"] = ny.Decorrelated(protected, learner=given.get("learner"), **flattening)
            given["columns"] = given["columns"] and [*given["columns"], *protected]
        always = {"exclude": column_list(self.exclude, table), "seed": self.seed}
        return always | {name: value for name, value in given.items() if value is not None}


def column_list(given: Sequence[str] | None, table: "Table") -> list[str]:
    """Names separated by commas, unless the comma is part of a column's name."""
    return [name.strip() for item in given or () for name in ([item] if table.find(item) else item.split(","))]


def show(as_json: bool, facts: dict[str, Any], *text: object) -> None:
    print(json.dumps(facts) if as_json else "\n".join(map(str, text)))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise NeymanError(f"--set takes NAME=VALUE, not {text!r}.")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value
