"""Gradient boosting with LightGBM: cross-fitting, early stopping, and the trees as a graph."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from neyman.cluster import spread
from neyman.errors import NeymanError
from neyman.hints import Forward
from neyman.learners.cross_fitting import NO_FOLD, cross_fit
from neyman.learners.task import Fit, Task
from neyman.model.trees import Nodes, sum_of_trees

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset

Settings = dict[str, str | float | list[float]]  # by LightGBM's names
_PATIENCE = 1.5  # over the learning rate: the trees in which a real effect would have shown
_MORE_TREES = 1.1  # on all rows than on four fifths of them
_LONGER_STEP = 1.5  # for the trees that get scored, so that there are fewer
_CATEGORICAL, _MISSING_TYPE = 0b0001, 0b1100  # bits of a split's decision_type
_FIXED: Settings = {
    "objective": "binary",
    "verbose": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "bin_construct_sample_cnt": 20_000,
}


@dataclass(frozen=True)
class Growth:
    trees: int  # at most
    leaves: int
    learning_rate: float
    l2: float  # on a leaf's value
    least_leaf: int = 10
    least_bin: int = 3
    least_split_gain: float = 0
    random_share: float = 1  # of the rows for each tree, and of the features for each split

    def settings(self) -> Settings:
        return _FIXED | {
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "lambda_l2": self.l2,
            "min_data_in_leaf": self.least_leaf,
            "min_data_in_bin": self.least_bin,
            "min_gain_to_split": self.least_split_gain,
            "bagging_fraction": self.random_share,
            "bagging_freq": int(self.random_share < 1),
            "feature_fraction_bynode": self.random_share,
        }


@dataclass(frozen=True)
class Boosted:
    """Trees fitted without the first fold, so that a caller may give up there. They split on `view(x)`."""

    growth: Growth
    settings: Settings
    view: Forward
    first: Booster
    held_out: np.ndarray

    @classmethod
    def on_first_fold(
        cls, task: Task, growth: Growth, view: Forward, gains: np.ndarray | None = None, threads: int = 1
    ) -> Boosted:
        """Its held-out rows choose the number of trees, for all folds. `gains` scale each feature's splits."""
        lightgbm, settings = _lightgbm(), growth.settings() | {"seed": task.seed}
        if gains is not None:
            settings["feature_contri"] = gains.tolist()
        rows, held_out, threaded = task.fold == 0, np.full(len(task.y), np.nan), settings | {"num_threads": threads}
        rest, watched = _datasets(task, threaded, view, ~rows, rows)
        stop = lightgbm.early_stopping(round(_PATIENCE / growth.learning_rate), verbose=False)
        first = lightgbm.train(threaded, rest, growth.trees, [watched], callbacks=[stop])
        boosted = cls(growth, settings, view, first, held_out)
        held_out[rows] = boosted._scores(first, task.x[rows])
        return boosted

    def finish(self, task: Task, every_fold: bool) -> Fit:
        """The remaining folds, on one thread each, and a fit to all rows; or the first fold's trees alone."""
        if every_fold:
            crossed = cross_fit(
                task, lambda fold: self._without(task, fold), self._scores, and_whole=True, mapped=spread
            )
            final, held_out, variance = crossed.parts[NO_FOLD], crossed.held_out, crossed.variance
        else:  # what the later, less certain trees added stands in for the spread of refits
            final, held_out, probe = self.first, self.held_out, task.x[task.probe]
            variance = (self._scores(final, probe) - self._scores(final, probe, 1 + final.num_trees() // 2)) ** 2
        trees, view = list(trees_of(final.model_to_string())), self.view
        return Fit(lambda x: sum_of_trees(view(x), trees), held_out, True, variance + 1e-6, optimism=1.0)

    def _without(self, task: Task, fold: int) -> Booster:
        if fold == 0:
            return self.first
        (rest,) = _datasets(task, self.settings, self.view, task.fold != fold)
        count, rate = self.first.num_trees(), self.growth.learning_rate
        if fold == NO_FOLD:
            rate = min(1, _LONGER_STEP * rate)
            count = math.ceil(min(self.growth.trees, _MORE_TREES * count) * self.growth.learning_rate / rate)
        return _lightgbm().train(self.settings | {"learning_rate": rate}, rest, count)

    def _scores(self, booster: Booster, x: np.ndarray, trees: int | None = None) -> np.ndarray:
        return np.asarray(booster.predict(self.view(x), num_iteration=trees, raw_score=True, num_threads=1))


def _lightgbm() -> ModuleType:
    """Its wheels do not bring the OpenMP library that they link to."""
    try:
        import lightgbm
    except OSError as error:
        if not re.search(r"libg?omp", str(error)):
            raise
        remedy = "`brew install libomp`" if sys.platform == "darwin" else "your system's package, such as libgomp1"
        raise NeymanError(f"LightGBM cannot load the OpenMP library. Install it with {remedy}.") from error
    return lightgbm


def _datasets(task: Task, settings: Settings, view: Forward, *choices: np.ndarray) -> list[Dataset]:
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
