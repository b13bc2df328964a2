"""Options that several commands share."""

import ast
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.cli.startup import import_bare_lightgbm
from neyman.errors import NeymanError

if TYPE_CHECKING:
    from neyman.data.sample import Sample
    from neyman.data.table import Table
    from neyman.data.wanted import Wanted

ReportFile = Annotated[Path | None, Parameter(help="An .html page to write, with verdicts and plots.")]
Scheduler = Annotated[str | None, Parameter(help="The address or the .json file of a Dask scheduler to work on.")]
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
    """The decimal mark of a text file, where that is ambiguous. The other mark then groups thousands."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether a text file's first row holds names, where that is ambiguous."""
    skip: int | None = None
    """Lines to pass over at the top of a text file."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, such as cp1252 or utf-16."""

    def files(self, paths: Sequence[str], learning: bool = False) -> "ny.Files":
        if not paths:
            raise NeymanError("Give a file of rows, after the model.")
        if not all("=" in definition for definition in self.define or ()):
            raise NeymanError("--define takes NAME=EXPRESSION.")
        define = {name.strip(): text for name, _, text in (own.partition("=") for own in self.define or ())}
        options: dict[str, Any] = asdict(self) | {"define": define}
        return ny.Files(list(paths), **options, held_out=not learning)

    def table(self, path: str, learning: bool = False) -> "Table":
        return self.files([path], learning).table()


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

    def samples(
        self, paths: Sequence[str], reading: Reading, wanted: "Wanted", learning: bool = False, **draw: Any
    ) -> tuple["Sample", "Sample"]:
        """All rows, unless `draw` has a `max_rows` and a `seed`."""
        from neyman.data.labels import Labels
        from neyman.data.sample import as_sample
        from neyman.data.sampling import ALL_ROWS, bounded_classes, bounded_samples

        weights = self.weight0 or self.weight, self.weight1 or self.weight
        draw = draw or {"max_rows": ALL_ROWS, "seed": 0}
        if len(paths) == 2:
            first, second = (reading.files([path], learning) for path in paths)
            label = self.label if learning else None
            h0, h1 = bounded_samples((first, second), weights, wanted=wanted.plus([label]), **draw)
            if label is not None:
                h0, h1 = (replace(side, label_column=side.table.resolve(label)) for side in (h0, h1))
        elif len(paths) == 1 and self.label is not None:
            labels = Labels(self.label, self.signal)
            h0, h1 = bounded_classes(reading.files(paths, learning), labels, weights, wanted=wanted, **draw)
        else:
            advice = " Put a glob in quotes, so that it counts as one." if len(paths) > 2 else ""
            raise NeymanError(f"Give two files, H0 then H1, or one file and --label; not {len(paths)}.{advice}")
        return as_sample(h0, None, "H0"), as_sample(h1, None, "H1")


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

    def wanted(self) -> "Wanted":
        from neyman.data.wanted import Wanted

        given = (*(self.columns or ()), *(self.exclude or ()), *(self.protect or ()))
        return Wanted.only(()).plus_listed(given) if self.columns else Wanted()

    def options(self, table: "Table", fits_trees: bool = True) -> dict[str, Any]:
        """The keywords of `ny.fit`."""
        settings = dict(map(_setting, self.set or ()))
        flattening = {
            name: settings.pop(name) for name in ("method", "on", "flatness") if self.protect and name in settings
        }
        if settings and not self.learner:
            raise NeymanError("--set needs --learner, to say whose setting it is.")
        given: dict[str, Any] = {
            "columns": table.listed(self.columns or ()) or None,
            "missing": self.missing,
            "effort": self.effort,
        }
        if self.learner:
            from neyman.learners.catalog import named_learner

            given["learner"] = named_learner(self.learner, settings)
        elif fits_trees:
            import_bare_lightgbm()
        if self.protect:
            protected = [table.resolve(name) for name in table.listed(self.protect)]
            given["learner"] = ny.Decorrelated(protected, learner=given.get("learner"), **flattening)
            given["columns"] = given["columns"] and [*given["columns"], *protected]
        always = {"exclude": table.listed(self.exclude or ()), "seed": self.seed}
        return always | {name: value for name, value in given.items() if value is not None}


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
