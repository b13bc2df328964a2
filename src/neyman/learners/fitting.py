"""`ny.fit`."""

from collections.abc import Sequence
from typing import Any

from neyman.data.sample import as_sample
from neyman.learners.catalog import as_learner
from neyman.learners.folding import learn_by_fold
from neyman.learners.pipeline import learn_model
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
) -> Model:
    """Learn log f1(x)/f0(x) from a sample of each.

    A sample is an array, a frame, a path or a glob. Weights are an array or a column's name. `columns` or
    `exclude` chooses the features, and `missing` is a number that stands for a missing value, such as -999.
    With `event`, a column of event numbers, one model is fitted without each of `folds` folds, and a row is always
    scored by the one that never saw its event number modulo `folds`.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> model = fit(rng.normal(0, 1, 5000), rng.normal(1, 1, 5000))
    >>> bool(abs(model.log_ratio([1.5])[0] - 1) < 0.15)  # the truth is x − ½
    True
    """
    samples = as_sample(h0, weights0, "H0"), as_sample(h1, weights1, "H1")
    options: dict[str, Any] = {
        "columns": columns,
        "exclude": exclude,
        "missing": missing,
        "effort": effort,
        "seed": seed,
    }
    if event is None:
        return learn_model(as_learner(learner), *samples, **options)
    return learn_by_fold(as_learner(learner), *samples, event, folds, options)
