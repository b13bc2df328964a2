"""What the learners on scikit-learn's trees share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neyman.learners.task import FOLDS, Task
from neyman.model.trees import Nodes
from neyman.parallel import in_threads
from neyman.progress import progress


def fitted_by_fold(task: Task, fit: Callable[[Task, int], Any], and_on_all_rows: bool) -> list[Any]:
    """`fit` without each fold in turn."""
    folds = range(FOLDS + and_on_all_rows)
    with progress("Fitting folds", len(folds), "folds") as bar:
        return [
            (fitted, bar.update())[0]
            for fitted in in_threads(lambda fold: fit(task.take(task.fold != fold), fold), folds)
        ]


def nodes(estimator: Any, values: np.ndarray) -> Nodes:
    tree = estimator.tree_
    return Nodes(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)


def shares_of_h1(estimator: Any) -> np.ndarray:
    """At each node."""
    return estimator.tree_.value[:, 0, 1]


def log_odds(share: Any) -> Any:
    """Finite at 0 and 1. Calibration sets the scale."""
    return share.__array_namespace__().log((share + 0.002) / (1.002 - share))
