"""What a fit's held-out scores say that new rows would give."""

from dataclasses import replace

import numpy as np
from scipy import special

from neyman.learners.linear.score_sums import has_score
from neyman.learners.task import Fit, Task
from neyman.model.records import HeldOut
from neyman.stats.roc import area_under_roc, cross_entropy, error_of_useless_auc


def held_out_scores(task: Task, fit: Fit, log_ratios: np.ndarray, cells: np.ndarray | None = None) -> HeldOut | None:
    """What new rows would give. The optimism is taken back the way it came, by moving each score against its label.

    Rows of one of the `cells` get one score from the whole fit, so they tie, whichever way leaving out has moved them.
    """
    optimism, rows = fit.optimism, np.isfinite(log_ratios)
    if not (task.y[rows].any() and not task.y[rows].all()):
        return None
    task, scores = task.without_features().take(rows), log_ratios[rows]
    if optimism and np.ptp(scores):
        miss = task.y - special.expit(scores + task.offset)
        step = optimism / (task.judging(scores).weights @ miss**2 + optimism)
        scores = scores - miss * min(step, 2 * scores.std())
    sides = scores[~task.y], task.weights[~task.y], scores[task.y], task.weights[task.y]
    auc, error = area_under_roc(*sides, task.units.take(np.argsort(task.y, kind="stable")))
    if cells is not None:
        auc -= _gain_within(cells[rows], scores, task)
    if not np.ptp(scores):  # nothing was learned, which is as uncertain as any useless score
        error = error_of_useless_auc(*np.bincount(task.y, task.weights))
    # As far as the scores are noise, each pair of rows counts twice, since each helped to score the other.
    error *= (1 + min(2 * fit.variance.mean() / (np.var(fit.held_out[rows]) + 1e-12), 1)) ** 0.5
    # Leaving rows out tilts a useless score against them, which new rows would not show.
    gain, sure = max(auc - 0.5, 0), fit.credence
    error = (error**2 + (1 - sure) * gain**2 / 2) ** 0.5  # a doubted score may still rank rows well
    return {"auc": 0.5 + sure * gain, "auc_error": float(error), "cross_entropy": cross_entropy(*sides)}


def balanced_loss(task: Task, scores: np.ndarray) -> float:
    """The cross-entropy of the rows that have a score, with all classes counted equally."""
    some = task.without_features().take(rows := has_score(scores))
    totals = np.bincount(some.labels, some.weights)
    weights = some.weights / totals[some.labels] / np.count_nonzero(totals)
    return replace(some, weights=weights).loss(scores[rows])


def _gain_within(cells: np.ndarray, scores: np.ndarray, task: Task) -> float:
    """What an AUC owes to the order of the scores within each cell."""
    cell, rank = (np.unique(own, return_inverse=True)[1] for own in (cells, scores))
    y, weights = task.y, task.weights
    ordered, tied = (
        area_under_roc(own[~y], weights[~y], own[y], weights[y])[0] for own in (cell * len(y) + rank, cell)
    )
    return ordered - tied
