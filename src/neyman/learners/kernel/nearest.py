"""The ratio of the two classes' weights among a row's nearest neighbours."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from neyman.hints import AnyArray
from neyman.learners.task import Fit, Task
from neyman.model.records import TableRow

_MOST_ROWS = 50_000  # each is in the saved file, and is compared with every row that gets scored
_ROWS_AT_ONCE = 64  # which bounds those comparisons' memory
_SIZES = 2 ** np.arange(2, 9)


def fit_nearest(task: Task, asked: int | None) -> Fit:
    """Unless a number of neighbours is asked for, leaving each row out chooses it."""
    rows = task.sample_rows(_MOST_ROWS)
    kept = task.take(rows)
    sizes = np.unique(np.minimum([asked] if asked else _SIZES, max(1, len(rows) // 2)))
    nearest = _nearest_others(kept, int(sizes[-1]))
    masses = [(kept.weights * side).astype(np.float32) for side in (~kept.y, kept.y)]
    floors = [mass.mean() for mass in masses]  # one more neighbour of average make-up, so that no count is 0

    def counts(index: AnyArray) -> list[AnyArray]:
        xp = index.__array_namespace__()
        return [xp.sum(xp.take(mass, index, axis=0), axis=1) + floor for mass, floor in zip(masses, floors)]

    def score(index: AnyArray) -> AnyArray:
        h0, h1 = counts(index)
        return index.__array_namespace__().log(h1 / h0) - kept.offset

    k = int(min(sizes, key=lambda size: kept.loss(score(nearest[:, :size]))))

    def forward(x: AnyArray) -> AnyArray:
        closeness = x @ kept.x.T - np.square(kept.x).sum(axis=1) / 2
        return score(x.__array_namespace__().positions_of_largest(closeness, k))

    held_out = np.full(len(task.y), np.nan)
    held_out[rows] = score(nearest[:, :k])
    variance = sum(1 / count for count in counts(nearest[np.searchsorted(rows, task.probe), :k]))
    table: list[TableRow] = [{"k": k, "rows_held_in_the_model": len(rows)}]
    return Fit(
        forward,
        held_out,
        False,
        np.asarray(variance),
        tables={"Neighbours": table},
        details={"rows_at_once": _ROWS_AT_ONCE},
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
