"""What every learner is given, and what it gives back."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np
from scipy import special

from neyman.hints import Forward
from neyman.learners.encoding.encoder import MANY_VALUES, Encoder
from neyman.model.records import Details, Tables
from neyman.numerics.hashing import row_hashes
from neyman.stats.units import Units
from neyman.stats.weights import effective_size

FOLDS = 5  # each refit keeps 80% of the rows; ten folds would double the time for 90%
ROWS_AT_ONCE = 1024  # in scoring, for a graph with hundreds of values for each row, so that they stay in the cache
_PROBE_ROWS = 2000  # which give a mean to about 2%
_FEATURES_TO_COUNT = 128  # bounds the time spent on design effects, of which only the largest is needed
_LEAST_SIZE = 2  # independent rows in a class, however long its memory


class Facts(TypedDict, total=False):
    """The optional fields of a Task."""

    effort: str
    names: tuple[str, ...]
    sources: tuple[str, ...]
    encoder: Encoder | None
    row_shape: tuple[int, ...]
    pixels: bool
    every_fold: bool
    units: Units
    context: tuple[int, ...]
    class_names: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    """Encoded rows of any number of classes, with positive weights.

    A score is one log-ratio for each row; or with more than two classes, (row, class) log-densities up to a term for
    each row. A learner gets no context, and two classes unless it says that it takes more. `pair` takes two classes
    from many, with the folds that all share, and `fitting.conditioning` turns a task with context into two without.
    """

    x: np.ndarray
    labels: np.ndarray  # each row's class, from 0
    weights: np.ndarray  # each class's sum to its effective size, so that a likelihood has its true sharpness
    position: np.ndarray  # random, and even over [0, 1) within each class; intervals of it are held out
    seed: int
    classes: int = 2
    context: tuple[int, ...] = ()  # features c, for the ratio of densities f(x | c), whatever the laws of c itself
    effort: str = "normal"
    names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()  # the column that each feature comes from
    encoder: Encoder | None = None
    row_shape: tuple[int, ...] = ()
    pixels: bool = False
    every_fold: bool = False  # whether the caller needs a held-out score at every row
    units: Units = field(default_factory=Units)
    spare: float = 1.0  # the weights suit the feature with the fewest independent values; the best bears this much more
    class_names: tuple[str, ...] = ()
    deadline: float = math.inf  # in seconds since 1970; a learner that works in steps takes no more after it

    @classmethod
    def of(cls, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int, **facts: Unpack[Facts]) -> Task:
        """Labels may be truth values. Negative weights may pass through, but only on their way to `made_positive`."""
        classes = max(int(labels.max(initial=0)) + 1, 2)
        task = cls(
            x, labels.astype(np.min_scalar_type(classes)), weights, np.zeros(len(labels)), seed, classes, **facts
        )
        return task.reweighted(weights).repositioned()

    @cached_property
    def y(self) -> np.ndarray:
        """True for H1."""
        if self.classes != 2:
            raise ValueError(f"A ratio has two classes, and this task has {self.classes}. Take a pair of them.")
        return self.labels == 1

    @property
    def score_shape(self) -> tuple[int, ...]:
        """Of one row's score."""
        return () if self.classes == 2 else (self.classes,)

    @property
    def outputs(self) -> int:
        return math.prod(self.score_shape)

    def class_name(self, label: int) -> str:
        return self.class_names[label] if self.class_names else f"H{label}"

    @property
    def is_late(self) -> bool:
        return time.time() > self.deadline

    def pair(self, h0: int, h1: int) -> Task:
        """The task of f_h1 / f_h0. Each row keeps its fold, so the pairs' held-out scores can be compared."""
        both = self.take((self.labels == h0) | (self.labels == h1))
        return replace(both, labels=(both.labels == h1).astype(np.uint8), classes=2)

    def against_the_rest(self, label: int) -> Task:
        """Each row keeps its fold. The rest is worth no more rows than their equal shares allow."""
        own, totals = self.labels == label, np.bincount(self.labels, self.weights)
        rest = np.delete(totals, label)
        each = len(rest) / np.sum(1 / rest)
        weights = np.where(own, self.weights, self.weights * each / totals[self.labels])
        return replace(self, labels=own.astype(np.uint8), classes=2, weights=weights, class_names=())

    def take(self, rows: np.ndarray) -> Task:
        taken = {name: getattr(self, name)[rows] for name in ("x", "labels", "weights", "position")}
        return replace(self, **taken, units=self.units.take(rows))

    def with_features(self, features: Sequence[int] | np.ndarray) -> Task:
        """Only these, which come in rising order."""
        return replace(
            self,
            x=self.x[:, features],
            context=tuple(k for k, j in enumerate(features) if j in self.context),
            names=self.names and tuple(self.names[j] for j in features),
            sources=self.sources and tuple(self.sources[j] for j in features),
            encoder=self.encoder and self.encoder.restricted(features),
            row_shape=(),
            pixels=False,
        )

    def reweighted(self, weights: np.ndarray) -> Task:
        scaled = np.empty(len(weights))
        for side in (self.labels == k for k in range(self.classes)):
            scaled[side] = weights[side] / weights[side].sum() * effective_size(weights[side])
        return replace(self, weights=scaled, spare=1.0)

    def without_features(self) -> Task:
        """For work on scores alone, so that taking rows copies little."""
        return replace(self, x=self.x[:, :0])

    def repositioned(self) -> Task:
        return replace(self, position=self.units.positions(self.labels, np.random.default_rng(self.seed)))

    @cached_property
    def fold(self) -> np.ndarray:
        return (self.position * FOLDS).astype(np.int8)

    @property
    def lone_classes(self) -> np.ndarray:
        """Those whose rows all lie in one fold, so that a fit without it lacks them."""
        filled = np.bincount(self.labels.astype(int) * FOLDS + self.fold, minlength=self.classes * FOLDS) > 0
        return np.flatnonzero(filled.reshape(-1, FOLDS).sum(axis=1) < 2)

    def without_fold(self, fold: int) -> Task:
        return self.take(self.fold != fold)

    def sample_rows(self, most: int) -> np.ndarray:
        """At most so many rows, evenly from all folds and classes. A small class keeps all of its own."""
        if len(self.labels) <= most:
            return np.arange(len(self.labels))
        by_unit = self.units.independent or self.units.twins  # otherwise a few rows of every unit tell more
        draw = self.position * FOLDS % 1 if by_unit else np.random.default_rng(self.seed).random(len(self.labels))
        sizes, limits = np.bincount(self.labels, minlength=self.classes), np.full(self.classes, np.inf)
        # The quota q with Σ min(size, q) = most: the j smallest classes stay whole, and the rest share what is left.
        quota = int(np.max((most - np.r_[0, np.cumsum(np.sort(sizes))[:-1]]) // np.arange(self.classes, 0, -1)))
        for k in np.flatnonzero(sizes > quota):
            own = draw[self.labels == k]
            limits[k] = max(np.partition(own, quota)[quota], np.nextafter(own.min(), 1))  # one unit at least
        return np.flatnonzero(draw < limits[self.labels])

    def subsample(self, most: int) -> Task:
        """Of dependent rows, a few are nearly independent of each other, so each weighs more than it did."""
        if len(self.labels) <= most:
            return self
        some = self.take(self.sample_rows(most))
        if self.units.independent or self.units.twins:
            return some
        return replace(some, weights=some.weights * max(1, 1 / (most / len(self.labels) + self.weights.mean())))

    @cached_property
    def probe(self) -> np.ndarray:
        """The rows at which learners estimate their own variance."""
        return self.sample_rows(_PROBE_ROWS)

    @cached_property
    def continuous(self) -> np.ndarray:
        """The features that take many values."""
        some = np.sort(self.x[self.probe], axis=0)
        return np.flatnonzero((some[1:] != some[:-1]).sum(axis=0) > min(MANY_VALUES, len(some) // 2))

    @cached_property
    def cells(self) -> np.ndarray | None:
        """Where no feature is continuous, a number that equal rows share."""
        return None if len(self.continuous) else row_hashes(self.x.T, len(self.x))

    @cached_property
    def balanced_weights(self) -> np.ndarray:
        """Weights of mean 1 with equal totals in all classes."""
        totals = np.array([self.weights[self.labels == k].sum() for k in range(self.classes)])
        return self.weights * (len(self.labels) / self.classes / totals[self.labels])

    @cached_property
    def offset(self) -> float:
        """The log-odds of H1 among these rows: a classifier's logit, less this, is log r."""
        return float(np.log(self.weights[self.y].sum() / self.weights[~self.y].sum()))

    @cached_property
    def offsets(self) -> np.ndarray:
        """The same for any number of classes, in the shape of one row's score."""
        totals = np.bincount(self.labels, self.weights, self.classes) + 1e-300
        return np.array(self.offset) if self.classes == 2 else np.log(totals / totals.sum())

    def loss(self, scores: np.ndarray) -> float:
        """Minus the log-likelihood of the labels. For two classes it is Σ w log(1 + exp(∓(log r + offset)))."""
        if self.classes > 2:
            chances = special.log_softmax(scores + self.offsets, axis=1)
            return -float(self.weights @ chances[np.arange(len(chances)), self.labels])
        margin = np.where(self.y, -1, 1) * (scores + self.offset)
        return float(self.weights @ (np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))))

    def doubt(self, scores: np.ndarray) -> float:
        """The mean of 1 − Σp² under these scores, over what guessing among equal classes gives."""
        logits = scores + self.offsets
        chances = special.softmax(logits if self.classes > 2 else np.c_[0 * logits, logits], axis=1)
        return float(np.nanmean(1 - np.square(chances).sum(axis=1))) / (1 - 1 / self.classes)

    def derivatives(self, log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope w(y − p) of each row's log-likelihood, and minus its curvature, w·p(1 − p).

        Newton's method would expect far too much of a badly mistaken row, so w(y − p)⁴/8 is added to the curvature.
        That caps a row's step at 8 in log r, and changes the curvature at p = ½ by 3%.
        """
        chance = special.expit(log_ratio + self.offset)
        miss = self.y - chance
        return self.weights * miss, self.weights * (chance * (1 - chance) + np.square(miss * miss) / 8 + 1e-12)

    def counting_units(self) -> Task:
        """With weights that sum to the number of independent rows that would be as precise."""
        if self.units.independent:
            return self
        if self.classes > 2:
            weights = self.weights.copy()
            for k in range(self.classes):
                pair = self.pair(k, (k + 1) % self.classes).counting_units()
                weights[self.labels == k] = pair.weights[~pair.y]
            return replace(self, weights=weights)
        features = self.x.T[:_FEATURES_TO_COUNT]
        weights = self.weights.copy()
        for side in (~self.y, self.y):
            own, units = weights[side], self.units.take(side)
            effects = (units.design_effect(own * (v - np.average(v, weights=own))) for v in _levels(features, side))
            # The design effect if a unit's rows were all equal.
            whole = units.masses(own) @ own / (own @ own) if units.clock is None else np.inf
            weights[side] /= np.clip(max(effects), 1, max(min(whole, own.sum() / _LEAST_SIZE), 1))
        task = replace(self, weights=weights)
        found = np.array([task.inflation(values) for values in _levels(features, slice(None))])
        least, most = np.nanmin(found, initial=np.inf), np.nanmax(found, initial=0)
        if not most:
            return task
        most = min(most, 1)  # rows that both classes share can only take noise away
        return replace(task, weights=weights / most, spare=max(most / least, 1))

    def inflation(self, values: np.ndarray) -> float:
        """The variance of the classes' difference in the mean of the values, over what the weights make of it."""
        if self.units.independent:
            return 1.0
        side, totals = self.y.astype(int), np.bincount(self.y, self.weights)
        shares = self.weights / totals[side]
        means = np.bincount(side, shares * values)
        centred = values - means[side]
        spreads = np.bincount(side, shares * centred**2)
        if spreads.sum() < 1e-14:
            return np.nan
        # However far apart the classes, a unit's label is worth only log 2. Student's law gives it log(1 + Δ²/4σ²)/2.
        apart = max(np.log2(1 + np.ptp(means) ** 2 / (2 * spreads.sum())) / 2, 1)
        return float(self.units.variance((2 * side - 1) * shares * centred) / (spreads @ (1 / totals)) / apart)

    def judging(self, scores: np.ndarray) -> Task:
        """With weights that suit these scores."""
        if self.units.independent or self.classes > 2:
            return self
        inflation = self.inflation(np.clip(scores, *np.quantile(scores, [0.01, 0.99])))
        return (
            self if np.isnan(inflation) else self.scaled(min(1 / inflation, max(self.spare, 1 / self.weights.mean())))
        )

    def scaled(self, factor: float) -> Task:
        return self if factor == 1 else replace(self, weights=self.weights * factor, spare=self.spare / factor)

    @property
    def sharpened(self) -> Task:
        """For a learner that held-out units keep in check, or that weighs each feature by its own `inflation`."""
        return self.scaled(self.spare)


@dataclass(frozen=True)
class Fit:
    forward: Forward  # features to raw scores, on symbolic arrays
    held_out: np.ndarray  # each row's score from a fit that did not see it, or NaN
    is_log_ratio: bool  # whether the score needs no calibration
    variance: np.ndarray  # of the score at the task's probe rows, from the size of the sample
    optimism: float = 0.0  # the log-likelihood that `held_out` owes to choices made on all rows
    tables: Tables = field(default_factory=dict)  # shown in the summary
    details: Details = field(default_factory=Details)  # further entries of the summary
    from_densities: bool = False  # whether it is the ratio of two fitted densities
    unsaveable: str | None = None  # why `forward` runs on NumPy arrays alone
    credence: float = 1.0  # the chance that the score is more than luck


type Learn = Callable[[Task], Fit]


def _levels(features: np.ndarray, rows: np.ndarray | slice) -> Iterator[np.ndarray]:
    """Each feature at these rows, and its size."""
    for feature in features:
        yield (values := feature[rows].astype(float))
        if values.min() < 0:
            yield np.abs(values)
