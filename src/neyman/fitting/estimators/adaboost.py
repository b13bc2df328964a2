"""AdaBoost."""

from dataclasses import dataclass
from functools import partial
from typing import final

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from neyman.errors import NeymanError, require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.trees.fitted_trees import fitted_by_fold, nodes, shares_of_h1
from neyman.model.trees import sum_of_trees


@final
@dataclass(eq=False, repr=False)
class AdaBoost(Learner):
    """Discrete AdaBoost on shallow trees. The score is their weighted vote, averaged over one fit without each fold."""

    trees: int = 100
    depth: int = 3
    learning_rate: float = 0.5

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, most=5000)
        require_count("depth", self.depth, most=20)
        require_number("learning_rate", self.learning_rate, 1e-4, 2)

        def boosted(rows: Task, fold: int) -> AdaBoostClassifier:
            tree = DecisionTreeClassifier(max_depth=self.depth, min_samples_leaf=1 + len(rows.y) // 200)
            booster = AdaBoostClassifier(tree, n_estimators=self.trees, learning_rate=self.learning_rate)
            try:
                return booster.set_params(random_state=task.seed + fold).fit(rows.x, rows.y, rows.balanced_weights)
            except ValueError:
                raise NeymanError("AdaBoost's first tree is no better than chance. Choose another learner.") from None

        boosters = fitted_by_fold(task, boosted, and_on_all_rows=False)
        votes = [
            nodes(
                tree,
                np.where(shares_of_h1(tree) > 0.5, 2, -2) * weight / booster.estimator_weights_.sum() / len(boosters),
            )
            for booster in boosters
            for tree, weight in zip(booster.estimators_, booster.estimator_weights_)
        ]
        return cross_fit(task, [b.decision_function for b in boosters], partial(sum_of_trees, trees=votes), False)
