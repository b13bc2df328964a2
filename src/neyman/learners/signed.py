"""Signed weights, turned into positive weights for the same density. Every learner comes after this.

A class's density is f₊ − f₋, from its rows of each sign. That equals f₊·(1 − f₋/f₊), and f₋/f₊ is one more
likelihood ratio. So the positive rows are kept, each scaled by the learned 1 − f₋/f₊ at its place.
"""

from dataclasses import replace

import numpy as np

from neyman.data.overlap import equal_rows
from neyman.data.sample import effective_size
from neyman.data.splits import random_positions
from neyman.learners.rules import node_rules
from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Task
from neyman.model.graph import evaluated

_LEAST_TO_LEARN = 20  # effective negative rows; fewer tell only their total
_LEAST_SHARE = 0.02  # of a positive row's weight, where the negative rows outweigh it
_SIGNIFICANCE = 4.0


def made_positive(task: Task) -> tuple[Task, np.ndarray, list[str]]:
    """The equivalent task, which rows it keeps, and a note for each class whose net weight is negative somewhere."""
    if task.weights.min() > 0:
        return task, task.weights > 0, []
    weights, notes = task.weights.copy(), []
    for name, side in (("H0", ~task.y), ("H1", task.y)):
        if weights[side].min() < 0:
            x, signed = task.x[side], _cancel_twins(task.x[side], weights[side])
            if region := _negative_region(task, x, signed):
                notes.append(
                    f"The net weight of {name} is negative where {region}. Its density is taken as near zero there."
                )
            positive = _positive_weights(task, x, signed)
            weights[side] = positive / positive.sum() * min(effective_size(signed), effective_size(positive))
    kept = replace(task, weights=weights).take(weights > 0)
    return replace(kept, position=random_positions(kept.y, np.random.default_rng(task.seed))), weights > 0, notes


def _cancel_twins(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal rows of opposite sign cancel exactly, which needs no learning."""
    _, group = equal_rows(x)
    plus, minus = (np.bincount(group, np.maximum(sign * weights, 0))[group] for sign in (1, -1))
    net = np.where(np.abs(plus - minus) > 1e-9 * plus, plus - minus, 0)
    return np.where(weights * net > 0, np.abs(weights) * net / np.where(net > 0, plus, np.maximum(minus, 1e-300)), 0)


def _positive_weights(task: Task, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used, positive = weights != 0, np.maximum(weights, 0)
    if min(effective_size(np.minimum(weights, 0)), effective_size(positive)) < _LEAST_TO_LEARN:
        return positive
    signs = Task.of(
        x[used], weights[used] < 0, np.abs(weights[used]), task.seed, effort=task.effort, encoder=task.encoder
    )
    log_ratio = evaluated(fit_stack(signs).forward, x)
    opposed = np.exp(np.minimum(log_ratio, 50)) * (1 - weights.sum() / positive.sum())
    return positive * np.maximum(1 - opposed, _LEAST_SHARE * weights.sum() / positive.sum())


def _negative_region(task: Task, x: np.ndarray, weights: np.ndarray) -> str | None:
    if weights.min() >= 0:
        return None
    from sklearn.tree import DecisionTreeRegressor

    every = 1 + len(x) // 100_000
    x, weights = x[::every], weights[::every]
    tree = DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=16, random_state=0).fit(
        x, np.sign(weights), np.abs(weights)
    )
    inside = tree.decision_path(x).T
    significance = inside @ weights / np.sqrt(inside @ weights**2)
    return dict(node_rules(tree.tree_, task))[significance.argmin()] if significance.min() < -_SIGNIFICANCE else None
