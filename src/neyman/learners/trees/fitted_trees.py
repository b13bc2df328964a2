"""What the learners on scikit-learn's trees share."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from neyman.hints import AnyArray
from neyman.model.trees import Nodes

_HALF_A_VOTE = 0.002  # among the 250 trees of a default forest


def nodes(estimator: DecisionTreeClassifier, values: np.ndarray) -> Nodes:
    tree = estimator.tree_
    return Nodes(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)


def shares_of_h1(estimator: DecisionTreeClassifier) -> np.ndarray:
    """At each node."""
    return estimator.tree_.value[:, 0, 1]


def log_odds(share: AnyArray) -> AnyArray:
    """Finite at 0 and 1. Calibration sets the scale."""
    return share.__array_namespace__().log((share + _HALF_A_VOTE) / (1 + _HALF_A_VOTE - share))
