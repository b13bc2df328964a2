"""`ny.fit`."""

from collections.abc import Sequence
from typing import Any

from neyman.data.sampling import bounded_samples
from neyman.data.wanted import Wanted
from neyman.errors import warn
from neyman.learners.catalog import as_learner
from neyman.learners.folding import learn_by_fold
from neyman.learners.pipeline import learn_model
from neyman.learners.remarks import partial_use
from neyman.model.model import Model


def fit(
    h0: Any,
    h1: Any,
    weights0: Any = None,
    weights1: Any = None,
    learner: Any = None,
    effort: str = "normal",
    seed: int = 0,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    missing: float | None = None,
    event: str | None = None,
    folds: int = 5,
    max_rows: int | None = None,
) -> Model:
    """Learn log f1(x)/f0(x) from a sample of each.

    A sample is an array, a frame, a path or a glob. Weights are an array or a column's name. `columns` or
    `exclude` chooses the features, and `missing` is a number that stands for a missing value, such as -999.
    With `event`, a column of event numbers, one model is fitted without each of `folds` folds, and a row is always
    scored by the one that never saw its event number modulo `folds`. Of files with over `max_rows` rows, a random
    part of that size is used: by default 2 million rows, or 42 million values if that is fewer.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> model = fit(rng.normal(0, 1, 5000), rng.normal(1, 1, 5000))
    >>> bool(abs(model.log_ratio([1.5])[0] - 1) < 0.15)  # the truth is x − ½
    True
    """
    learner, wanted = as_learner(learner), Wanted.for_features(columns, exclude).plus([event])
    samples = bounded_samples((h0, h1), (weights0, weights1), max_rows, seed, wanted)
    for note in partial_use(*samples):
        warn(note)
    options: dict[str, Any] = {
        "columns": columns,
        "exclude": exclude,
        "missing": missing,
        "effort": effort,
        "seed": seed,
    }
    if event is None:
        return learn_model(learner, *samples, **options)
    return learn_by_fold(learner, *samples, event, folds, options)
