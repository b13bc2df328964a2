"""`ny.fit`."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description
from neyman.fitting.catalog import as_learner
from neyman.fitting.event_folds import learn_by_fold
from neyman.fitting.options import LearnerLike, LearningOptions, limited, split_options
from neyman.fitting.pipeline import learn_model
from neyman.hints import ColumnNames
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.model.model import Model
from neyman.parallel import serial_libraries


@serial_libraries()
def fit(
    h0: SampleLike,
    h1: SampleLike,
    weights0: WeightsLike = None,
    weights1: WeightsLike = None,
    learner: LearnerLike = None,
    effort: str | None = None,
    seed: int = 0,
    *,
    group: GroupLike = None,
    counts: bool | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
    event: str | None = None,
    folds: int = 5,
    max_rows: int | None = None,
    time_limit: float | None = None,
) -> Model:
    """Learn log f1(x)/f0(x) from a sample of each.

    Parameters
    ----------
    h0, h1
        The samples: each an array, a frame, a dict of columns, a path, a glob or `Files`.
    weights0, weights1
        Each an array, a column's name or an expression. They may be negative.
    learner
        A learner such as `Network()`, its name, or a scikit-learn classifier. By default, `Stack`.
    effort
        "quick", "normal" or "best". By default "normal", or with a time limit the highest that fits in it.
    seed
        The same seed gives the same model.
    group, counts, columns, exclude, include
        What the rows and columns are, as for `describe`.
    missing
        A number that stands for a missing value, such as -999.
    event, folds
        With a column of event numbers, one model is fitted without each of `folds` folds. A row is then always scored
        by the one that never saw its event number modulo `folds`.
    max_rows
        Of files with more rows, a random part of this size is used: by default 2 million rows, or 42 million values
        if that is fewer.
    time_limit
        Seconds. The fit uses as many rows and as much effort as they allow, so its model depends on the machine.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 1400), rng.normal(1, 1, 1400))
    >>> model.log_ratio([-0.5, 1.5]).round()  # the truth is x − ½
    array([-1.,  1.])
    """
    effort, deadline = limited(effort, time_limit)
    learner = as_learner(learner)
    choices, _ = split_options(
        {"columns": columns, "exclude": exclude, "include": include, "group": group, "counts": counts, "event": event}
    )
    described = read_described(Inputs((h0, h1), (weights0, weights1), max_rows=max_rows, seed=seed), choices)
    return fit_described(
        described, learner, event=event, folds=folds, deadline=deadline, missing=missing, effort=effort, seed=seed
    )


@serial_libraries()
def fit_given(
    h0: np.ndarray,
    h1: np.ndarray,
    context: Sequence[int],
    learner: LearnerLike = None,
    **options: Unpack[LearningOptions],
) -> Model:
    """The ratio of the other columns given those at these positions, for independent rows."""
    described = read_described(Inputs((h0, h1)), Choices(list(range(h0.shape[1])), group=False))
    return learn_model(as_learner(learner), described, [described.schema.columns[j] for j in context], **options)


def fit_described(
    described: Description,
    learner: LearnerLike = None,
    *,
    event: str | None = None,
    folds: int = 5,
    deadline: float = math.inf,
    **options: Unpack[LearningOptions],
) -> Model:
    """As `fit`, for samples that have been read and described."""
    if event is None:
        return learn_model(as_learner(learner), described, deadline=deadline, **options)
    return learn_by_fold(as_learner(learner), described, event, folds, deadline, options)
