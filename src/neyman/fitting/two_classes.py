"""`ny.fit`."""

from collections.abc import Sequence
from typing import Any

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.description import Description
from neyman.fitting.catalog import as_learner
from neyman.fitting.event_folds import learn_by_fold
from neyman.fitting.pipeline import learn_model
from neyman.io.described import Inputs, read_described
from neyman.model.model import Model
from neyman.parallel import serial_libraries


@serial_libraries()
def fit(
    h0: Any,
    h1: Any,
    weights0: Any = None,
    weights1: Any = None,
    learner: Any = None,
    effort: str = "normal",
    seed: int = 0,
    *,
    group: Any = None,
    counts: bool | None = None,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    missing: float | None = None,
    event: str | None = None,
    folds: int = 5,
    max_rows: int | None = None,
) -> Model:
    """Learn log f1(x)/f0(x) from a sample of each.

    A sample is an array, a frame, a path or a glob. Weights are an array or a column's name. `group`, `counts`,
    `columns`, `exclude` and `include` say what the rows and columns are, as for `ny.describe`.
    `missing` is a number that stands for a missing value, such as -999.
    With `event`, a column of event numbers, one model is fitted without each of `folds` folds, and a row is always
    scored by the one that never saw its event number modulo `folds`. Of files with over `max_rows` rows, a random
    part of that size is used: by default 2 million rows, or 42 million values if that is fewer.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> model = fit(rng.normal(0, 1, 5000), rng.normal(1, 1, 5000))
    >>> bool(abs(model.log_ratio([1.5])[0] - 1) < 0.15)  # the truth is x − ½
    True
    """
    learner, choices = as_learner(learner), Choices(columns, beside_event(exclude, event), include, group, counts)
    described = read_described(Inputs((h0, h1), (weights0, weights1), max_rows=max_rows, seed=seed), choices)
    return fit_described(described, learner, event=event, folds=folds, missing=missing, effort=effort, seed=seed)


def fit_described(
    described: Description, learner: Any = None, *, event: str | None = None, folds: int = 5, **options: Any
) -> Model:
    if event is None:
        return learn_model(as_learner(learner), described, **options)
    return learn_by_fold(as_learner(learner), described, event, folds, options)


def split_options(options: dict[str, Any]) -> tuple[Choices, dict[str, Any]]:
    """The keywords of `fit`, as those that describe the samples and those of `fit_described`."""
    said = {name: options[name] for name in ("columns", "include", "group", "counts") if name in options}
    rest = {name: value for name, value in options.items() if name not in (*said, "exclude")}
    return Choices(**said, exclude=beside_event(options.get("exclude"), options.get("event"))), rest


def beside_event(exclude: Any, event: Any) -> list[str | int]:
    """The columns to leave out of the features."""
    return [*as_names("exclude", exclude), *as_names("event", event)]
