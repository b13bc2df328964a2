"""What a model's summary says of its samples and settings."""

import numpy as np

from neyman.data.sample import Sample
from neyman.hints import Json
from neyman.learners.task import Fit, Task
from neyman.model.model import Model
from neyman.model.records import TrainingScores
from neyman.stats.roc import mean_margin
from neyman.stats.units import Units
from neyman.text import listing

_PLAIN_AUC = 0.7  # a difference that a user would see in a histogram
_ROWS_TO_SCORE = 5000  # which give a mean to 0.014 of the scores' spread
_LEAST_NET_SHARE = 0.2  # of their weight; rows that cancel more than that are too few to stand for the sample
_FEW_EFFECTIVE = 20  # rows, or a tenth of those given
_ROWS_TO_SEPARATE = 30  # of each class; fewer may lie apart in some column by chance


def training_scores(model: Model, sample: Sample, units: Units) -> TrainingScores:
    """Enough to compare with the scores of new rows later, without the training rows."""
    rows = slice(None, None, 1 + len(sample) // _ROWS_TO_SCORE)
    rows = rows if sample.weights[rows].sum() > _LEAST_NET_SHARE * np.abs(sample.weights[rows]).sum() else slice(None)
    some = sample.take(rows)
    scores = model.log_ratio(some)
    shares, edges = np.histogram(
        scores, np.linspace(scores.min() - 1e-3, scores.max() + 1e-3, 41), weights=some.weights / some.weights.sum()
    )
    return {
        "leaning": list(mean_margin(scores, some.weights, units.take(rows))),
        "edges": edges.round(4).tolist(),
        "shares": shares.round(5).tolist(),
    }


def dominating_weights(task: Task) -> list[str]:
    sizes = enumerate(zip(np.bincount(task.labels, task.weights), np.bincount(task.labels)))
    return [
        f"A few weights dominate {task.class_name(label)}: its {rows:,} rows are worth {size:.1f}."
        for label, (size, rows) in sizes
        if size < min(_FEW_EFFECTIVE, rows / 10)
    ]


def doubted_for_few_units(task: Task, fit: Fit) -> list[str]:
    best = max((float(row.get("auc") or 0.5) for row in fit.tables.get("Members", ())), default=0.5)
    if task.units.independent or fit.credence > 0.5 or best < _PLAIN_AUC:
        return []
    return [
        "The samples look different, but with so few independent units that may be chance, so log r is drawn "
        "towards 0. Give more units; or to learn from these rows as they are, give group=False (--no-group)."
    ]


def separating_columns(task: Task) -> list[str]:
    if np.bincount(task.labels).min() < _ROWS_TO_SEPARATE:
        return []
    x, labels, apart = task.x[task.probe], task.labels[task.probe], np.zeros(task.x.shape[1], bool)
    for x0, x1 in ((x[labels == k], x[labels != k]) for k in range(task.classes)):
        apart |= (x0.max(axis=0) < x1.min(axis=0)) | (x1.max(axis=0) < x0.min(axis=0))
    names = listing(task.names[j] for j in np.flatnonzero(apart))
    what = "the classes" if task.classes == 2 else "a class from the rest"
    return [f"{names} alone separates {what}. If it gives the label away, exclude it."] if names else []


def plain(value: object) -> Json:
    """A setting as JSON."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return repr(value)
