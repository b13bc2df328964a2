"""Every gate and setting of the stack, from the size of the task and the effort.

A member runs where it can add to the others for its time. Numbers with no other reason beside them were chosen for the
least error and time on the suites `reference` and `development` of `python -m benchmarks.accuracy` and of
`python -m benchmarks.tables`. Rows count all classes.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from neyman.learners.additive.search import Search
from neyman.learners.committee.rounds import Course
from neyman.learners.task import FOLDS, Task
from neyman.learners.trees.boosters import Growth

EFFORTS = ("quick", "normal", "best")
_FEW_ROWS = 6000  # with fewer, small networks learn all that there is to learn
_MANY_ROWS = 16_000  # with more, networks do the job of the kernel and of the rotated search better
_MOSTLY_COARSE = 0.6  # of the features
_FEW_CLASSES = 8  # boosting grows a tree for each class in each round, where a forest's trees serve all
_ROWS_TO_TRUST_A_FOLD = 10_000  # one fold's gain is then more than noise
_VERY_MANY_ROWS = 200_000  # time matters more than the last digit
# Of the networks, by the most rows. Small batches give few rows enough steps; large ones spread the cost of a step.
_BATCHES_AND_RATES = {_FEW_ROWS: (128, 0.03), 10_000: (256, 0.04), _VERY_MANY_ROWS: (512, 0.05), math.inf: (2048, 0.04)}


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
    course: Course
    first: tuple[range, ...]  # groups of networks, each a job; network k holds out the fold k
    later: tuple[range, ...] = ()  # which are trained only if the first add to the other members
    ramps: int = 5  # on each of the leading features,
    ramped: int = 12  # of which there are at most so many,
    least_for_ramps: float = 0.26  # with more than this emphasis
    gate_of_ramps: float = 0.6  # over their feature's
    power_of_emphasis: float = 0.6  # in the gates: a feature that matters only with others must still be seen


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
    refits_additive: bool  # where its own held-out scores flatter it; or else its lines and squares stand for it
    rotated: Search | None
    full_covariance: bool  # or else the Gaussians differ in their means alone
    mixture: MixturePlan | None
    kernel: KernelPlan | None
    networks: dict[str, NetworkPlan]  # by name
    view: ViewPlan
    trees: TreePlan | None
    forest: ForestPlan | None
    least_gain: float  # in log-likelihood, that a member which is slow to fit or to score must show to be finished
    # In log-likelihood. On real tables, the members that assume no form do better on new rows than their folds show,
    # the more so among flags, counts and categories. They blunt a faint, smooth effect, so `favour` takes a share.
    favour_of_flexible: float
    most_normal_cells: int = 2**20  # classes times features squared, for the normal laws of many classes
    least_emphasis: float = 0.25  # of a feature in which it found nothing: an interaction may still need that one

    def favour(self, task: Task, scores: np.ndarray) -> float:
        """By the share of the loss that the first member's held-out scores take off."""
        return self.favour_of_flexible * max(1 - task.loss(scores) / task.loss(0 * scores), 0)

    @classmethod
    def of(cls, task: Task, mixtures: bool | None = None) -> Plan:
        """By default, mixtures are tried on mostly continuous features, unless the effort is quick."""
        rows, two, quick, best = len(task.x), task.classes == 2, task.effort == "quick", task.effort == "best"
        fills_leaves = rows >= 200 and np.sort(np.bincount(task.labels))[-2] >= 10 and not len(task.lone_classes)
        coarse = 1 - len(task.continuous) / task.x.shape[1]
        # Where most features are flags, counts and categories, trees and networks find their interactions sooner.
        smooth = coarse <= _MOSTLY_COARSE or not fills_leaves
        additive, few_classes = _additive(task, smooth), task.classes <= _FEW_CLASSES
        wants_rotated = two and smooth and not quick and rows <= (additive.rows if best else _MANY_ROWS)
        wants_kernel = two and (best or (smooth and rows <= _MANY_ROWS and not quick))
        wants_mixture = smooth and not quick if mixtures is None else mixtures
        wants_forest = fills_leaves and rows <= 60_000 and not (quick and few_classes)
        return cls(
            additive=additive if two else None,
            refits_additive=not (quick and fills_leaves),
            rotated=additive if wants_rotated else None,
            # A covariance needs three rows for each feature, and time as their cube.
            full_covariance=len(task.continuous) <= min(300, rows // 3),
            mixture=MixturePlan((1, 2, 3, 4, 6, 8, 12, *(16, 24) * best)) if wants_mixture else None,
            kernel=KernelPlan(600 if best else 300) if wants_kernel else None,
            networks={} if quick or not fills_leaves else {"networks": _networks(task)} | _wide_networks(task),
            view=ViewPlan(200, contrasts=16),
            trees=_trees(task) if fills_leaves and (few_classes or best) else None,
            forest=_forest(rows, task.effort) if wants_forest else None,
            least_gain=3 if quick else 1.5 if rows > _ROWS_TO_TRUST_A_FOLD else -1,
            favour_of_flexible=8 + 15 * coarse if rows < _ROWS_TO_TRUST_A_FOLD else 0,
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


def plain(search: Search) -> Search:
    """Only lines and squares, whose optimism is known without new searches."""
    return replace(search, rounds=0, most_optimism=math.inf)


def _additive(task: Task, smooth: bool) -> Search:
    (rows, features), effort = task.x.shape, task.effort
    most_features = 200  # each has a line and a square in every round
    search = Search(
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
    if smooth:
        return replace(search, rounds=4, functions=300) if rows > _MANY_ROWS and effort == "normal" else search
    if effort == "quick" or (search.refits and effort == "normal"):
        return plain(search)
    return replace(search, rows=40_000, rounds=2, functions=200, axes_to_pair=16)


def _networks(task: Task) -> NetworkPlan:
    rows = len(task.x)
    batch, rate = next(own for most, own in _BATCHES_AND_RATES.items() if rows < most)
    passes = np.clip(20 * (rows / 20_000) ** -0.6, 10, 20)  # over the rows
    steps = max(320, int(passes * rows / batch))
    width = 32 if rows < _FEW_ROWS and task.classes == 2 else 48
    course = Course(width, 3, batch, steps, rate)
    # With very many rows the networks differ little, and one fold is enough to weigh them by.
    if task.sharpened.weights.sum() > 2 * _VERY_MANY_ROWS and not task.every_fold:
        return NetworkPlan(course, (range(1), range(1, 2)))
    if task.classes == 2 and task.weights.sum() >= _ROWS_TO_TRUST_A_FOLD:
        return NetworkPlan(course, (range(1),), later=(range(1, 3), range(3, FOLDS)))
    return NetworkPlan(course, (range(FOLDS),) if rows < _FEW_ROWS else (range(3), range(3, FOLDS)))


def _wide_networks(task: Task) -> dict[str, NetworkPlan]:
    """They join the narrow ones, which do better where a table has few rows for its noise."""
    if task.effort != "best":
        return {}
    narrow = _networks(task).course
    course = replace(narrow, width=2 * narrow.width, steps=4 * narrow.steps, rate=0.7 * narrow.rate)
    return {"wide networks": NetworkPlan(course, (range(3), range(3, FOLDS)))}


def _trees(task: Task) -> TreePlan:
    rows, quick, best = len(task.x), task.effort == "quick", task.effort == "best"
    growth = Growth(
        trees=(1200 if best else 300 if rows < _VERY_MANY_ROWS else 200) * 2 // task.classes,
        leaves=31,
        learning_rate=0.04 if best else 0.15,
        l2=5,
        least_leaf=12,
        feature_share=0.3 if rows < _VERY_MANY_ROWS else 0.7,  # the luck of the draw restrains trees that have few rows
        bins=127,
        most_averaged=1500 if best else 150,
        rate_on_all=0.06 if best else 0.1,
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
    most = {"quick": 8, "normal": int(np.clip(200_000 // rows, 12, 16)), "best": 100}[effort]
    return ForestPlan(trees_a_fold=(8, most), least_split=2 + rows // 10_000)
