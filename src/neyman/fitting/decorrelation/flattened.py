"""The quantile method: free the features of the protected columns, learn from them, and free the score of the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neyman.errors import NeymanError
from neyman.fitting.decorrelation.basis import Basis, fit_basis
from neyman.fitting.decorrelation.correlations import fit_steadied
from neyman.fitting.decorrelation.freeing import Freed, continuous_features, fit_freed, kinds_of, without_copies
from neyman.fitting.decorrelation.leaks import without_leaks
from neyman.fitting.decorrelation.mixing import fit_mixing_map
from neyman.fitting.decorrelation.quantiles import QuantileMap, dependence, fit_quantile_map
from neyman.fitting.decorrelation.scales import standardised
from neyman.fitting.decorrelation.smoother import Smoother
from neyman.hints import AnyArray, Forward
from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Learn, Task
from neyman.model.graph import evaluated
from neyman.model.records import TableRow
from neyman.stats.closure import binned
from neyman.stats.weights import effective_size

# The best score is the ratio at a fixed protected value plus that value's own. A strength of 1 drops the second.
BLENDS = (0.0, 0.6, 0.75, 0.84, 0.9, 0.94, 0.97, 0.985, 1.0)
_MOST_FROM_PROTECTED = 5.0  # in log r; beyond it the protected value's own ratio rests on a few rows
# Bounds on the weights that give one class the other's protected values. Under a narrow peak, a few rows would
# otherwise be all that the learner saw.
_LEAST_PLANING, _MOST_PLANING = 0.3, 3.0
_MOST_ROWS, _ROWS_IN_A_CHUNK = 400_000, 50_000  # bounds on memory, as each row has a hundred functions or so
_REGIONS = 20  # of a protected feature, within which weights are compared


class Flattened(NamedTuple):
    candidates: list[Forward]  # for each of BLENDS
    held_out: list[np.ndarray]
    treatment: list[TableRow]  # of each feature that depends on the protected ones


@dataclass(frozen=True)
class _Blended:
    basis: Basis
    freed: Freed
    forward: Forward
    flatten: QuantileMap
    by_protected: Forward
    blend: float

    def __call__(self, x: AnyArray) -> AnyArray:
        xp, design = x.__array_namespace__(), self.basis(x)
        flat = xp.reshape(self.flatten(xp.reshape(self.forward(self.freed(x, design)), (-1, 1)), design), (-1,))
        return flat if self.blend == 1 else flat + (1 - self.blend) * self.by_protected(x)


def fit_flattened(learn: Learn, task: Task, features: list[int], protected: np.ndarray, own: np.ndarray) -> Flattened:
    """`own` marks the class to flatten."""
    by_protected = _fit_own_ratio(task, protected)
    own_ratio = evaluated(by_protected, task.x)
    likeness = np.where(own, np.exp(-own_ratio if task.y[own][0] else own_ratio), 1)
    rows = _rows_to_smooth(own, likeness, task.seed)
    sample = _locally_weighted(task.take(rows), protected)
    basis, shapes = fit_basis(task, protected, own)
    smoother = Smoother.of(basis, shapes, sample.x)

    evidence = {j: dependence(sample.x[:, [j]], sample.weights, smoother) for j in features}
    dependent = sorted((j for j in features if evidence[j] > 0), key=lambda j: -evidence[j])
    freed = without_copies(fit_freed(sample, features, dependent, smoother), task, basis)
    planed = task.weights * np.where(own, np.minimum(likeness, _MOST_PLANING) + _LEAST_PLANING, 1)
    inner = freed.task_with(task, _in_chunks(freed, task.x, basis, task.x)).reweighted(planed)
    suspects = [freed.features.index(j) for j in dependent if j in freed.features]
    kept = without_leaks(inner, own, task.weights, task.weights * likeness, suspects)
    freed, inner = replace(freed, features=[freed.features[k] for k in kept]), inner.with_features(kept)
    if steadied := fit_steadied(
        inner.x[rows], continuous_features(inner, rows), sample.weights, likeness[rows], smoother
    ):
        freed = replace(freed, steadied=steadied)
        inner = freed.task_with(task, _in_chunks(freed, task.x, basis, task.x)).reweighted(planed)

    fit = learn(replace(inner, every_fold=True).counting_units())
    if fit.unsaveable:
        raise NeymanError(f"Decorrelation needs a learner that can be saved, but {fit.unsaveable}")
    scores = fit.held_out.astype(np.float32)[:, None]
    if (unscored := np.isnan(fit.held_out)).any():  # a learner that holds out only some rows stops early on them
        scores[unscored, 0] = evaluated(fit.forward, inner.x[unscored])
    used = {task.sources[j] for j in freed.features}  # a column shows its gaps, even if their flag is left out
    kinds = kinds_of(sample.x[:, [j for j in dependent if task.sources[j] in used and j not in freed.maps]])
    first = fit_mixing_map(scores[rows], kinds, sample.weights, smoother) if kinds.any() else QuantileMap(())
    mixed = first(scores[rows], smoother.design)
    flatten = QuantileMap(
        first.layers + fit_quantile_map(mixed, sample.weights, smoother, [standardised(mixed)]).layers
    )
    flat = _in_chunks(flatten, scores, basis, task.x)[:, 0]
    treated = {j: "left out" if j not in freed.features else "freed" if j in freed.maps else "kept" for j in dependent}
    treated |= dict.fromkeys(freed.steadied_features, "freed, with its correlations")
    return Flattened(
        [_Blended(basis, freed, fit.forward, flatten, by_protected, blend) for blend in BLENDS],
        [flat + (1 - blend) * own_ratio for blend in BLENDS],
        [{"column": task.names[j], "treatment": how} for j, how in treated.items()],
    )


def _fit_own_ratio(task: Task, protected: np.ndarray) -> Forward:
    forward = fit_stack(replace(task.with_features(protected), effort="quick", every_fold=False)).forward

    def bounded(x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        return xp.clip(forward(xp.take(x, protected, axis=1)), -_MOST_FROM_PROTECTED, _MOST_FROM_PROTECTED)

    return bounded


def _rows_to_smooth(own: np.ndarray, likeness: np.ndarray, seed: int) -> np.ndarray:
    """Of too many, those under the peak stay. A choice by protected value does not change the laws given it."""
    rows = np.flatnonzero(own)
    turns = np.random.default_rng(seed).random(len(rows)) / (1 + likeness[rows])
    return rows[np.sort(np.argsort(turns)[:_MOST_ROWS])]


def _locally_weighted(task: Task, protected: np.ndarray) -> Task:
    """With weights that sum to the effective size in each region, as where a tail was simulated with light rows."""
    weights = task.weights
    for j in protected:
        region = np.unique(binned(task.x[:, j], np.ones(len(weights)), _REGIONS), return_inverse=True)[1]
        weights = weights * (np.bincount(region, weights) / np.bincount(region, weights**2))[region]
    return replace(task, weights=weights * task.weights.sum() / effective_size(task.weights))


def _in_chunks(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray], values: np.ndarray, basis: Basis, x: np.ndarray
) -> np.ndarray:
    chunks = (slice(start, start + _ROWS_IN_A_CHUNK) for start in range(0, len(x), _ROWS_IN_A_CHUNK))
    return np.concatenate([function(values[rows], basis(x[rows])) for rows in chunks], dtype=np.float32)
