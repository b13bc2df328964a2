"""Options that several commands share."""

import ast
import glob
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, cast

from cyclopts import Parameter

import neyman as ny
from neyman.errors import NeymanError
from neyman.fitting.estimators import LEARNERS

if TYPE_CHECKING:
    from neyman.data.describing.choices import Choices
    from neyman.data.table import Table
    from neyman.fitting import LearnerLike, LearningOptions
    from neyman.io.described import Inputs
    from neyman.io.files import FileOptions
    from neyman.io.process_file import ProcessFile
    from neyman.io.processes import Processes
    from neyman.model.fitted import Fitted

    class LearnerOptions(LearningOptions, total=False):
        learner: LearnerLike


ReportFile = Annotated[Path | None, Parameter(help="An .html page to write, with verdicts and plots.")]
Scheduler = Annotated[str | None, Parameter(help="The address or the .json file of a Dask scheduler to work on.")]
Names = Annotated[str | None, Parameter(help="What the report calls H0 and H1, separated by a comma.")]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object, for scripts.")]
_LEARNER_HELP = f"{', '.join(LEARNERS)}; or a classifier's import path, such as xgboost.XGBClassifier. [default: stack]"


class UnitKeywords(TypedDict):
    group: list[str] | Literal[False] | None
    counts: bool | None


class FeatureKeywords(TypedDict):
    columns: list[str] | None
    exclude: Sequence[str]
    include: Sequence[str]


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class Reading:
    holdout: int | None = None
    """N: every Nth row or group of each input is held out. Learning skips them, and other commands use only them."""
    cut: str | None = None
    """Use only rows that pass, as in 'Jet_pt[0] > 30 && abs(eta) < 2.5'. A model remembers it; --cut 1 lifts that."""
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
    quote: str | None = None
    """The mark around a text file's fields, if it is not "; or none."""

    def files(self, paths: Sequence[str], learning: bool = False) -> ny.Files:
        if not paths:
            raise NeymanError("Give a file of rows, after the model.")
        return ny.Files(list(paths), **self._options(learning))

    def sample(self, path: str, learning: bool = False) -> ny.Files | Processes:
        """Files; or of a TOML file, the backgrounds or the processes that are named after its colon."""
        described = self.process_file([path], learning)
        return described.as_one_sample() if described else self.files([path], learning)

    def process_file(self, paths: Sequence[str], learning: bool) -> ProcessFile | None:
        """None unless the paths are one TOML file."""
        from neyman.io.places import names_processes
        from neyman.io.process_file import ProcessFile

        is_one = len(paths) == 1 and names_processes(paths[0])
        return ProcessFile.read(paths[0], self._options(learning)) if is_one else None

    def table(self, path: str, learning: bool = False) -> Table:
        return self.files([path], learning).table()

    def _options(self, learning: bool) -> FileOptions:
        if not all("=" in definition for definition in self.define or ()):
            raise NeymanError("--define takes NAME=EXPRESSION.")
        define = {name.strip(): text for name, _, text in (own.partition("=") for own in self.define or ())}
        return cast("FileOptions", asdict(self) | {"define": define, "held_out": not learning})


@Parameter(name="*", group="Independent units")
@dataclass(frozen=True, kw_only=True)
class Rows:
    group: list[str] | None = None
    """Columns whose equal values make one unit, such as a patient. By default the units are found from the data."""
    no_group: bool = False
    """Every row is independent, however the rows look."""
    counts: Annotated[bool | None, Parameter(negative="--no-counts")] = None
    """Whether the weights are counts of observations, where that is not plain."""

    def keywords(self) -> UnitKeywords:
        if self.group and self.no_group:
            raise NeymanError("Give --group or --no-group, not both.")
        return {"group": False if self.no_group else self.group, "counts": self.counts}


