"""Gradient boosting with LightGBM: cross-fitting, early stopping, and the trees as a graph."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from neyman.cluster import spread
from neyman.errors import NeymanError
from neyman.hints import Forward
from neyman.learners.cross_fitting import NO_FOLD, cross_fit
from neyman.learners.task import FOLDS, Fit, Task
from neyman.model.trees import Nodes, sum_of_trees

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset

Settings = dict[str, str | float]  # by LightGBM's names
_PATIENCE = 1.5  # over the learning rate: the trees in which a real effect would have shown
_MORE_TREES = 1.1  # on all rows than on four fifths of them
_CATEGORICAL, _MISSING_TYPE = 0b0001, 0b1100  # bits of a split's decision_type
_FIXED: Settings = {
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
    feature_share: float = 1  # that each split may choose from
    bins: int = 255
    most_averaged: int = 0  # trees of all folds; more give way to one fit to all rows, which scores five times as fast
    rate_on_all: float | None = None  # the learning rate of that fit, if it is another
    random_cuts: bool = False  # in every second of the folds that grow together, so that their trees differ more

    def settings(self, task: Task) -> Settings:
        many: Settings = {"objective": "multiclass", "num_class": task.classes}
        return _FIXED | {
            **({"objective": "binary"} if task.classes == 2 else many),
            "seed": task.seed,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "lambda_l2": self.l2,
            "min_data_in_leaf": self.least_leaf,
            "min_data_in_bin": self.least_bin,
            "min_gain_to_split": self.least_split_gain,
            "feature_fraction_bynode": self.feature_share,
            "max_bin": self.bins,
        }


@dataclass(frozen=True)
class Boosted:
    """Trees fitted without each of the first folds, so that a caller may give up there. They split on `view(x)`.

    They add to the scores `start`, which are in `held_out` but not in the forward pass.
    """

    growth: Growth
    settings: Settings
    view: Forward
    start: np.ndarray
    boosters: Sequence[Booster]  # by the fold that each left out
    rounds: int
    held_out: np.ndarray

    @classmethod
    def grown(
        cls,
        task: Task,
        growth: Growth,
        view: Forward,
        *,
        folds: int = 1,
        start: np.ndarray | None = None,
        threads: int = 1,
    ) -> Boosted:
        """Their held-out rows together choose the number of rounds."""
        settings = growth.settings(task)
        start = np.zeros((len(task.x), *task.score_shape)) if start is None else start
        own = cls(growth, settings, view, start, [], 0, np.full(start.shape, np.nan))
        whole, boosters = own._dataset(task, threads), []
        at_random: Settings = {"extra_trees": True, "feature_fraction_bynode": min(1, 2 * growth.feature_share)}
        for fold in range(folds):
            varied = at_random if growth.random_cuts and fold % 2 else {}
            boosters.append(own._booster(whole, task, fold, {"num_threads": threads, **varied}))
            if (rows := task.fold == fold).any():  # a few units may leave a fold empty
                boosters[-1].add_valid(_subset(whole, rows), "held out")
        losses: list[float] = []
        while len(losses) < growth.trees and not (losses and task.is_late):
            for booster in boosters:
                booster.update()
            losses.append(sum(result[2] for booster in boosters for result in booster.eval_valid()))
            if len(losses) - 1 - np.argmin(losses) >= _PATIENCE / growth.learning_rate:
                break
        own = replace(own, boosters=[booster.free_dataset() for booster in boosters], rounds=1 + int(np.argmin(losses)))
        for fold, booster in enumerate(boosters):
            if (rows := task.fold == fold).any():
                own.held_out[rows] = start[rows] + own._scores(booster, task.x[rows])
        return own

    def finish(self, task: Task, every_fold: bool, refit: bool) -> Fit:
        """Any further folds are fitted on one thread each. With no `refit` on all rows, the folds' trees are kept."""
        count = self.rounds * self.boosters[0].num_model_per_iteration()
        is_averaged = len(self.boosters) == FOLDS and FOLDS * count <= self.growth.most_averaged
        refit = refit and not is_averaged and not task.is_late
        if every_fold or len(self.boosters) == FOLDS:
            crossed = cross_fit(task, lambda k: self._without(task, k), self._scores, and_whole=refit, mapped=spread)
            parts, held_out, variance = crossed.parts, self.start + crossed.held_out, crossed.variance
        else:  # what the later, less certain trees added stands in for the spread of refits
            first, held_out, probe = self.boosters[0], self.held_out, task.x[task.probe]
            parts = {fold: self._without(task, fold) for fold in (0, NO_FOLD)[: 1 + refit]}
            variance = (self._scores(first, probe) - self._scores(first, probe, 1 + self.rounds // 2)) ** 2
        kept = list(parts.values()) if is_averaged else [parts[NO_FOLD if refit else 0]]
        texts = (own.model_to_string(None if refit else self.rounds) for own in kept)
        trees, view = (
            [replace(tree, value=tree.value / len(kept)) for text in texts for tree in trees_of(text)],
            self.view,
        )
        return Fit(lambda x: sum_of_trees(view(x), trees), held_out, True, variance + 1e-6, optimism=1.0)

    def _without(self, task: Task, fold: int) -> Booster:
        if fold < len(self.boosters):
            return self.boosters[fold]
        rounds, rate = self.rounds, self.growth.learning_rate
        if fold == NO_FOLD:
            rate = self.growth.rate_on_all or rate
            rounds = math.ceil(min(self.growth.trees, _MORE_TREES * rounds) * self.growth.learning_rate / rate)
        booster = self._booster(self._dataset(task), task, fold, {"learning_rate": rate})
        for _ in range(rounds):
            booster.update()
        return booster.free_dataset()

    def _dataset(self, task: Task, threads: int = 1) -> Dataset:
        """All folds share its bins."""
        settings, start = self.settings | {"num_threads": threads}, self.start + task.offsets
        rows = _lightgbm().Dataset(
            self.view(task.x), task.labels, weight=task.weights, init_score=start, params=settings
        )
        return rows.construct()

    def _booster(self, whole: Dataset, task: Task, fold: int, settings: Settings) -> Booster:
        return _lightgbm().Booster(
            self.settings | settings | {"seed": task.seed + fold}, _subset(whole, task.fold != fold)
        )

    def _scores(self, booster: Booster, x: np.ndarray, rounds: int | None = None) -> np.ndarray:
        rounds = rounds or self.rounds
        return np.asarray(booster.predict(self.view(x), num_iteration=rounds, raw_score=True, num_threads=1))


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


def _subset(whole: Dataset, rows: np.ndarray) -> Dataset:
    return whole if rows.all() else whole.subset(np.flatnonzero(rows).tolist()).construct()


def trees_of(text: str) -> Iterator[Nodes]:
    """From LightGBM's model text, where a negative child c stands for leaf ~c. Only plain thresholds convert.

    With many classes, the trees take turns among them.
    """
    head, *blocks = text.partition("end of trees")[0].split("\nTree=")
    classes = int(head.partition("num_tree_per_iteration=")[2].split()[0])
    for number, block in enumerate(blocks):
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
        values = np.r_[np.zeros(splits), value]
        values = values if classes == 1 else np.outer(values, np.arange(classes) == number % classes)
        yield Nodes(np.r_[feature, leaves].astype(int), np.r_[threshold, leaves], left, right, values)
