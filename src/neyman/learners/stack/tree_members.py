"""The stack's two kinds of trees. Each gives held-out scores on some rows first, so that it can be given up early."""

import math
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from neyman.cluster import spread
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.linear.score_sums import fit_scaling, scaled
from neyman.learners.stack.plan import ForestPlan, TreePlan
from neyman.learners.stack.tree_view import View
from neyman.learners.task import FOLDS, Fit, Task
from neyman.learners.trees.boosters import Boosted
from neyman.learners.trees.fitted_trees import forest_scores, forests_forward


@dataclass(frozen=True)
class BoostedMember:
    """Boosted trees that go on from a share of another member, and so need fewer rounds."""

    task: Task
    plan: TreePlan
    base: Fit
    boosted: Boosted

    @staticmethod
    def first_trees(task: Task, plan: TreePlan, view: View, base_scores: np.ndarray) -> Boosted:
        growth = replace(plan.growth, l2=plan.growth.l2 * task.doubt(base_scores))
        return Boosted.grown(task, growth, view, folds=plan.folds, start=plan.base_share * base_scores)

    @property
    def held_out(self) -> np.ndarray:
        return self.boosted.held_out

    def price(self, loss: float, favour: float) -> float:
        return -favour

    def finish(self) -> Fit:
        task = self.task
        is_cheap = task.x.size * self.boosted.rounds * task.outputs < self.plan.most_work_a_fold
        fit = self.boosted.finish(task, self.plan.every_fold or (is_cheap and not task.is_late), self.plan.refit)
        base, share = self.base, self.plan.base_share
        return replace(
            fit,
            forward=lambda x: base.forward(x) * share + fit.forward(x),
            variance=fit.variance + share**2 * base.variance,
            optimism=fit.optimism + share * base.optimism,
        )


@dataclass(frozen=True)
class ForestMember:
    """Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), a fifth of them without each fold."""

    task: Task
    plan: ForestPlan
    view: View
    first: ExtraTreesClassifier

    @staticmethod
    def first_trees(task: Task, plan: ForestPlan, view: View) -> ExtraTreesClassifier:
        """One tree shows how many the file has room for."""
        rest = task.without_fold(0)
        first = _forest(plan, 1, task.seed).fit(x := view(rest.x), rest.labels, rest.weights)
        count = np.clip(plan.most_nodes // (FOLDS * first.estimators_[0].tree_.node_count), *plan.trees_a_fold)
        return first.set_params(n_estimators=count, warm_start=True).fit(x, rest.labels, rest.weights)

    @property
    def held_out(self) -> np.ndarray:
        task, rows = self.task, self.task.fold == 0
        scores = np.full((len(rows), *task.score_shape), np.nan)
        scores[rows] = forest_scores(self.plan.floor)(self.first, self.view(task.x[rows]))
        return fit_scaling(task, scores)(scores)

    def price(self, loss: float, favour: float) -> float:
        return math.inf if self.task.is_late else self.plan.least_share * loss - favour

    def finish(self) -> Fit:
        task, view, scores = self.task, self.view, forest_scores(self.plan.floor)
        crossed = cross_fit(task, self._without, lambda own, x: scores(own, view(x)), mapped=spread)
        forward = forests_forward(list(crossed.parts.values()), self.plan.floor)
        fit = crossed.fit(lambda x: forward(view(x)), is_log_ratio=False)
        return scaled(task, replace(fit, variance=fit.variance / FOLDS))  # most of it is the luck of the cuts

    def _without(self, fold: int) -> ExtraTreesClassifier:
        if fold == 0:
            return self.first
        rest, forest = self.task.without_fold(fold), _forest(self.plan, self.first.n_estimators, self.task.seed + fold)
        return forest.fit(self.view(rest.x), rest.labels, rest.weights)


def _forest(plan: ForestPlan, trees: int, seed: int) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(
        trees,
        criterion="entropy",
        max_features=plan.feature_share,
        min_samples_split=plan.least_split,
        max_leaf_nodes=plan.most_nodes // (2 * FOLDS * plan.trees_a_fold[0]),
        random_state=seed,
    )