@Parameter(name="*", group="Classes and weights")
@dataclass(frozen=True, kw_only=True)
class Classes:
    label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """With one file: the column that holds the class, by name or by position (0 is the first, -1 the last)."""
    signal: str | None = None
    """The label of H1. By default 1, true, s, signal and the like, or else the greater label."""
    weight: str | None = None
    """The column of event weights in both samples, or an expression such as 'genWeight*sf'."""
    weight0: str | None = None
    """The column of weights of H0 alone."""
    weight1: str | None = None
    """The column of weights of H1 alone."""
    unweighted: bool = False
    """Ignore the weight columns that a model was fitted with."""

    def described(
        self,
        paths: Sequence[str],
        reading: Reading,
        choices: Choices,
        model: ny.Model | ny.ManyModel | None = None,
        also: Sequence[str | None] = (),
        draw: tuple[int | None, int] | None = None,
        many: bool = False,
    ) -> ny.Description:
        """The rows to learn from; or given a model, those to judge it by.

        `also` names further columns to read. `draw` has the most rows and the seed, to take a part of large files.
        `many` allows named files, or a label of more than two values.
        """
        from neyman.io.described import read_described

        named = named_paths(paths) if many else None
        if named or (model and "hypotheses" in model.summary):
            inputs = self._of_many(named, paths, reading, cast("ny.ManyModel | None", model))
        else:
            inputs = self._of_two(
                paths, reading, model, many and not (model or self.signal or self.weight0 or self.weight1)
            )
        inputs = replace(inputs, also=also)
        inputs = replace(inputs, max_rows=draw[0], seed=draw[1]) if draw else inputs
        return read_described(inputs, choices, model.remembered if model else None)

    def _of_many(
        self, named: Mapping[str, str] | None, paths: Sequence[str], reading: Reading, model: ny.ManyModel | None
    ) -> Inputs:
        from neyman.inference.many_evaluation import inputs_for
        from neyman.io.hypotheses import inputs_of_many
        from neyman.model.many import MOST_HYPOTHESES

        if self.signal or self.weight0 or self.weight1 or (named and self.label):
            raise NeymanError("Many hypotheses take --weight, and either --label or named files; no H0 or H1.")
        if not named and len(paths) != 1:
            raise NeymanError("Give one labelled file, or a file for each hypothesis as NAME=FILE.")
        samples: object
        if named:
            samples = {name: reading.sample(path, learning=not model) for name, path in named.items()}
        else:
            described = reading.process_file(paths, learning=not model)
            samples = described.processes if described else reading.files(paths, learning=not model)
        weights = self.weight or (False if self.unweighted else None)
        if model:
            return inputs_for(model, samples, weights, None, self.label)[0]
        return inputs_of_many(samples, weights, None, None, MOST_HYPOTHESES)[0]

    def _of_two(self, paths: Sequence[str], reading: Reading, model: Fitted | None, or_more: bool) -> Inputs:
        from neyman.io.described import Inputs
        from neyman.io.places import names_processes
        from neyman.model.many import MOST_HYPOTHESES

        label, signal = self.label, self.signal
        weights: Sequence[str | None] = self.weight0 or self.weight, self.weight1 or self.weight
        if described := reading.process_file(paths, learning=not model):
            if label or signal:
                raise NeymanError(f"--label and --signal are for a labelled table. In {paths[0]}, set signal = true.")
            return Inputs(described.as_two_samples(), weights)
        if model:
            fitted = model.summary["samples"][1]
            if label in (None, fitted["label_column"]):
                label, signal = fitted["label_column"], signal or fitted["label"]
        if not (len(paths) == 2 or (len(paths) == 1 and label is not None)):
            advice = " Put a glob in quotes, so that it counts as one." if len(paths) > 2 else ""
            advice += " For more hypotheses, name each file, as in higgs=a.root." * (len(paths) > 2 and or_more)
            raise NeymanError(f"Give two files, H0 then H1, or one file and --label; not {len(paths)}.{advice}")
        if model and not (any(weights) or self.unweighted):
            remembered = zip((paths[0], paths[-1]), model.remembered.weight_columns)
            weights = [None if names_processes(path) else own for path, own in remembered]
        return Inputs(
            [reading.sample(path, learning=not model) for path in paths],
            (weights[0] or False, weights[1] or False),
            label=None if model and len(paths) == 2 else label,
            signal=signal,
            most_classes=MOST_HYPOTHESES if or_more else 2,
        )


@Parameter(name="*", group="Learning")
@dataclass(frozen=True, kw_only=True)
class Learning:
    columns: list[str] | None = None
    """The features, separated by commas. By default all but labels, weights, event numbers and times."""
    exclude: list[str] | None = None
    """Columns to leave out, separated by commas."""
    include: list[str] | None = None
    """Columns to use that would be left out, such as a measurement named weight."""
    missing: float | None = None
    """A number that stands for a missing value, such as -999."""
    learner: Annotated[str | None, Parameter(help=_LEARNER_HELP)] = None
    set: list[str] | None = None
    """A setting of the learner, as in --set hidden=20,20 --set loss=hinge."""
    protect: list[str] | None = None
    """Columns that a cut on the score must not sculpt, separated by commas. --set takes method, on, flatness."""
    effort: Literal["quick", "normal", "best"] | None = None
    """How hard the default learner works. [default: normal; quick for a detector; the most that --time-limit allows]"""
    seed: int = 0
    """The same seed gives the same result."""

    def keywords(self) -> FeatureKeywords:
        """Those that choose the features."""
        return {
            "columns": self.columns,
            "exclude": self.exclude or (),
            "include": [*(self.include or ()), *(self.protect or ())],
        }

    def options(self, table: Table) -> LearnerOptions:
        """The other keywords of `ny.fit`, as far as they were given."""
        learner = self.chosen(table)
        return {**self.shared()} if learner is None else {**self.shared(), "learner": learner}

    def shared(self) -> LearningOptions:
        """Those that every learner takes."""
        given: LearningOptions = {"seed": self.seed}
        if self.missing is not None:
            given["missing"] = self.missing
        if self.effort:
            given["effort"] = self.effort
        return given

    def chosen(self, table: Table | None) -> LearnerLike:
        """None for the default. The table has any columns to protect."""
        settings = dict(map(_setting, self.set or ()))
        flattening = {
            name: settings.pop(name) for name in ("method", "on", "flatness") if self.protect and name in settings
        }
        if settings and not self.learner:
            raise NeymanError("--set needs --learner, to say whose setting it is.")
        learner = None
        if self.learner:
            from neyman.fitting.catalog import named_learner

            learner = named_learner(self.learner, settings)
        if not self.protect or table is None:
            return learner
        protected = [table.resolve(name) for name in table.listed(self.protect)]
        return ny.Decorrelated(protected, learner=learner).set_params(**flattening)


def named_paths(paths: Sequence[str]) -> dict[str, str] | None:
    """If each is NAME=PATH. A path that has such a form itself, as year=2027/a.parquet may, stays a path."""
    parts = [re.fullmatch(r"([^=/\\]+)=(.+)", path) for path in paths]
    if len(paths) < 2 or not all(parts) or any(glob.glob(path.partition(":")[0]) for path in paths):  # noqa: PTH207
        return None
    named = {own[1]: own[2] for own in parts if own}
    if len(named) < len(paths):
        raise NeymanError("Two files have the same name before =. To join them, give one glob in quotes.")
    return named


def show(as_json: bool, facts: Mapping[str, object], *text: object) -> None:
    print(json.dumps(facts) if as_json else "\n".join(map(str, text)))


def _setting(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise NeymanError(f"--set takes NAME=VALUE, not {text!r}.")
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError:
        return name, value
