"""Features freed of their dependence on the protected columns, so that a learner has none to pass on."""

from dataclasses import dataclass, replace

import numpy as np

from neyman.errors import NeymanError
from neyman.fitting.decorrelation.basis import Basis
from neyman.fitting.decorrelation.correlations import Steadied
from neyman.fitting.decorrelation.quantiles import QuantileMap, fit_quantile_map
from neyman.fitting.decorrelation.scales import natural_scales
from neyman.fitting.decorrelation.smoother import Smoother
from neyman.hints import AnyArray
from neyman.learners.encoding.encoder import LIMIT
from neyman.learners.task import Task

_LEAST_VALUES = 100  # fewer form a comb, whose shift would tell the protected value better than the feature did
_MOST_KINDS = 32  # each takes a curve
# Judgements: a feature is a copy if so many rows of each class lie so near its curve, in its standard deviations.
_SHARE_OF_A_COPY, _NEAR = 0.95, 0.005


@dataclass(frozen=True)
class Freed:
    """From all features, and the basis at their rows, to those that are learned from."""

    features: list[int]
    maps: dict[int, QuantileMap]
    gapped: list[int]  # where 0 stands for a missing or special value, and stays
    steadied: Steadied | None = None

    def __call__(self, x: AnyArray, design: AnyArray) -> AnyArray:
        xp, mapped = x.__array_namespace__(), [j for j in self.features if j in self.maps]
        plain = [j for j in self.features if j not in self.maps]
        parts = [xp.take(x, plain, axis=1)] if plain else []
        for j in mapped:
            values = xp.take(x, [j], axis=1)
            freed = xp.clip(self.maps[j](values, design), -LIMIT, LIMIT)
            parts.append(xp.where(xp.equal(values, 0.0), values, freed) if j in self.gapped else freed)
        freed = xp.take(xp.concat(parts, axis=1), np.argsort(plain + mapped), axis=1)
        return xp.clip(self.steadied(freed, design), -LIMIT, LIMIT) if self.steadied else freed

    @property
    def steadied_features(self) -> list[int]:
        return [self.features[own.feature] for own in self.steadied.remainders] if self.steadied else []

    def task_with(self, task: Task, x: np.ndarray) -> Task:
        """The task of these freed features, which no longer have the encoder's warps."""
        if encoder := task.encoder:
            changed = {*self.maps, *self.steadied_features}
            numeric = [replace(own, warped=own.warped and j not in changed) for j, own in enumerate(encoder.numeric)]
            encoder = replace(encoder, numeric=numeric)
        return replace(replace(task, encoder=encoder).with_features(self.features), x=x)


def fit_freed(task: Task, features: list[int], dependent: list[int], smoother: Smoother) -> Freed:
    """The task has the smoother's rows."""
    maps, gapped = {}, []
    for j in dependent:
        values = task.x[:, [j]]
        if len(np.unique(values)) < _LEAST_VALUES:
            continue
        gapped += [j] * _has_gaps(values)
        weights = task.weights * (values[:, 0] != 0)
        maps[j] = fit_quantile_map(values, weights, smoother, natural_scales(task, j, values))
    return Freed(features, maps, gapped)


def continuous_features(task: Task, own: np.ndarray) -> list[int]:
    """Those with no gaps among the rows `own`, and first those whose means tell the classes apart the most."""
    apart = np.subtract(*(np.average(task.x[side], 0, task.weights[side]) for side in (task.y, ~task.y)))
    columns = ((k, task.x[own, k]) for k in np.argsort(-np.abs(apart)).tolist())
    return [k for k, values in columns if len(np.unique(values)) >= _LEAST_VALUES and not _has_gaps(values)]


def kinds_of(x: np.ndarray) -> np.ndarray:
    """A number that rows share if they agree in these features, as far as they come first and leave few kinds."""
    kinds = np.zeros(len(x), int)
    for values in x.T:
        finer = np.unique(kinds * len(x) + np.unique(values, return_inverse=True)[1], return_inverse=True)[1]
        kinds = finer if finer.max() < _MOST_KINDS else kinds
    return kinds


def _has_gaps(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values == 0) > 1)


def without_copies(freed: Freed, task: Task, basis: Basis) -> Freed:
    """A function of the protected columns would be left with only the error of its curve, which tells their values."""
    x, y = task.x[task.probe], task.y[task.probe]
    design, copies = basis(x), []
    for j, own in freed.maps.items():
        near = (own(x[:, [j]] - _NEAR, design) < 0) & (own(x[:, [j]] + _NEAR, design) > 0)
        copies += [j] * bool(min(near[y].mean(), near[~y].mean()) > _SHARE_OF_A_COPY)
    if not (features := [j for j in freed.features if j not in copies]):
        raise NeymanError("Every other column follows from the protected ones, so none is left to learn from.")
    return replace(freed, features=features)
