"""The held-out AUC that a summary prints, with each row scored as a new one would be."""

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.describing.scaled import spaced
from neyman.data.spellings import codes_by_spelling
from neyman.learners.encoding.categories import LEAST_STORED
from neyman.learners.held_out import held_out_scores
from neyman.learners.task import Fit, Task
from neyman.model.model import Model
from neyman.model.records import HeldOut

_ROWS_TO_FIND_TIES = 400  # 80,000 pairs
_TIED = 0.05  # of the scores' spread, and of all pairs: normal scores have under a third as many pairs so close
_UNSEEN = "\x1f"


def held_out_figures(
    model: Model, described: Description, trained: np.ndarray, task: Task, fit: Fit, held_out: np.ndarray
) -> HeldOut | None:
    texts = described.matrices()[1][trained] if described.schema.text else np.empty((len(held_out), 0), object)
    # A value with just enough rows to be stored owes that to each. Without that row, it would count as rare.
    for column in texts.T:
        codes = codes_by_spelling(column)
        column[np.bincount(codes)[codes] == LEAST_STORED] = _UNSEEN

    def scores(rows: np.ndarray) -> np.ndarray:
        """Of rows in rising order. Most fits need only a few hundred, so no others are gathered."""
        chosen = np.zeros(len(trained), bool)
        chosen[np.flatnonzero(trained)[rows]] = True
        return model.runtime.run("log_ratio", described.take(chosen).matrices()[0], texts[rows])

    owing = np.flatnonzero((texts == _UNSEEN).any(axis=1) & np.isfinite(held_out))
    held_out = held_out.copy()
    if len(owing):
        held_out[owing] = scores(owing)
    assert task.encoder is not None
    # A category's number has seen the row's label, so the whole fit cannot say what such a row ties with.
    numbered = np.zeros(len(held_out), bool)
    for known in (own for own in task.encoder.categories if own.numbers is not None):
        numbered |= known.coded(texts)[:, 0] >= 0
    cells = None if len(owing) or numbered.any() else task.cells
    if cells is None and (step := _step_of_ties(scores(spaced(len(held_out), _ROWS_TO_FIND_TIES)))):
        cells = np.rint(np.where(numbered, held_out, scores(np.arange(len(held_out)))) / step)
    return held_out_scores(task, fit, held_out, cells)


def _step_of_ties(scores: np.ndarray) -> float:
    """Where scores fall in a few clumps, a step far finer than the gaps between them; else 0."""
    step = _TIED * float(scores.std())
    counts = np.unique(np.rint(scores / (step or 1)), return_counts=True)[1]
    return step if counts @ (counts - 1) > _TIED * len(scores) ** 2 else 0
