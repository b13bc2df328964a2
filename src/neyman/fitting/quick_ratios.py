"""Ratios on rows that are already features, for showing where two samples differ. They make no Model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from neyman.fitting.signed_weights import made_positive
from neyman.learners.linear.category_ratios import category_ratios
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE, Regression
from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Task
from neyman.model.graph import evaluated
from neyman.stats.units import Units

Scorer = Callable[[np.ndarray], np.ndarray]
_MOST_ROWS = 100_000  # of a few hundred terms, which are all held in memory


def ratio_by_stack(x: np.ndarray, y: np.ndarray, weights: np.ndarray, units: Units, seed: int) -> Scorer:
    """The quick stack's, for weights of either sign."""
    task = Task.of(x, y, weights, seed, effort="quick", units=units)
    return partial(evaluated, fit_stack(made_positive(task)[0].counting_units()).forward)


def ratio_of_categories(
    codes: np.ndarray, count: int, y: np.ndarray, weights: np.ndarray, worth: float, seed: int
) -> np.ndarray:
    """For each of so many categories. `worth` is the number of independent units for each row."""
    return category_ratios(Task.of(np.empty((len(y), 0)), y, weights, seed).scaled(worth), codes, count)[-1]


def ratio_on_terms(
    terms: Scorer,
    variances: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    worth: float,
    seed: int,
    or_stack: bool,
) -> Scorer:
    """A sum of `terms(x)`, as (term, row), with these prior variances; or if asked, the stack where that is better."""

    def design(rows: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(len(rows)), terms(rows)], dtype=np.float32)

    task = Task.of(x, y, weights, seed, effort="quick").scaled(worth).subsample(_MOST_ROWS)
    start = np.zeros(1 + len(variances))
    coefficients, scores, *_ = Regression.on(task, design(task.x)).solve(
        np.r_[INTERCEPT_VARIANCE, variances], start, 20
    )
    if or_stack:
        stack = fit_stack(task)
        if np.nansum(np.abs(stack.held_out)) and task.loss(np.nan_to_num(stack.held_out)) < task.loss(scores):
            return partial(evaluated, stack.forward)
    return lambda rows: (coefficients @ design(rows)).astype(float)
