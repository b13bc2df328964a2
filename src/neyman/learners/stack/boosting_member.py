"""The stack's boosted trees, which may also split on the difference of two correlated features."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.stack.plan import TreePlan
from neyman.learners.task import Task
from neyman.learners.trees.boosters import Boosted
from neyman.numerics.top import leading


@dataclass(frozen=True)
class _View:
    features: np.ndarray
    first: np.ndarray
    second: np.ndarray
    signs: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        whole = isinstance(x, np.ndarray) and len(self.features) == x.shape[1]
        plain = x if whole else xp.take(x, self.features, axis=1)
        if not len(self.signs):
            return plain
        return xp.concat([plain, xp.take(x, self.first, axis=1) - xp.take(x, self.second, axis=1) * self.signs], axis=1)


def first_trees(task: Task, plan: TreePlan, emphasis: np.ndarray) -> Boosted:
    """Fitted without the first fold. `emphasis` scales each feature's gain, so that noise is seldom split on."""
    features, (first, second, signs) = leading(emphasis, plan.most_features), _contrasts(task, plan, emphasis)
    gains = np.r_[emphasis[features], np.minimum(emphasis[first], emphasis[second])]
    return Boosted.on_first_fold(task, plan.growth, _View(features, first, second, signs.astype(np.float32)), gains)


def _contrasts(task: Task, plan: TreePlan, emphasis: np.ndarray) -> np.ndarray:
    """Rows of: a feature, another, and the sign of their correlation."""
    features = task.continuous[leading(emphasis[task.continuous], plan.features_to_contrast)]
    if len(features) < 2 or not plan.contrasts:
        return np.zeros((3, 0), int)
    correlation = np.corrcoef(task.x[task.probe][:, features].T)
    pairs = sorted(combinations(range(len(features)), 2), key=lambda pair: -abs(correlation[pair]))[: plan.contrasts]
    strong = [pair for pair in pairs if abs(correlation[pair]) > plan.least_correlation]
    return np.array([(features[i], features[j], np.sign(correlation[i, j])) for i, j in strong], int).reshape(-1, 3).T
