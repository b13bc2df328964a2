"""Gradient boosting with LightGBM: cross-fitting, early stopping, and the trees as a graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neyman.learners.task import FOLDS, Fit, Forward, Task, jackknife_variance
from neyman.model.trees import Nodes, sum_of_trees


class Boosted:
    """Fits fold by fold, so that a caller may give up after the first. The trees split on `view(x)`."""

    def __init__(self, task: Task, settings: dict[str, Any], most_trees: int, view: Forward) -> None:
        import lightgbm

        fixed: dict[str, Any] = {
            "objective": "binary",
            "verbose": -1,
            "deterministic": True,
            "force_col_wise": True,
            "seed": task.seed,
        }
        self._library, self._task, self._most = lightgbm, task, most_trees
        self._settings = fixed | {"feature_pre_filter": False, "bin_construct_sample_cnt": 20_000} | settings
        start = np.full(len(task.y), task.offset)
        self._rows = lightgbm.Dataset(
            view(task.x), task.y, weight=task.weights, init_score=start, params=self._settings
        )
        self._view = view
        self._fitted: list[Any] = []
        self.held_out = np.full(len(task.y), np.nan)

    def fit_fold(self) -> None:
        """The first fold's held-out rows choose the number of trees, for all folds."""
        rows = self._task.fold == len(self._fitted)
        rest, watched = (self._rows.subset(np.flatnonzero(side).tolist()) for side in (~rows, rows))
        if self._fitted:
            booster = self._library.train(self._settings, rest, self._fitted[0].num_trees())
        else:
            stop = self._library.early_stopping(round(1.5 / self._settings["learning_rate"]), verbose=False)
            booster = self._library.train(self._settings, rest, self._most, [watched], callbacks=[stop])
        self._fitted.append(booster)
        self.held_out[rows] = self._scores(booster, rows)

    def finish(self) -> Fit:
        """The remaining folds and a fit to all rows; or, to save time, the first fold's trees alone."""
        thorough = len(self._task.y) <= 100_000 and self._task.effort != "quick"
        while len(self._fitted) < (FOLDS if thorough else 1):
            self.fit_fold()
        final, probe = self._fitted[0], self._task.probe
        if thorough:
            final = self._library.train(self._settings, self._rows, min(self._most, int(1.1 * final.num_trees())))
            variance = jackknife_variance(np.array([self._scores(booster, probe) for booster in self._fitted]))
        else:  # what the later, less certain trees added stands in for the spread of refits
            variance = (self._scores(final, probe) - self._scores(final, probe, 1 + final.num_trees() // 2)) ** 2
        trees, view = list(trees_of(final.model_to_string())), self._view
        return Fit(lambda x: sum_of_trees(view(x), trees), self.held_out, True, variance + 1e-6, optimism=1.0)

    def _scores(self, booster: Any, rows: np.ndarray, trees: int | None = None) -> np.ndarray:
        return booster.predict(
            self._view(self._task.x[rows]),
            num_iteration=trees,
            raw_score=True,
            num_threads=self._settings.get("num_threads", 0),
        )


def trees_of(text: str) -> Iterator[Nodes]:
    """From LightGBM's model text, where a negative child c stands for leaf ~c."""
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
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
