"""A model, and for each of its training rows a log-ratio that the row did not train."""

from typing import Unpack

import numpy as np

from neyman.data.describing.description import Description
from neyman.errors import silenced
from neyman.fitting.catalog import LearnerLike, as_learner
from neyman.fitting.learner import Learner
from neyman.fitting.pipeline import LearningOptions, learn_model, learn_with_held_out
from neyman.learners.task import FOLDS
from neyman.model.model import Model


def cross_fit_described(
    described: Description, learner: LearnerLike, **options: Unpack[LearningOptions]
) -> tuple[Model, np.ndarray]:
    """The log-ratios are H0's and then H1's. Of a learner that holds out only some rows, H1's may have trained it."""
    learner = as_learner(learner)
    model, held_out = learn_with_held_out(learner, described, **options)
    if np.isnan(held_out[~described.y]).any():
        held_out = np.r_[_refitted_by_fold(learner, described, options), model.log_ratio(described.samples[1])]
    return model, held_out


def _refitted_by_fold(learner: Learner, described: Description, options: LearningOptions) -> np.ndarray:
    """For each source row, a log-ratio from a fit that saw nothing of its unit."""

    y, source = described.y, described.samples[0]
    fold = (described.units.positions(y, np.random.default_rng(options.get("seed", 0))) * FOLDS).astype(int)
    log_ratio, always = np.empty(len(source)), y & (described.units.pairs is None)
    with silenced():
        for k in np.unique(fold[~y]):
            model = learn_model(learner, described.take((fold != k) | always), **options)
            log_ratio[fold[~y] == k] = model.log_ratio(source.take(fold[~y] == k))
    return log_ratio
