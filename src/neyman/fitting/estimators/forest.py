"""Bagged trees and random forests."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, final

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.task import FOLDS, Fit, Task
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.trees.fitted_trees import fitted_by_fold, log_odds, nodes, shares_of_h1
from neyman.model.trees import sum_of_trees

_MOST_LEAVES = 2000  # bounds the size of the file


@dataclass(eq=False, repr=False)
class Bagged(Learner):
    """A fifth of the trees are grown without each fold, so that every row has a held-out vote."""

    trees: int = 250
    min_leaf: int = 5
    features_per_split: ClassVar[str | None]

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, least=FOLDS, most=5000)
        require_count("min_leaf", self.min_leaf)

        def grown(rows: Task, fold: int) -> RandomForestClassifier:
            return RandomForestClassifier(
                self.trees // FOLDS,
                criterion="entropy",
                min_samples_leaf=min(self.min_leaf, 1 + len(rows.y) // 20),
                max_features=self.features_per_split,
                max_leaf_nodes=_MOST_LEAVES,
                random_state=task.seed + fold,
            ).fit(rows.x, rows.y, rows.weights)

        forests = fitted_by_fold(task, grown, and_on_all_rows=False)
        every = [tree for forest in forests for tree in forest.estimators_]
        votes = [nodes(tree, shares_of_h1(tree) / len(every)) for tree in every]
        scorers = [partial(_score, forest) for forest in forests]
        return cross_fit(task, scorers, lambda x: log_odds(sum_of_trees(x, votes)), is_log_ratio=False)


def _score(forest: Any, x: np.ndarray) -> np.ndarray:
    return log_odds(forest.predict_proba(x)[:, 1])


@final
class Forest(Bagged):
    """Trees on bootstrap samples, each split choosing among √d random columns."""

    features_per_split = "sqrt"
