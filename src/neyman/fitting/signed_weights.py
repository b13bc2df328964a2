"""Signed weights, turned into positive weights for the same density. Every learner comes after this.

A class's density is f₊ − f₋, from its rows of each sign. That equals f₊·(1 − f₋/f₊), and f₋/f₊ is one more
likelihood ratio. So the positive rows are kept, each scaled by the learned 1 − f₋/f₊ at its place.
"""

from dataclasses import replace

import numpy as np

from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Task
from neyman.learners.trees.rules import node_rules
from neyman.model.graph import evaluated
from neyman.numerics.hashing import row_hashes
from neyman.stats.weights import effective_size

_LEAST_TO_LEARN = 20  # effective negative rows; fewer tell only their total
_LEAST_SHARE = 0.02  # of a positive row's weight, where the negative rows outweigh it
_ROWS_TO_SEARCH, _REGIONS = 100_000, 12  # for a note, whose rule must be short enough to read
_SIGNIFICANCE = 4.0  # in standard errors, for the worst of a tree's two dozen nodes, whose cuts were searched for


def made_positive(task: Task) -> tuple[Task, np.ndarray, list[str]]:
    """The equivalent task, which rows it keeps, and a note for each class whose net weight is negative somewhere."""
    if task.weights.min() > 0:
        return task, task.weights > 0, []
    weights, notes, twin = task.weights.copy(), [], _twins_of_h1(task)
    for label in range(task.classes):
        name, side = task.class_name(label), task.labels == label
        if twin is not None and label == 0:
            weights = _positive_twins(task, twin)
        if weights[side].min() < 0:
            x, signed = task.x[side], _cancel_twins(task.x[side], weights[side])
            if region := _negative_region(task, x, signed):
                notes.append(
                    f"The net weight of {name} is negative where {region}. Its density is taken as near zero there."
                )
            positive = np.maximum(signed, 0) * _net_share(task.take(side), signed)
            weights[side] = positive / positive.sum() * min(effective_size(signed), effective_size(positive))
    return replace(task, weights=weights).take(weights > 0).repositioned(), weights > 0, notes


def _twins_of_h1(task: Task) -> np.ndarray | None:
    """For each row of H1, the place of the same row among H0's; None unless the classes are the same rows."""
    if not task.units.twins or task.units.pairs is None or task.weights[~task.y].min() >= 0:
        return None
    own0, own1 = task.units.pairs[~task.y], task.units.pairs[task.y]
    if not np.array_equal(np.sort(own0), np.sort(own1)):
        return None
    return np.argsort(own0, kind="stable")[np.argsort(np.argsort(own1, kind="stable"))]


def _positive_twins(task: Task, twin: np.ndarray) -> np.ndarray:
    """H0's rows all get its local mean weight, and H1's that plus their own difference. So both keep one noise."""
    own, weights = task.take(~task.y), np.empty(len(task.y))
    signed = own.weights / own.weights.sum()
    net = _net_share(own, own.weights)
    positive = np.abs(signed) * net / (2 - net)  # (f₊ − f₋)/(f₊ + f₋)
    weights[~task.y] = positive = positive / positive.sum()
    weights[task.y] = positive[twin] + task.weights[task.y] / task.weights[task.y].sum() - signed[twin]
    return weights * effective_size(signed)


def _cancel_twins(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal rows of opposite sign cancel exactly, which needs no learning."""
    group = np.unique(row_hashes(x.T, len(x)), return_inverse=True)[1]
    plus, minus = (np.bincount(group, np.maximum(sign * weights, 0))[group] for sign in (1, -1))
    net = np.where(np.abs(plus - minus) > 1e-9 * plus, plus - minus, 0)
    return np.where(weights * net > 0, np.abs(weights) * net / np.where(net > 0, plus, np.maximum(minus, 1e-300)), 0)


def _net_share(task: Task, weights: np.ndarray) -> np.ndarray:
    """1 − f₋/f₊ at each row of one class."""
    used, positive = weights != 0, np.maximum(weights, 0)
    mean = weights.sum() / positive.sum()
    if min(effective_size(np.minimum(weights, 0)), effective_size(positive)) < _LEAST_TO_LEARN:
        return np.full(len(weights), mean)
    units = task.units.take(used).for_classes(weights[used] < 0)
    signs = Task.of(
        task.x[used],
        weights[used] < 0,
        np.abs(weights[used]),
        task.seed,
        effort=task.effort,
        encoder=task.encoder,
        units=units,
    )
    log_ratio = evaluated(fit_stack(signs.counting_units()).forward, task.x)
    return np.maximum(1 - np.exp(np.minimum(log_ratio, 50)) * (1 - mean), _LEAST_SHARE * mean)


def _negative_region(task: Task, x: np.ndarray, weights: np.ndarray) -> str | None:
    if weights.min() >= 0 or not task.names:
        return None
    from sklearn.tree import DecisionTreeRegressor

    every = 1 + len(x) // _ROWS_TO_SEARCH
    x, weights = x[::every], weights[::every]
    tree = DecisionTreeRegressor(max_leaf_nodes=_REGIONS, min_samples_leaf=int(_SIGNIFICANCE**2), random_state=0).fit(
        x, np.sign(weights), np.abs(weights)
    )
    inside = tree.decision_path(x).T
    significance = inside @ weights / np.sqrt(inside @ weights**2)
    return dict(node_rules(tree, task))[significance.argmin()] if significance.min() < -_SIGNIFICANCE else None
