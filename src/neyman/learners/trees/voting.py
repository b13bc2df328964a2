"""Trees that vote: discrete AdaBoost (Freund and Schapire, 1997), and bagging (Breiman, 1996 and 2001)."""

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from neyman.errors import NeymanError
from neyman.learners.cross_fitting import cross_fit, side_by_side
from neyman.learners.task import FOLDS, Fit, Task
from neyman.learners.trees.fitted_trees import forest_scores, forests_forward, nodes, shares
from neyman.model.trees import sum_of_trees

_MOST_LEAVES = 2000  # bounds the size of the file
_SMALLEST_BOOSTED_LEAF = 200  # one row in so many; a smaller leaf would chase the rows that boosting has made heavy
_LEAST_LEAVES = 20  # that `min_leaf` must leave room for, in a small sample


def fit_adaboost(task: Task, trees: int, depth: int, learning_rate: float) -> Fit:
    """The weighted vote, averaged over one fit without each fold."""

    def without(fold: int) -> AdaBoostClassifier:
        rows = task.without_fold(fold)
        tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=1 + len(rows.x) // _SMALLEST_BOOSTED_LEAF)
        booster = AdaBoostClassifier(
            tree, n_estimators=trees, learning_rate=learning_rate, random_state=task.seed + fold
        )
        try:
            return booster.fit(rows.x, rows.labels, rows.balanced_weights)
        except ValueError:
            raise NeymanError("AdaBoost's first tree is no better than chance. Choose another learner.") from None

    crossed = cross_fit(task, without, AdaBoostClassifier.decision_function, mapped=side_by_side)
    votes = [
        nodes(tree, _votes(shares(tree)) * weight / booster.estimator_weights_.sum() / FOLDS)
        for booster in crossed.parts.values()
        for tree, weight in zip(booster.estimators_, booster.estimator_weights_)
    ]
    return crossed.fit(lambda x: sum_of_trees(x, votes), is_log_ratio=False)


def fit_bagged(task: Task, trees: int, min_leaf: int, features_per_split: str | None) -> Fit:
    """A fifth of the trees are grown without each fold, so that every row has a held-out vote."""

    def without(fold: int) -> RandomForestClassifier:
        rows = task.without_fold(fold)
        return RandomForestClassifier(
            trees // FOLDS,
            criterion="entropy",
            min_samples_leaf=min(min_leaf, 1 + len(rows.x) // _LEAST_LEAVES),
            max_features=features_per_split,
            max_leaf_nodes=_MOST_LEAVES,
            random_state=task.seed + fold,
        ).fit(rows.x, rows.labels, rows.weights)

    crossed = cross_fit(task, without, forest_scores(), mapped=side_by_side)
    return crossed.fit(forests_forward(list(crossed.parts.values())), is_log_ratio=False)


def _votes(share: np.ndarray) -> np.ndarray:
    """At each node, as scikit-learn counts them: 1 for its class, and −1 shared by the others (Zhu et al., 2009)."""
    if share.ndim == 1:
        return np.where(share > 0.5, 2, -2)
    classes = share.shape[1]
    return np.where(np.arange(classes) == share.argmax(axis=1)[:, None], 1, -1 / (classes - 1))
