"""The nodes of a scikit-learn tree, as conditions on the user's own columns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from neyman.learners.task import Task

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree


def node_rules(estimator: BaseDecisionTree, task: Task) -> Iterator[tuple[int, str]]:
    """Each node with the rule that leads to it, parents first."""
    tree = estimator.tree_

    def walk(node: int, bounds: dict[int, tuple[float, float]]) -> Iterator[tuple[int, str]]:
        yield node, " and ".join(interval(task, feature, *ends) for feature, ends in bounds.items()) or "always"
        if tree.children_left[node] >= 0:
            feature, cut = int(tree.feature[node]), float(tree.threshold[node])
            low, high = bounds.get(feature, (-np.inf, np.inf))
            yield from walk(tree.children_left[node], bounds | {feature: (low, cut)})
            yield from walk(tree.children_right[node], bounds | {feature: (cut, high)})

    return walk(0, {})


def interval(task: Task, feature: int, low: float, high: float) -> str:
    assert task.encoder is not None
    name, encoder = task.names[feature], task.encoder
    if feature >= len(encoder.numeric):  # an indicator, whose name is a statement
        return name if low > 0 else f"not ({name})"
    start, end = (f"{encoder.raw_value(feature, value):.4g}" if np.isfinite(value) else "" for value in (low, high))
    return f"{start} < {name} ≤ {end}" if start and end else f"{name} > {start}" if start else f"{name} ≤ {end}"
