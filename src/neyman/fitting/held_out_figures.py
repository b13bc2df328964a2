"""The held-out AUC that a summary prints, with each row scored as a new one would be."""

from functools import partial

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.describing.scaled import spaced
from neyman.fitting.rare_values import AsNewRows
from neyman.learners.held_out import held_out_scores
from neyman.learners.task import Fit, Task
from neyman.model.model import Model
from neyman.model.records import HeldOut

_ROWS_TO_FIND_TIES = 400  # 80,000 pairs
_TIED = 0.05  # of the scores' spread, and of all pairs: normal scores have under a third as many pairs so close


def held_out_figures(
    model: Model, described: Description, trained: np.ndarray, task: Task, fit: Fit, held_out: np.ndarray
) -> HeldOut | None:
    new = AsNewRows(described, trained, partial(model.runtime.run, "log_ratio"))
    held_out, scores = new.corrected(task, held_out), new.scores
    assert task.encoder is not None
    # A category's number has seen the row's label, so the whole fit cannot say what such a row ties with.
    numbered = np.zeros(len(held_out), bool)
    for known in (own for own in task.encoder.categories if own.numbers is not None):
        numbered |= known.coded(new.texts)[:, 0] >= 0
    cells = None if new.blanked.any() or numbered.any() else task.cells
    if cells is None and (step := _step_of_ties(scores(spaced(len(held_out), _ROWS_TO_FIND_TIES)))):
        cells = np.rint(np.where(numbered, held_out, scores(np.arange(len(held_out)))) / step)
    return held_out_scores(task, fit, held_out, cells)


def _step_of_ties(scores: np.ndarray) -> float:
    """Where scores fall in a few clumps, a step far finer than the gaps between them; else 0."""
    step = _TIED * float(scores.std())
    counts = np.unique(np.rint(scores / (step or 1)), return_counts=True)[1]
    return step if counts @ (counts - 1) > _TIED * len(scores) ** 2 else 0
