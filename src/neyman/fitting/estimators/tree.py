"""One decision tree."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, final

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from neyman.errors import require_choice, require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.trees.fitted_trees import fitted_by_fold, nodes, shares_of_h1
from neyman.learners.trees.rules import node_rules
from neyman.model.trees import sum_of_trees


@final
@dataclass(eq=False, repr=False)
class Tree(Learner):
    """A tree with cost-complexity pruning, whose leaves the summary lists as rules.

    `pruning` is the impurity, in rows, that a split must remove. By default held-out rows choose it.
    """

    criterion: str = "entropy"
    max_depth: int | None = None
    min_leaf: int = 10
    pruning: float | None = None
    reshapes_columns: ClassVar[bool] = False

    def learn(self, task: Task) -> Fit:
        require_choice("criterion", self.criterion, ("entropy", "gini"))
        require_count("min_leaf", self.min_leaf)
        require_count("max_depth", 1 if self.max_depth is None else self.max_depth)
        require_number("pruning", 0 if self.pruning is None else self.pruning, 0, 1e9)

        def grown(rows: Task, pruning: float) -> DecisionTreeClassifier:
            settings = {"max_depth": self.max_depth, "min_samples_leaf": min(self.min_leaf, 1 + len(rows.y) // 8)}
            tree = DecisionTreeClassifier(criterion=self.criterion, ccp_alpha=pruning / rows.weights.sum(), **settings)
            return tree.set_params(random_state=task.seed).fit(rows.x, rows.y, rows.weights)

        def scores(tree: DecisionTreeClassifier, x: np.ndarray) -> np.ndarray:
            return _log_ratios(tree)[tree.apply(x)]

        rest, held = task.take(task.fold != 0), task.take(task.fold == 0)
        prices = (24, 12, 6, 3, 1.5) if self.pruning is None else (self.pruning,)
        pruning = min(prices, key=lambda price: held.loss(scores(grown(rest, price), held.x)))
        *blind, final_tree = fitted_by_fold(task, lambda rows, _: grown(rows, pruning), and_on_all_rows=True)
        values, shape = _log_ratios(final_tree), final_tree.tree_
        rules = [
            {"score": round(float(values[node]), 3), "rows": int(shape.n_node_samples[node]), "rule": rule}
            for node, rule in node_rules(shape, task)
            if shape.children_left[node] < 0
        ]
        forward = partial(sum_of_trees, trees=[nodes(final_tree, values)])
        return cross_fit(task, [partial(scores, tree) for tree in blind], forward, False, tables={"Rules": rules})


def _log_ratios(tree: Any) -> np.ndarray:
    """At each node, after one more row of the root's make-up."""
    mass, share = tree.tree_.weighted_n_node_samples, shares_of_h1(tree)
    return np.log((mass * share / share[0] + 1) / (mass * (1 - share) / (1 - share[0]) + 1))
