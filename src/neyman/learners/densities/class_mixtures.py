"""One mixture fitted to each class, and their ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.hints import AnyArray, Forward
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.task import Fit, Task
from neyman.model.records import TableRow
from neyman.numerics.em import Mixture, refined, seeded, with_best_tails

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24)
# These bound the time, and were chosen by `python -m benchmarks.accuracy --suites reference development`.
_ROWS_TO_CHOOSE, _ROWS_FOR_TAILS, _ROWS_TO_FIT = 8000, 20_000, 200_000
_STEPS_TO_CHOOSE, _STEPS_TO_FIT = (15, 12), (20, 10)  # of EM, before the tails are chosen and after
_SMALL_SIDE, _STEPS_TO_FORGET = 5000, (25, 6)  # a fold has moved a small class's components further
_PRICE, _MORE_ON_ALL_ROWS = 1.0, 0.4  # of a parameter: Akaike's, and more where no further rows will pin it down
_ROWS_A_PARAMETER = 8  # no larger mixture is tried
_UNFORGOTTEN = 0.15  # in log-likelihood for each parameter: a few steps without a fold do not undo all that it did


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


@dataclass(frozen=True)
class _Ratio:
    features: np.ndarray
    mixtures: Sequence[Mixture]

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        columns = xp.take(x, self.features, axis=1).T
        logs = [mixture.log_density(columns) for mixture in self.mixtures]
        return logs[1] - logs[0] if len(logs) == 2 else xp.concat([xp.reshape(own, (-1, 1)) for own in logs], axis=1)


class ClassMixtures:
    """Chooses the sizes on a few rows, so that a caller may give up before the cross-fitting."""

    def __init__(
        self, task: Task, features: np.ndarray, sizes: tuple[int, ...] = SIZES, heavy_tails: bool = True
    ) -> None:
        self._task, self._features, self._heavy_tails = task, features, heavy_tails
        rng = np.random.default_rng(task.seed)
        few = task.subsample(_ROWS_TO_CHOOSE)
        price = _PRICE + _MORE_ON_ALL_ROWS * len(few.x) / len(task.x)
        self._mixtures = [self._chosen(side, sizes, price, rng) for side in self._sides(few)]

    @property
    def forward(self) -> Forward:
        return _Ratio(self._features, self._mixtures)

    def finish(self) -> Fit:
        sides, (before, after) = self._sides(self._task.subsample(_ROWS_TO_FIT)), _STEPS_TO_FIT
        self._mixtures = [
            side.refine(self._retailed(side.refine(start, before), side), after)
            for start, side in zip(self._mixtures, sides)
        ]

        def without(fold: int) -> _Ratio:
            mixtures = [
                side.refine(mixture, _STEPS_TO_FORGET[len(side.fold) >= _SMALL_SIDE], without=fold)
                for side, mixture in zip(sides, self._mixtures)
            ]
            return _Ratio(self._features, mixtures)

        fit = cross_fit(self._task, without, _Ratio.__call__).fit(self.forward, is_log_ratio=True)
        optimism = sum(_UNFORGOTTEN * mixture.parameters for mixture in self._mixtures if len(mixture.shares) > 1) + 1
        table = [_table_row(self._task.class_name(k), mixture) for k, mixture in enumerate(self._mixtures)]
        return replace(fit, optimism=optimism, tables={"Mixtures": table}, from_densities=True)

    def _sides(self, task: Task) -> list[_Side]:
        return [
            _Side(np.ascontiguousarray(task.x[rows][:, self._features].T), task.weights[rows], task.fold[rows])
            for rows in (task.labels == k for k in range(task.classes))
        ]

    def _retailed(self, mixture: Mixture, side: _Side) -> Mixture:
        every = 1 + len(side.fold) // _ROWS_FOR_TAILS
        return with_best_tails(mixture, side.x[:, ::every], side.weights[::every]) if self._heavy_tails else mixture

    def _chosen(self, side: _Side, sizes: tuple[int, ...], price: float, rng: np.random.Generator) -> Mixture:
        def fitted(start: Mixture) -> tuple[float, Mixture]:
            mixture = side.refine(start, _STEPS_TO_CHOOSE[0])
            for _ in range(3 if len(start.shares) == 1 else 1):
                mixture = side.refine(self._retailed(mixture, side), _STEPS_TO_CHOOSE[1])
            return side.weights @ mixture.log_density(side.x) - price * mixture.parameters, mixture

        tried: list[tuple[float, Mixture]] = []
        for count in sizes:
            tried.append(fitted(seeded(side.x, side.weights, min(count, len(side.fold)), rng)))
            since_best = len(tried) - 1 - int(np.argmax([value for value, _ in tried]))
            if since_best >= 2 or _ROWS_A_PARAMETER * tried[-1][1].parameters > side.weights.sum():
                break
        best = len(tried) - 1 - since_best
        tried += [fitted(mixture.tied()) for _, mixture in tried[max(best - 1, 1) : best + 2]]
        return max(tried, key=lambda pair: pair[0])[1]


def _table_row(name: str, mixture: Mixture) -> TableRow:
    tails = "normal" if np.isinf(mixture.degrees) else f"t({mixture.degrees:g})"
    return {"class": name, "components": len(mixture.shares), "tails": tails}
