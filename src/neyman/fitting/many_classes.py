"""`ny.fit_many`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.describing.choices import Choices
from neyman.data.describing.description import Description
from neyman.errors import NeymanError
from neyman.fitting.calibration import calibration_of
from neyman.fitting.catalog import as_learner
from neyman.fitting.learner import Learner
from neyman.fitting.options import LearnerLike, LearningOptions, limited
from neyman.fitting.rare_values import AsNewRows
from neyman.fitting.shared_rows import learn_by_pairs
from neyman.fitting.steps import learned
from neyman.hints import AnyArray, ColumnNames
from neyman.io.described import read_described
from neyman.io.hypotheses import inputs_of_many
from neyman.io.sources import SampleLike, WeightsLike
from neyman.learners.held_out import balanced_loss
from neyman.learners.linear.score_sums import has_score
from neyman.learners.task import Task
from neyman.model.graph import inputs_of, serialize
from neyman.model.many import MOST_HYPOTHESES, OUTPUT, ManyModel
from neyman.model.records import HeldOutOfMany, Settings, Summary
from neyman.model.runtime import Runtime
from neyman.model.symbolic import Tensor
from neyman.parallel import serial_libraries


@serial_libraries()
def fit_many(
    samples: Mapping[str, SampleLike] | SampleLike,
    weights: Mapping[str, WeightsLike] | WeightsLike = None,
    learner: LearnerLike = None,
    effort: str | None = None,
    seed: int = 0,
    *,
    label: str | None = None,
    group: Mapping[str, ArrayLike] | ColumnNames | bool | None = None,
    counts: bool | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
    max_rows: int | None = None,
    time_limit: float | None = None,
) -> ManyModel:
    """Learn the ratios among up to 100 hypotheses, from a sample of each. They are consistent with each other.

    Parameters
    ----------
    samples
        Each hypothesis's sample, by its name; or one table, with `label`.
    weights
        A column's name or an expression, for all samples; or by name, those of some. They may be negative.
    label
        The column of that one table which names each row's hypothesis.
    group
        As for `fit`, but arrays are given by the samples' names.
    learner, effort, seed, counts, columns, exclude, include, missing, max_rows, time_limit
        As for `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> low, middle, high = np.random.default_rng(0).normal([[-2], [0], [2]], 1, (3, 1000))
    >>> model = ny.fit_many({"low": low, "middle": middle, "high": high}, effort="quick")
    >>> [model.hypotheses[k] for k in model.posterior([2.0, 0.0]).argmax(axis=1)]
    ['high', 'middle']
    """
    effort, deadline = limited(effort, time_limit)
    learner = as_learner(learner)
    inputs, groups = inputs_of_many(samples, weights, group, label, MOST_HYPOTHESES)
    choices = Choices(columns, exclude, include, groups, counts)
    described = read_described(replace(inputs, max_rows=max_rows, seed=seed), choices)
    return learn_many(described, learner, deadline, missing=missing, effort=effort, seed=seed)


@serial_libraries()
def learn_many(
    described: Description, learner: LearnerLike, deadline: float, **options: Unpack[LearningOptions]
) -> ManyModel:
    own = as_learner(learner)
    if "protected" in own.get_params(deep=False):
        raise NeymanError("Decorrelation is for two hypotheses. Fit a pair of them with ny.fit.")
    count = len(described.samples)
    learn = learn_by_pairs if described.units.twins and count > 2 else _learn_together
    score, settings, summary = learn(own, described, deadline, **options)
    summary["hypotheses"] = [sample.label or name for sample, name in zip(described.samples, described.names)]
    return ManyModel(serialize({OUTPUT: _over_their_mean(score, count)}, count), described.schema, settings, summary)


def _learn_together(
    learner: Learner, described: Description, deadline: float, **options: Unpack[LearningOptions]
) -> tuple[Tensor, Settings, Summary]:
    task, fit, trained, _, settings, summary = learned(learner, described, deadline=deadline, **options)
    if fit.unsaveable:
        raise NeymanError(f"A model of many hypotheses needs a learner that can be saved, but {fit.unsaveable}")
    assert task.encoder is not None
    calibration = calibration_of(task, fit)
    with np.errstate(over="ignore"):
        score = calibration(fit.forward(task.encoder(*inputs_of(described.schema).values())))

    def run(numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
        return Runtime(serialize({OUTPUT: score}, *task.score_shape)).run(OUTPUT, numbers, texts)

    held_out = AsNewRows(described, trained, run).corrected(task, calibration(fit.held_out))
    summary["held_out_of_many"] = _held_out(task, held_out)
    return score, settings, summary


def _over_their_mean(score: AnyArray, classes: int) -> AnyArray:
    """(row, class): the logarithm of each density over the mean of all."""
    xp = score.__array_namespace__()
    logs = score if classes > 2 else xp.reshape(score, (-1, 1)) * np.array([0, 1], np.float32)
    logs = logs - xp.max(logs, axis=1, keepdims=True)
    return logs - xp.log(xp.sum(xp.exp(logs), axis=1, keepdims=True)) + math.log(classes)


def _held_out(task: Task, scores: np.ndarray) -> HeldOutOfMany | None:
    some = task.without_features().take(rows := has_score(scores))
    if len(np.unique(some.labels)) < task.classes:
        return None
    chosen = _over_their_mean(scores[rows], task.classes).argmax(axis=1)
    accuracy = float(np.average(chosen == some.labels, weights=some.balanced_weights))
    return {"cross_entropy": balanced_loss(task, scores), "accuracy": accuracy}
