"""The ratio of two mixtures, one fitted to each class."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neyman.learners.task import FOLDS, Fit, Forward, Task, jackknife_variance
from neyman.numerics.em import Mixture, refined, seeded, with_best_tails

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_ROWS_TO_CHOOSE = 8000
_ROWS_TO_FIT = 200_000


@dataclass(frozen=True)
class _Side:
    """One class's rows, as (column, row)."""

    x: np.ndarray
    weights: np.ndarray
    fold: np.ndarray

    def refine(self, mixture: Mixture, steps: int, without: int | None = None) -> Mixture:
        rows = self.fold != without
        return refined(
            mixture, self.x if without is None else np.ascontiguousarray(self.x[:, rows]), self.weights[rows], steps
        )


def _log_ratio(features: np.ndarray, h0: Mixture, h1: Mixture, x: Any) -> Any:
    columns = x.__array_namespace__().take(x, features, axis=1).T
    return h1.log_density(columns) - h0.log_density(columns)


class MixturePair:
    """Chooses both sizes on a few rows, so that a caller may give up before the cross-fitting."""

    def __init__(
        self, task: Task, features: np.ndarray, sizes: tuple[int, ...] = SIZES, heavy_tails: bool = True
    ) -> None:
        self._task, self._features, self._heavy_tails = task, features, heavy_tails
        rng = np.random.default_rng(task.seed)
        few = task.subsample(_ROWS_TO_CHOOSE)
        price = 1.0 + 0.4 * len(few.y) / len(task.y)  # of a parameter; less where more rows will pin it down
        self._mixtures = [self._chosen(side, sizes, price, rng) for side in self._sides(few)]

    @property
    def forward(self) -> Forward:
        return partial(_log_ratio, self._features, *self._mixtures)

    def finish(self) -> Fit:
        task, sides = self._task, self._sides(self._task.subsample(_ROWS_TO_FIT))
        self._mixtures = [
            side.refine(self._retailed(side.refine(start, 20), side), 10) for start, side in zip(self._mixtures, sides)
        ]
        held_out, replicas = np.zeros(len(task.y)), np.zeros((FOLDS, len(task.probe)))
        for fold in range(FOLDS):
            rows = task.fold == fold
            columns, probe = (
                np.ascontiguousarray(task.x[chosen][:, self._features].T) for chosen in (rows, task.probe)
            )
            for sign, side, mixture in zip((-1, 1), sides, self._mixtures):
                blind = side.refine(mixture, 25 if len(side.fold) < 5000 else 6, without=fold)
                held_out[rows] += sign * blind.log_density(columns)
                replicas[fold] += sign * blind.log_density(probe)
        # A few steps without a fold do not forget all that the fold did to the components.
        optimism = sum(0.15 * mixture.parameters for mixture in self._mixtures if len(mixture.shares) > 1) + 1
        table = [
            {
                "class": f"H{k}",
                "components": len(m.shares),
                "tails": "normal" if np.isinf(m.degrees) else f"t({m.degrees:g})",
            }
            for k, m in enumerate(self._mixtures)
        ]
        return Fit(
            self.forward,
            held_out,
            True,
            jackknife_variance(replicas),
            optimism,
            {"Mixtures": table},
            from_densities=True,
        )

    def _sides(self, task: Task) -> list[_Side]:
        return [
            _Side(np.ascontiguousarray(task.x[rows][:, self._features].T), task.weights[rows], task.fold[rows])
            for rows in (~task.y, task.y)
        ]

    def _retailed(self, mixture: Mixture, side: _Side) -> Mixture:
        every = 1 + len(side.fold) // 20_000
        return with_best_tails(mixture, side.x[:, ::every], side.weights[::every]) if self._heavy_tails else mixture

    def _chosen(self, side: _Side, sizes: tuple[int, ...], price: float, rng: np.random.Generator) -> Mixture:
        def fitted(start: Mixture) -> tuple[float, Mixture]:
            mixture = side.refine(start, 15)
            for _ in range(3 if len(start.shares) == 1 else 1):
                mixture = side.refine(self._retailed(mixture, side), 12)
            return side.weights @ mixture.log_density(side.x) - price * mixture.parameters, mixture

        tried: list[tuple[float, Mixture]] = []
        for count in sizes:
            tried.append(fitted(seeded(side.x, side.weights, min(count, len(side.fold)), rng)))
            since_best = len(tried) - 1 - int(np.argmax([value for value, _ in tried]))
            if since_best >= 2 or 8 * tried[-1][1].parameters > side.weights.sum():
                break
        best = len(tried) - 1 - since_best
        tried += [fitted(mixture.tied()) for _, mixture in tried[max(best - 1, 1) : best + 2]]
        return max(tried, key=lambda pair: pair[0])[1]
