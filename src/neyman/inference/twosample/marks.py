"""Weighted rows under the null: a row's side and weight may be any that rows in its cell have.

A row's mark is its weight b in the sample, or minus its weight a in the reference, where both sides have one total.
A toy keeps the rows, and draws each mark anew: one of the sample's with the chance p = ā/(ā + b̄), and else one of the
reference's in the row's cell, whose mean is ā. So every mark has the mean 0, as the null says. Where the weights do not
go with the columns there is one cell, and this is a permutation of the weights with the labels.
"""

from dataclasses import dataclass

import numpy as np

_LEAST_IN_A_CELL = 4  # reference rows; few, since weights are largest where the rows are fewest
_SURE_SPLIT = 16  # χ² of one degree of freedom; cuts that fitted noise would confine the heavy rows to where they fell
_MOST_CELLS, _ROWS_TO_CUT = 256, 30_000  # bounds on the time
_LEAST_MEAN = 0.05  # of the weights' size in a cell where they cancel, since no rate is negative


@dataclass(frozen=True)
class Marks:
    """Of the pooled rows."""

    sample: np.ndarray  # its weights, in order
    reference: np.ndarray  # its weights, in order within each cell
    starts: np.ndarray  # for each row, where its cell begins among those
    sizes: np.ndarray
    chances: np.ndarray  # p

    @classmethod
    def of(cls, x: np.ndarray, in_sample: np.ndarray, weights: np.ndarray, sample: np.ndarray) -> Marks:
        cell, own = _cells(x, ~in_sample, weights), weights[~in_sample]
        within = cell[~in_sample]
        sizes = np.bincount(within)
        means, magnitudes = (np.bincount(within, values) / sizes for values in (own, np.abs(own)))
        raised = np.maximum(means, _LEAST_MEAN * magnitudes)
        # Where weights grow, the reference runs out before their largest show. The sample's rows there tell how far.
        shown = np.bincount(cell, weights * in_sample) / (sizes * raised)
        factors = np.where(raised > own @ own / own.sum(), np.maximum(shown, 1), 1)
        reference = ((own + (raised - means)[within]) * factors[within])[np.lexsort((own, within))]
        raised *= factors
        starts, chances = np.cumsum(sizes) - sizes, raised / (raised + sample.mean())
        return cls(np.sort(sample), reference, starts[cell], sizes[cell], chances[cell])

    def draw(self, rows: slice, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """b and a, as (toy, row). A row's toys spread evenly over its law, as in a Latin hypercube."""
        chances = self.chances[rows]
        strata = rng.permuted(np.tile(np.arange(count, dtype=float), (len(chances), 1)), axis=1).T
        uniform = (strata + rng.random(len(chances))) * ((1 - 1e-12) / count)
        chosen = uniform < chances
        plus = np.zeros(uniform.shape, np.float32)
        places = uniform[chosen] / np.broadcast_to(chances, uniform.shape)[chosen] * len(self.sample)
        plus[chosen] = self.sample[places.astype(int)]
        places = np.maximum(uniform - chances, 0) * (self.sizes[rows] / (1 - chances))
        minus = self.reference[self.starts[rows] + places.astype(int)].astype(np.float32)
        minus[chosen] = 0
        return plus, minus


def _cells(x: np.ndarray, in_reference: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The leaves of a tree that predicts a reference weight's sign and size. The rows are in random order."""
    rows = np.flatnonzero(in_reference)[:_ROWS_TO_CUT]
    sizes = np.abs(own := weights[rows])
    targets = [values / values.std() for values in (np.log(sizes + sizes.mean()), np.sign(own)) if np.ptp(values)]
    if not targets:
        return np.zeros(len(x), int)
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    # A tree is poor at a slanting trend, so it may cut along the best lines too.
    some, aims = x[rows] - x[rows].mean(axis=0), np.transpose(targets)
    x = np.hstack([x, x @ np.linalg.solve(some.T @ some + np.eye(x.shape[1]), some.T @ aims).astype(np.float32)])
    tree = DecisionTreeRegressor(
        min_samples_leaf=_LEAST_IN_A_CELL,
        max_leaf_nodes=_MOST_CELLS,
        min_impurity_decrease=_SURE_SPLIT / len(rows) / len(targets),
        random_state=0,
    )
    return np.unique(tree.fit(x[rows], aims).apply(x), return_inverse=True)[1]
