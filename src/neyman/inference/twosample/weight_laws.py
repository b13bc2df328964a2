"""The weights that a row of one side could have had: those of that side's rows in the same cell of the columns."""

from dataclasses import dataclass

import numpy as np

_LEAST_IN_A_CELL = 4  # rows; few, since weights are largest where the rows are fewest
# Cuts that fitted noise would confine the heavy rows to where they happened to fall.
_SURE_SPLIT = 16  # χ² of one degree of freedom, beside 2 log(columns)
_SURE_TREND = 3  # standard errors
_WILDEST = 6  # standard deviations; one such row among four has a χ² of 9, and so gets no cell of its own
_MOST_CELLS, _ROWS_TO_CUT = 256, 30_000  # bounds on the time
_LEAST_MEAN = 0.05  # of the weights' size in a cell where they cancel, since no rate is negative


@dataclass(frozen=True)
class WeightLaws:
    """All but the first field have a value for each pooled row."""

    weights: np.ndarray  # in order within each cell
    starts: np.ndarray
    sizes: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, side: np.ndarray, weights: np.ndarray) -> WeightLaws:
        """`side` marks its rows, which are in random order. With none, the weight is 1."""
        if not side.any():
            return cls(np.ones(1, np.float32), np.zeros(len(x), int), np.ones(len(x), int), np.ones(len(x)))
        cell, own = _cells(x, side, weights), weights[side]
        sizes = np.bincount(within := cell[side])
        means, magnitudes = (np.bincount(within, values) / sizes for values in (own, np.abs(own)))
        raised = np.maximum(means, _LEAST_MEAN * magnitudes)
        # Where weights grow, the rows run out before their largest show. The other side's rows there tell how far.
        shown = np.bincount(cell, weights * ~side) / (sizes * raised)
        factors = np.where(raised > own @ own / own.sum(), np.maximum(shown, 1), 1)
        ordered = ((own + (raised - means)[within]) * factors[within])[np.lexsort((own, within))]
        return cls(ordered.astype(np.float32), (np.cumsum(sizes) - sizes)[cell], sizes[cell], (raised * factors)[cell])

    def at(self, rows: np.ndarray | slice, quantiles: np.ndarray) -> np.ndarray:
        sizes = self.sizes[rows]
        places = (quantiles * sizes.astype(np.float32)).astype(np.intp)
        return self.weights.take(self.starts[rows] + places.clip(0, sizes - 1))


def _cells(x: np.ndarray, side: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The leaves of a tree that predicts a weight's sign and size."""
    rows = np.flatnonzero(side)[:_ROWS_TO_CUT]
    sizes = np.abs(own := weights[rows])
    targets = [(v - v.mean()) / v.std() for v in (np.log(sizes + sizes.mean()), np.sign(own)) if np.ptp(v)]
    if not (targets and x.shape[1]):
        return np.zeros(len(x), int)
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    # A tree is poor at a slanting trend, so it may cut along the best lines too.
    some, aims = x[rows] - x[rows].mean(axis=0), np.clip(np.transpose(targets), -_WILDEST, _WILDEST)
    sure = np.abs(some.T @ aims).max(axis=1) > _SURE_TREND * np.linalg.norm(some, axis=0)
    slopes = np.linalg.solve(some[:, sure].T @ some[:, sure] + np.eye(sure.sum()), some[:, sure].T @ aims)
    x = np.hstack([x, x[:, sure] @ slopes.astype(np.float32)])
    tree = DecisionTreeRegressor(
        min_samples_leaf=_LEAST_IN_A_CELL,
        max_leaf_nodes=_MOST_CELLS,
        min_impurity_decrease=(_SURE_SPLIT + 2 * np.log(len(sure))) / len(rows) / len(targets),
        random_state=0,
    )
    return np.unique(tree.fit(x[rows], aims).apply(x), return_inverse=True)[1]
