"""Nearest neighbours."""

from dataclasses import dataclass
from typing import Any, final

import numpy as np
from sklearn.neighbors import NearestNeighbors

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.model import symbolic

_MOST_ROWS = 50_000


@final
@dataclass(eq=False, repr=False)
class Neighbours(Learner):
    """The weight of each class among the k nearest rows. By default, leaving each row out chooses k.

    The model holds the training rows, up to 50,000 of them: whoever has the file has the data.
    """

    k: int | None = None

    def learn(self, task: Task) -> Fit:
        if self.k is not None:
            require_count("k", self.k, most=1024)
        rows = task.sample_rows(_MOST_ROWS)
        kept = task.take(rows)
        sizes = np.unique(np.minimum([self.k] if self.k else 2 ** np.arange(2, 9), max(1, len(rows) // 2)))
        nearest = _nearest_others(kept, int(sizes[-1]))
        masses = [(kept.weights * side).astype(np.float32) for side in (~kept.y, kept.y)]
        floors = [mass.mean() for mass in masses]  # one more neighbour of average make-up, so that no count is 0

        def counts(index: Any, xp: Any) -> list[Any]:
            return [xp.sum(xp.take(mass, index, axis=0), axis=1) + floor for mass, floor in zip(masses, floors)]

        def score(index: Any, xp: Any = np) -> Any:
            h0, h1 = counts(index, xp)
            return xp.log(h1 / h0) - kept.offset

        k = int(min(sizes, key=lambda size: kept.loss(score(nearest[:, :size]))))

        def forward(x: Any) -> Any:
            closeness = x @ kept.x.T - np.square(kept.x).sum(axis=1) / 2
            return score(symbolic.positions_of_largest(closeness, k), symbolic)

        held_out = np.full(len(task.y), np.nan)
        held_out[rows] = score(nearest[:, :k])
        variance = sum(1 / count for count in counts(nearest[np.searchsorted(rows, task.probe), :k], np))
        table = [{"k": k, "rows_held_in_the_model": len(rows)}]
        return Fit(
            forward, held_out, False, np.asarray(variance), tables={"Neighbours": table}, details={"rows_at_once": 64}
        )


def _nearest_others(task: Task, count: int) -> np.ndarray:
    """(row, neighbour), leaving out the row itself; or its fold, where rows are not independent."""
    if task.units.independent:
        return NearestNeighbors(n_neighbors=count).fit(task.x).kneighbors(return_distance=False)
    nearest = np.empty((len(task.y), count), int)
    for fold in np.unique(task.fold):
        others = np.flatnonzero(task.fold != fold)
        found = NearestNeighbors(n_neighbors=min(count, len(others))).fit(task.x[others])
        nearest[task.fold == fold] = others[found.kneighbors(task.x[task.fold == fold])[1]][
            :, np.arange(count) % len(others)
        ]
    return nearest
