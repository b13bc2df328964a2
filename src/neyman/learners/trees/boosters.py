"""Gradient boosting with LightGBM: cross-fitting, early stopping, and the trees as a graph."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neyman.cluster import spread
from neyman.errors import NeymanError
from neyman.learners.task import FOLDS, Fit, Forward, Task, jackknife_variance
from neyman.model.trees import Nodes, sum_of_trees

_LONGER_STEP = 1.5
_CATEGORICAL, _MISSING_TYPE = 0b0001, 0b1100  # bits of a split's decision_type
_FIXED: dict[str, Any] = {
    "objective": "binary",
    "verbose": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "bin_construct_sample_cnt": 20_000,
}


@dataclass(frozen=True)
class Boosted:
    """Trees fitted without the first fold, so that a caller may give up there. They split on `view(x)`."""

    settings: dict[str, Any]
    most_trees: int
    view: Forward
    first: Any
    held_out: np.ndarray

    @classmethod
    def on_first_fold(
        cls, task: Task, settings: dict[str, Any], most_trees: int, view: Forward, threads: int = 1
    ) -> "Boosted":
        """Its held-out rows choose the number of trees, for all folds. The others get one thread each."""
        lightgbm = _lightgbm()
        settings = _FIXED | {"seed": task.seed} | settings
        rows, held_out = task.fold == 0, np.full(len(task.y), np.nan)
        threaded = settings | {"num_threads": threads}
        rest, watched = _datasets(task, threaded, view, ~rows, rows)
        stop = lightgbm.early_stopping(round(1.5 / settings["learning_rate"]), verbose=False)
        boosted = cls(
            settings,
            most_trees,
            view,
            lightgbm.train(threaded, rest, most_trees, [watched], callbacks=[stop]),
            held_out,
        )
        held_out[rows] = boosted._scores(boosted.first, task.x[rows])
        return boosted

    def finish(self, task: Task) -> Fit:
        """The remaining folds and a fit to all rows; or, to save time, the first fold's trees alone."""
        final, probe, held_out = self.first, task.x[task.probe], self.held_out.copy()
        # One fold of dependent rows may hold too few units for a blend to judge anything by.
        if task.every_fold or not task.units.independent or (len(task.y) <= 100_000 and task.effort != "quick"):
            (final, _), *others = spread(partial(self._without, task), [FOLDS, *range(1, FOLDS)])
            for fold, (_, scores) in enumerate(others, 1):
                held_out[task.fold == fold] = scores
            replicas = [self._scores(booster, probe) for booster in (self.first, *(own for own, _ in others))]
            variance = jackknife_variance(np.array(replicas))
        else:  # what the later, less certain trees added stands in for the spread of refits
            variance = (self._scores(final, probe) - self._scores(final, probe, 1 + final.num_trees() // 2)) ** 2
        trees, view = list(trees_of(final.model_to_string())), self.view
        return Fit(lambda x: sum_of_trees(view(x), trees), held_out, True, variance + 1e-6, optimism=1.0)

    def _without(self, task: Task, fold: int) -> tuple[Any, np.ndarray]:
        """The trees, and their scores on that fold. Fold number FOLDS has no rows."""
        rows, count = task.fold == fold, self.first.num_trees()
        (rest,) = _datasets(task, self.settings, self.view, ~rows)
        settings = self.settings
        if fold == FOLDS:  # these are the trees that get scored, so they take fewer and longer steps
            settings = settings | {"learning_rate": min(1, _LONGER_STEP * settings["learning_rate"])}
            count = math.ceil(
                min(self.most_trees, 1.1 * count) * self.settings["learning_rate"] / settings["learning_rate"]
            )
        booster = _lightgbm().train(settings, rest, count)
        return booster, self._scores(booster, task.x[rows]) if rows.any() else np.empty(0)

    def _scores(self, booster: Any, x: np.ndarray, trees: int | None = None) -> np.ndarray:
        return booster.predict(self.view(x), num_iteration=trees, raw_score=True, num_threads=1)


def _lightgbm() -> Any:
    """Its wheels do not bring the OpenMP library that they link to."""
    try:
        import lightgbm
    except OSError as error:
        if not re.search(r"libg?omp", str(error)):
            raise
        remedy = "`brew install libomp`" if sys.platform == "darwin" else "your system's package, such as libgomp1"
        raise NeymanError(f"LightGBM cannot load the OpenMP library. Install it with {remedy}.") from error
    return lightgbm


def _datasets(task: Task, settings: dict[str, Any], view: Forward, *choices: np.ndarray) -> list[Any]:
    """All share the bins of the whole task."""
    lightgbm, start = _lightgbm(), np.full(len(task.y), task.offset)
    whole = lightgbm.Dataset(view(task.x), task.y, weight=task.weights, init_score=start, params=settings).construct()
    return [whole.subset(np.flatnonzero(rows).tolist()).construct() for rows in choices]


def trees_of(text: str) -> Iterator[Nodes]:
    """From LightGBM's model text, where a negative child c stands for leaf ~c. Only plain thresholds convert."""
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
        kinds = np.array(fields["decision_type"].split(), int)
        odd = {
            "linear leaves": fields["is_linear"] != "0",
            "categorical splits": (kinds & _CATEGORICAL).any(),
            "splits that treat zero or NaN as missing": (kinds & _MISSING_TYPE).any(),
        }
        if found := [name for name, present in odd.items() if present]:
            raise NeymanError(f"Its trees have {' and '.join(found)}.")
        feature, threshold, left, right, value = (
            np.array(fields[name].split(), float)
            for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
        )
        splits, leaves = len(feature), np.full(len(value), -1)
        left, right = (
            np.r_[np.where(child < 0, splits - 1 - child, child), leaves].astype(int) for child in (left, right)
        )
        yield Nodes(
            np.r_[feature, leaves].astype(int), np.r_[threshold, leaves], left, right, np.r_[np.zeros(splits), value]
        )
