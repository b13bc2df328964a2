"""The stack's boosted trees, which may also split on the difference of two correlated features."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from neyman.learners.task import Task, leading
from neyman.learners.trees.boosters import Boosted

_LEAST_ROWS = 200
_MOST_CONTRASTS = 16


def first_trees(task: Task, emphasis: np.ndarray) -> Boosted | None:
    """Fitted without the first fold. `emphasis` scales each feature's gain, so that noise is seldom split on."""
    rows, quick = len(task.y), task.effort == "quick"
    if rows < _LEAST_ROWS or min(task.y.sum(), (~task.y).sum()) < 10:
        return None
    features = leading(emphasis, len(emphasis) if quick else 32)
    first, second, signs = _contrasts(task, emphasis) if not quick else np.zeros((3, 0), int)
    settings = {
        "num_leaves": 8 if rows < 4000 else 24 if quick else 48,
        "learning_rate": 0.2
        if quick
        else 0.02
        if task.effort == "best"
        else float(np.clip(rows / 200_000, 0.025 if rows >= 4000 else 0.04, 0.15)),
        "lambda_l2": 20,
        "min_data_in_leaf": 10,
        "feature_contri": np.r_[emphasis[features], np.minimum(emphasis[first], emphasis[second])].tolist(),
    }
    if not quick and (rows < 30_000 or task.effort == "best"):  # few rows gain from the averaging of random trees
        settings |= {"bagging_fraction": 0.5, "bagging_freq": 1, "feature_fraction_bynode": 0.5}
    elif quick:
        settings |= {"min_gain_to_split": 3}
    else:
        settings |= {"num_leaves": 16 if rows < 100_000 else 24, "lambda_l2": 5}
    most_trees = {"quick": 80, "normal": 250 if rows < 8000 else 200, "best": 1000}[task.effort]
    view = partial(_view, features, first, second, signs.astype(np.float32))
    return Boosted.on_first_fold(task, settings, most_trees, view)


def _contrasts(task: Task, emphasis: np.ndarray) -> np.ndarray:
    """Rows of: a feature, another, and the sign of their correlation."""
    features = task.continuous[leading(emphasis[task.continuous], 8)]
    if len(features) < 2:
        return np.zeros((3, 0), int)
    correlation = np.corrcoef(task.x[task.probe][:, features].T)
    pairs = sorted(combinations(range(len(features)), 2), key=lambda pair: -abs(correlation[pair]))[:_MOST_CONTRASTS]
    found = [(features[i], features[j], np.sign(correlation[i, j])) for i, j in pairs if abs(correlation[i, j]) > 0.3]
    return np.array(found, int).reshape(-1, 3).T


def _view(features: np.ndarray, first: np.ndarray, second: np.ndarray, signs: np.ndarray, x: Any) -> Any:
    xp = x.__array_namespace__()
    whole = isinstance(x, np.ndarray) and len(features) == x.shape[1]
    plain = x if whole else xp.take(x, features, axis=1)
    if not len(signs):
        return plain
    return xp.concat([plain, xp.take(x, first, axis=1) - xp.take(x, second, axis=1) * signs], axis=1)
