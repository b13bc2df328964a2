"""What the learners on scikit-learn's trees share. With two classes a share is H1's, and with more each class's."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from neyman.hints import AnyArray, Forward
from neyman.model.trees import Nodes, sum_of_trees

type Forest = RandomForestClassifier | ExtraTreesClassifier
_HALF_A_VOTE = 0.002  # among the 250 trees of a default forest


def nodes(estimator: DecisionTreeClassifier, values: np.ndarray) -> Nodes:
    tree = estimator.tree_
    return Nodes(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)


def shares(estimator: DecisionTreeClassifier) -> np.ndarray:
    """At each node."""
    return _as_score(estimator.tree_.value[:, 0])


def log_odds(share: AnyArray, floor: float = _HALF_A_VOTE) -> AnyArray:
    """Finite at 0 and 1. Calibration sets the scale."""
    return share.__array_namespace__().log((share + floor) / (1 + floor - share))


def log_shares(share: AnyArray, classes: int, floor: float = _HALF_A_VOTE) -> AnyArray:
    return log_odds(share, floor) if classes == 2 else share.__array_namespace__().log(share + floor)


def forest_scores(floor: float = _HALF_A_VOTE) -> Callable[[Forest, np.ndarray], np.ndarray]:
    def scores(forest: Forest, x: np.ndarray) -> np.ndarray:
        return log_shares(_as_score(forest.predict_proba(x)), forest.n_classes_, floor)

    return scores


def forests_forward(forests: Sequence[Forest], floor: float = _HALF_A_VOTE) -> Forward:
    """The same scores, from all their trees together."""
    every, classes = [tree for forest in forests for tree in forest.estimators_], forests[0].n_classes_
    votes = [nodes(tree, shares(tree) / len(every)) for tree in every]
    return lambda x: log_shares(sum_of_trees(x, votes), classes, floor)


def _as_score(by_class: np.ndarray) -> np.ndarray:
    return by_class[:, 1] if by_class.shape[1] == 2 else by_class
