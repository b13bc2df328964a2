"""Every gate and setting of the stack, from the size of the task and the effort.

A member runs where it can add to the others for its time. Numbers with no other reason beside them were chosen for the
least error and time on the suites `reference` and `development` of `python -m benchmarks.accuracy` and of
`python -m benchmarks.tables`. Rows count all classes.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from neyman.learners.additive.search import Search
from neyman.learners.neural.schedule import Schedule
from neyman.learners.task import FOLDS, Task
from neyman.learners.trees.boosters import Growth

EFFORTS = ("quick", "normal", "best")
_FEW_ROWS = 4000  # with fewer, members must be small and slow, since noise is their main error
_MANY_ROWS = 16_000  # with more, networks do the kernel's job better, and need less restraint
_MOSTLY_COARSE = 0.6  # of the features
_FEW_CLASSES = 8  # boosting grows a tree for each class in each round, where a forest's trees serve all
_ROWS_TO_TRUST_A_FOLD = 10_000  # one fold's gain is then more than noise
_VERY_MANY_ROWS = 200_000  # time matters more than the last digit


@dataclass(frozen=True)
class MixturePlan:
    sizes: tuple[int, ...]  # the components to try, until two in a row do no better
    all_features_up_to: int = 8  # the parameters grow as the square of the features
    most_features: int = 12  # of more than that: those that the additive model found to matter,
    least_relevance: float = 0.02  # with at least this share of the leading one's variance
    rows_a_feature: int = 10  # in the smaller class, for a covariance,
    rows_beside: int = 20  # and these besides
    rows_to_judge: int = 40_000  # on which its first fit is compared with the additive model
    least_gain: float = 2.0  # in log-likelihood, for cross-fitting to be worth its time


@dataclass(frozen=True)
class KernelPlan:
    landmarks: int  # time grows as their square
    most_features: int = 40  # with more, all rows are about equally far apart
    # In log-likelihood: a noise feature gains about 1 on the rows that chose it, and loses as much on new ones.
    price_of_luck: float = 2.0


@dataclass(frozen=True)
class NetworkPlan:
    hidden: tuple[int, int, int]
    count: int  # each holds out the next fold
    schedule: Schedule
    apart: bool  # whether each is a job of its own, which pays once training outlasts compiling
    first_gain: float = 2.5  # on the starting weights, so that the first layer begins with bends among the rows
    last_gain: float = 1.5  # makes up for what SiLU takes from the variance on the way


@dataclass(frozen=True)
class ViewPlan:
    most_features: int
    contrasts: int  # differences of correlated features: a cut on one would else take a staircase of splits
    features_to_contrast: int = 8
    least_correlation: float = 0.3


@dataclass(frozen=True)
class TreePlan:
    growth: Growth  # its penalty is for rows whose class is a toss-up, and falls as the classes part
    folds: int  # that choose the number of rounds together
    every_fold: bool  # whether the rest must be fitted too
    most_work_a_fold: float  # in values times trees; up to that they are fitted anyway, for surer weights
    refit: bool  # on all rows, where the folds' trees are too many to keep
    base_share: float = 0.5  # of the leading member; all of it would leave the trees its errors to undo


@dataclass(frozen=True)
class ForestPlan:
    trees_a_fold: tuple[int, int]  # at least and at most
    least_split: int  # rows
    least_share: float = 0.002  # of the loss, that it must take off to be worth its size
    most_nodes: int = 300_000  # which take about 10 MB of the file
    feature_share: float = 0.5  # that a split chooses from
    floor: float = 0.01  # under a class's share of the votes: about one tree's


@dataclass(frozen=True)
class Plan:
    """A member that is None is not fitted."""

    additive: Search | None  # for two classes
    rotated: Search | None
    full_covariance: bool  # or else the Gaussians differ in their means alone
    mixture: MixturePlan | None
    kernel: KernelPlan | None
    networks: NetworkPlan | None
    view: ViewPlan
    trees: TreePlan | None
    forest: ForestPlan | None
    least_gain: float  # of trees on their first folds, in log-likelihood: they are the slowest to fit and to score
    # In log-likelihood. Where flags, counts and categories part the classes, trees do better on new rows than their
    # folds show. They blunt a faint, smooth effect, so `favour` takes only a share of this.
    favour_of_cuts: float
    most_normal_cells: int = 2**20  # classes times features squared, for the normal laws of many classes
    least_emphasis: float = 0.25  # of a feature in which it found nothing: an interaction may still need that one

    def favour(self, task: Task, scores: np.ndarray) -> float:
        """By the share of the loss that the first member's held-out scores take off."""
        return self.favour_of_cuts * max(1 - task.loss(scores) / task.loss(0 * scores), 0)

    @classmethod
    def of(cls, task: Task, mixtures: bool | None = None) -> Plan:
        """By default, mixtures are tried on mostly continuous features, unless the effort is quick."""
        rows, quick, best = len(task.x), task.effort == "quick", task.effort == "best"
        two, fills_leaves = task.classes == 2, rows >= 200 and np.sort(np.bincount(task.labels))[-2] >= 10
        fills_leaves = fills_leaves and not len(task.lone_classes)
        coarse = 1 - len(task.continuous) / task.x.shape[1]
        # Where most features are flags, counts and categories, trees find their interactions sooner.
        smooth = coarse <= _MOSTLY_COARSE or not fills_leaves
        additive = _additive(rows, task.x.shape[1], task.effort)
        if not smooth:
            additive = _shortened(additive, quick)
        sizes = (1, 2, 3, 4, 6, 8, 12, 16, 24) if best else (1, 2, 3, 4, 6, 8, 12)
        return cls(
            additive=additive if two else None,
            # A second search doubles the time, so it looks at fewer rows, and is left out where the first has to draw.
            rotated=None
            if rows > additive.rows or not (two and smooth)
            else additive
            if best
            else replace(additive, rows=40_000),
            # A covariance needs three rows for each feature, and time as their cube.
            full_covariance=len(task.continuous) <= min(300, rows // 3),
            mixture=MixturePlan(sizes) if (smooth and not quick if mixtures is None else mixtures) else None,
            kernel=KernelPlan(600 if best else 300) if two and (best or (rows <= _MANY_ROWS and not quick)) else None,
            # Below 3,000 rows the kernel does their job better, and JAX takes longer to start than all else.
            networks=_networks(task) if best or (rows >= (3000 if two else 1000) and not quick) else None,
            view=ViewPlan(200, contrasts=16),
            trees=_trees(task) if fills_leaves and (task.classes <= _FEW_CLASSES or best) else None,
            forest=_forest(rows, task.effort)
            if fills_leaves and rows <= 60_000 and not (quick and task.classes <= _FEW_CLASSES)
            else None,
            least_gain=3 if quick else 1.5 if rows > _ROWS_TO_TRUST_A_FOLD else -1,
            favour_of_cuts=15 * coarse if rows < _ROWS_TO_TRUST_A_FOLD else 0,
        )


@dataclass(frozen=True)
class PixelPlan:
    """For pixels, where no member but a network can add anything."""

    convolutions: bool
    ensemble: int
    hidden: int = 256  # without convolutions

    @classmethod
    def of(cls, task: Task) -> PixelPlan:
        picture = len(task.row_shape) in (2, 3) and min(task.row_shape[:2]) >= 8  # two strides leave 2 × 2
        return cls(picture and task.effort != "quick", 3 if task.effort == "best" else 1)


def cross_fits_trees(task: Task) -> bool:
    """Whether every fold gets trees, which takes six times as long as the first fold alone."""
    affordable = len(task.x) <= 100_000 and task.effort != "quick"
    # One fold of dependent rows may hold too few units for a blend to judge anything by.
    return affordable or task.every_fold or not task.units.independent


def _additive(rows: int, features: int, effort: str) -> Search:
    most_features = 200  # each has a line and a square in every round
    return Search(
        rows=40_000 if effort == "quick" else 120_000,  # terms that more rows would show add little
        rounds={"quick": 3, "normal": 6, "best": 10}[effort],
        functions={"quick": 200, "normal": 400, "best": 800}[effort],  # time grows as their square
        features=most_features,
        axes_to_pair=16 if effort == "quick" else 34,
        axes_for_triples=0 if effort == "quick" else 24,
        # With 5 rows a feature, or 50 if the features were screened, choosing adds under 0.01 to a row's held-out
        # log-likelihood. With fewer, leaving out one row does not undo the choice.
        refits=rows < features * (50 if features > most_features else 5),
        most_optimism=max(0.015 * rows, 6.0),  # past which its own estimate falls short
    )


def _shortened(search: Search, quick: bool) -> Search:
    """The quickest has only lines and squares, whose optimism is known without new searches."""
    if quick:
        return replace(search, rounds=0, most_optimism=math.inf)
    return replace(search, rows=40_000, rounds=2, functions=200, axes_to_pair=16)


def _networks(task: Task) -> NetworkPlan:
    rows, weight, best = len(task.x), task.sharpened.weights.sum(), task.effort == "best"
    batch = 256 if rows < _VERY_MANY_ROWS else 512
    steps_per_round = 16 if rows < _FEW_ROWS else 32 * max(1, round(rows / batch / 55))  # about 0.6 of an epoch
    schedule = Schedule(
        batch=batch,
        rate=0.02 if rows < _MANY_ROWS else 0.01,
        l2=(3 if rows < _MANY_ROWS else 1.5) / weight,  # a prior on the weights, which the rows outweigh as they grow
        steps_per_round=steps_per_round,
        rounds=200 if best else int(np.clip(6000 // steps_per_round, 28, 100)),  # about 6,000 steps, or 17 epochs
        patience=25 if best or rows < _FEW_ROWS else 12,  # few held-out rows make a noisy curve
        averaged=True,
    )
    # Narrow layers halve the time, and many rows gain more from further steps than from width. Few rows cost little.
    width = 32 if rows >= _MANY_ROWS and not best and task.classes == 2 else 64
    # With very many rows the networks differ little, and one fold is enough to weigh them by.
    count = 2 * FOLDS if best else 2 if weight > 2 * _VERY_MANY_ROWS and not task.every_fold else FOLDS
    return NetworkPlan((width,) * 3, count, schedule, apart=rows >= 80_000)


def _trees(task: Task) -> TreePlan:
    rows, quick, best = len(task.x), task.effort == "quick", task.effort == "best"
    growth = Growth(
        trees=(1200 if best else 400 if rows < _VERY_MANY_ROWS else 200) * 2 // task.classes,
        leaves=31,
        learning_rate=0.04 if best else 0.15 if quick or rows >= _VERY_MANY_ROWS else 0.1,
        l2=5,
        least_leaf=5,
        feature_share=0.3 if rows < _VERY_MANY_ROWS else 0.7,  # the luck of the draw restrains trees that have few rows
        bins=127,
        most_averaged=5000 if best else 600,
        random_cuts=True,
    )
    # One fold of dependent rows may hold too few units for a blend to judge anything by.
    few_units = not task.units.independent and task.units.count(task.weights > 0) < _ROWS_TO_TRUST_A_FOLD
    return TreePlan(
        growth,
        folds=FOLDS if rows * task.outputs < _ROWS_TO_TRUST_A_FOLD * (5 if best else 1) and not quick else 1,
        every_fold=task.every_fold or few_units or (best and rows < _VERY_MANY_ROWS),
        most_work_a_fold=0 if quick else 5e7,  # about a quarter of a second
        refit=rows < _VERY_MANY_ROWS and not quick,
    )


def _forest(rows: int, effort: str) -> ForestPlan:
    most = {"quick": 8, "normal": int(np.clip(40_000 // rows, 20, 50)), "best": 100}[effort]
    return ForestPlan(trees_a_fold=(8, most), least_split=2 + rows // 10_000)
