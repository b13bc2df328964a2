"""A text with just enough rows to be stored owes that to each of them. Without that row, it would count as rare."""

from collections.abc import Callable

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.spellings import codes_by_spelling
from neyman.learners.encoding.categories import LEAST_STORED
from neyman.learners.linear.score_sums import has_score
from neyman.learners.task import Task

_UNSEEN = "\x1f"


class AsNewRows:
    """The trained rows, with such texts blanked. `run` scores numbers and texts."""

    def __init__(
        self, described: Description, trained: np.ndarray, run: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        self._described, self._trained, self._run = described, trained, run
        self.texts = described.matrices()[1][trained] if described.schema.text else np.empty((trained.sum(), 0), object)
        self.blanked = np.zeros(len(self.texts), bool)
        for column in self.texts.T:
            codes = codes_by_spelling(column)
            column[rows := np.bincount(codes)[codes] == LEAST_STORED] = _UNSEEN
            self.blanked |= rows

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Of rows in rising order. Most fits need only a few hundred, so no others are gathered."""
        chosen = np.zeros(len(self._trained), bool)
        chosen[np.flatnonzero(self._trained)[rows]] = True
        return self._run(self._described.take(chosen).matrices()[0], self.texts[rows])

    def corrected(self, task: Task, held_out: np.ndarray) -> np.ndarray:
        """The whole fit has seen those rows, and may know them by their other columns. So the worse scores stand."""
        if not len(rows := np.flatnonzero(self.blanked & has_score(held_out))):
            return held_out
        as_new = held_out.copy()
        as_new[rows] = self.scores(rows)
        scored = has_score(held_out)
        return max(held_out, as_new, key=lambda own: task.without_features().take(scored).loss(own[scored]))
