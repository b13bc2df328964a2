"""One tree, with cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984)."""

from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from neyman.learners.cross_fitting import NO_FOLD, cross_fit, side_by_side
from neyman.learners.task import Fit, Task
from neyman.learners.trees.fitted_trees import nodes, shares
from neyman.learners.trees.rules import node_rules
from neyman.model.records import TableRow
from neyman.model.trees import sum_of_trees

_PRICES = (24, 12, 6, 3, 1.5)  # of a split, in rows times bits: from beyond doubt to what chance gives
_LEAST_LEAVES = 8  # that `min_leaf` must leave room for, in a small sample


def fit_pruned(task: Task, criterion: str, max_depth: int | None, min_leaf: int, pruning: float | None) -> Fit:
    """Unless it is given, the first fold chooses the pruning."""

    def grown(rows: Task, price: float) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(
            criterion=criterion,
            max_depth=max_depth,
            min_samples_leaf=min(min_leaf, 1 + len(rows.x) // _LEAST_LEAVES),
            ccp_alpha=price / rows.weights.sum(),
            random_state=task.seed,
        ).fit(rows.x, rows.labels, rows.weights)

    rest, held = task.without_fold(0), task.take(task.fold == 0)
    price = min(_PRICES, key=lambda own: held.loss(_scores(grown(rest, own), held.x))) if pruning is None else pruning
    crossed = cross_fit(
        task, lambda k: grown(task.without_fold(k), price), _scores, and_whole=True, mapped=side_by_side
    )
    tree = crossed.parts[NO_FOLD]
    values = _log_ratios(tree)
    rules: list[TableRow] = [
        {**_verdict(task, values[node]), "rows": int(tree.tree_.n_node_samples[node]), "rule": rule}
        for node, rule in node_rules(tree, task)
        if tree.tree_.children_left[node] < 0
    ]
    final = [nodes(tree, values)]
    return replace(crossed.fit(lambda x: sum_of_trees(x, final), is_log_ratio=False), tables={"Rules": rules})


def _verdict(task: Task, value: np.ndarray) -> TableRow:
    """A leaf's score; or among many classes, the one that it favours most."""
    return {"class": task.class_name(int(value.argmax()))} if value.ndim else {"score": round(float(value), 3)}


def _scores(tree: DecisionTreeClassifier, x: np.ndarray) -> np.ndarray:
    return _log_ratios(tree)[tree.apply(x)]


def _log_ratios(tree: DecisionTreeClassifier) -> np.ndarray:
    """At each node, after one more row of the root's make-up."""
    mass, share = tree.tree_.weighted_n_node_samples, shares(tree)
    if share.ndim > 1:
        return np.log(mass[:, None] * share / share[0] + 1)
    return np.log((mass * share / share[0] + 1) / (mass * (1 - share) / (1 - share[0]) + 1))
