"""What every learner is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from neyman.learners.encoding.encoder import Encoder
from neyman.numerics.hashing import row_hashes
from neyman.stats.roc import area_under_roc, cross_entropy, error_of_useless_auc
from neyman.stats.units import Units
from neyman.stats.weights import effective_size

FOLDS = 5
_FEATURES_TO_COUNT = 128
_LEAST_SIZE = 2  # independent rows in a class, however long its memory
Forward = Callable[[Any], Any]


@dataclass(frozen=True)
class Task:
    """Encoded rows of both classes, with positive weights."""

    x: np.ndarray
    y: np.ndarray  # True for H1
    weights: np.ndarray  # each class's sum to its effective size, so that a likelihood has its true sharpness
    position: np.ndarray  # random, and even over [0, 1) within each class; intervals of it are held out
    seed: int
    effort: str = "normal"
    names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()  # the column that each feature comes from
    encoder: Encoder | None = None
    row_shape: tuple[int, ...] = ()
    pixels: bool = False
    every_fold: bool = False  # whether the caller needs a held-out score at every row
    units: Units = field(default_factory=Units)
    spare: float = 1.0  # the weights suit the feature with the fewest independent values; the best bears this much more

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **rest: Any) -> "Task":
        """Negative weights may pass through here, but only on their way to `signed.made_positive`."""
        scaled = np.empty(len(y))
        for side in (y, ~y):
            scaled[side] = weights[side] / weights[side].sum() * effective_size(weights[side])
        return cls(x, y, scaled, np.zeros(len(y)), seed, **rest).repositioned()

    def repositioned(self) -> "Task":
        return replace(self, position=self.units.positions(self.y, np.random.default_rng(self.seed)))

    def counting_units(self) -> "Task":
        """With weights that sum to the number of independent rows that would be as precise."""
        if self.units.independent:
            return self
        features = self.x.T[:_FEATURES_TO_COUNT]
        weights = self.weights.copy()
        for side in (~self.y, self.y):
            own, units = weights[side], self.units.take(side)
            effects = (units.design_effect(own * (v - np.average(v, weights=own))) for v in _levels(features, side))
            whole = (
                units.masses(own) @ own / (own @ own) if units.clock is None else np.inf
            )  # if a unit's rows are equal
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

    def judging(self, scores: np.ndarray) -> "Task":
        """With weights that suit these scores."""
        inflation = (
            self.inflation(np.clip(scores, *np.quantile(scores, [0.01, 0.99]))) if not self.units.independent else 1
        )
        return (
            self
            if inflation == 1 or np.isnan(inflation)
            else self.scaled(min(1 / inflation, max(self.spare, 1 / self.weights.mean())))
        )

    def scaled(self, factor: float) -> "Task":
        return self if factor == 1 else replace(self, weights=self.weights * factor, spare=self.spare / factor)

    @property
    def sharpened(self) -> "Task":
        """For a learner that held-out units keep in check, or that weighs each feature by its own `inflation`."""
        return self.scaled(self.spare)

    @cached_property
    def fold(self) -> np.ndarray:
        return (self.position * FOLDS).astype(np.int8)

    @cached_property
    def offset(self) -> float:
        """The log-odds of H1 among these rows: a classifier's logit, less this, is log r."""
        return float(np.log(self.weights[self.y].sum() / self.weights[~self.y].sum()))

    @cached_property
    def balanced_weights(self) -> np.ndarray:
        """Weights of mean 1 with equal totals in both classes."""
        totals = np.where(self.y, self.weights[self.y].sum(), self.weights[~self.y].sum())
        return self.weights * (len(self.y) / 2 / totals)

    @cached_property
    def probe(self) -> np.ndarray:
        """The rows at which learners estimate their own variance."""
        return self.sample_rows(2000)

    @cached_property
    def cells(self) -> np.ndarray | None:
        """Where no feature is continuous, a number that equal rows share."""
        return None if len(self.continuous) else row_hashes(self.x.T, len(self.y))

    @cached_property
    def continuous(self) -> np.ndarray:
        """The features that take many values, none of them often."""
        some = np.sort(self.x[self.probe], axis=0)
        return np.flatnonzero((some[1:] != some[:-1]).sum(axis=0) > min(25, len(some) // 2))

    def sample_rows(self, most: int) -> np.ndarray:
        """At most so many rows, evenly from all folds. A small class keeps all of its own."""
        if len(self.y) <= most:
            return np.arange(len(self.y))
        sizes = np.bincount(self.y, minlength=2)
        shares = np.maximum(most / 2, most - sizes[::-1]) / sizes
        by_unit = self.units.independent or self.units.twins  # otherwise a few rows of every unit tell more
        draw = self.position * FOLDS % 1 if by_unit else np.random.default_rng(self.seed).random(len(self.y))
        return np.flatnonzero(draw < shares[self.y.astype(int)])

    def subsample(self, most: int) -> "Task":
        if len(self.y) <= most:
            return self
        some = self.take(self.sample_rows(most))
        if self.units.independent or self.units.twins:
            return some
        return replace(some, weights=some.weights * max(1, 1 / (most / len(self.y) + self.weights.mean())))

    def unwarped(self, feature: int, values: np.ndarray) -> np.ndarray | None:
        """A warped feature's values on the column's own scale, up to units; None if it is not warped."""
        numeric = self.encoder.numeric if self.encoder else ()
        warped = feature < len(numeric) and numeric[feature].warped
        return np.sinh(np.clip(values * numeric[feature].scale + numeric[feature].centre, -80, 80)) if warped else None

    def loss(self, log_ratio: np.ndarray) -> float:
        """Minus the log-likelihood of the labels."""
        return log_loss(log_ratio + self.offset, self.y, self.weights)

    def derivatives(self, log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope of each row's log-likelihood, and minus its curvature.

        The curvature is raised for a badly mistaken row, of which Newton's method would expect far too much.
        """
        chance = special.expit(log_ratio + self.offset)
        miss = self.y - chance
        return self.weights * miss, self.weights * (chance * (1 - chance) + np.square(miss * miss) / 8 + 1e-12)

    def take(self, rows: np.ndarray) -> "Task":
        taken = {name: getattr(self, name)[rows] for name in ("x", "y", "weights", "position")}
        return replace(self, **taken, units=self.units.take(rows))


def log_loss(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    margin = np.where(y, -1, 1) * logits
    return float(weights @ (np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))))


@dataclass(frozen=True)
class Fit:
    forward: Forward  # features to raw scores, on symbolic arrays
    held_out: np.ndarray  # each row's score from a fit that did not see it, or NaN
    is_log_ratio: bool  # whether the score needs no calibration
    variance: np.ndarray  # of the score at the task's probe rows, from the size of the sample
    optimism: float = 0.0  # the log-likelihood that `held_out` owes to choices made on all rows
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # shown in the summary
    details: dict[str, Any] = field(default_factory=dict)  # saved, but not shown
    from_densities: bool = False  # whether it is the ratio of two fitted densities
    unsaveable: str | None = None  # why `forward` runs on NumPy arrays alone
    credence: float = 1.0  # the chance that the score is more than luck


def cross_fitted(task: Task, scorers: Sequence[Forward], forward: Forward, is_log_ratio: bool, **rest: Any) -> Fit:
    """From one NumPy scorer that was fitted without each fold."""
    held_out = np.full(len(task.y), np.nan)
    for fold, scorer in enumerate(scorers):
        if (rows := task.fold == fold).any():
            held_out[rows] = scorer(task.x[rows])
    replicas = np.array([scorer(task.x[task.probe]) for scorer in scorers])
    return Fit(forward, held_out, is_log_ratio, jackknife_variance(replicas), **rest)


def held_out_scores(
    task: Task, fit: Fit, log_ratios: np.ndarray, cells: np.ndarray | None = None
) -> dict[str, float] | None:
    """What new rows would give. The optimism is taken back the way it came, by moving each score against its label.

    Rows of one of the `cells` get one score from the whole fit, so they tie, whichever way leaving out has moved them.
    """
    optimism, rows = fit.optimism, np.isfinite(log_ratios)
    if not (task.y[rows].any() and not task.y[rows].all()):
        return None
    task, scores = replace(task, x=task.x[:, :0]).take(rows), log_ratios[rows]
    if optimism and np.ptp(scores):
        miss = task.y - special.expit(scores + task.offset)
        step = optimism / (task.judging(scores).weights @ miss**2 + optimism)
        scores = scores - miss * min(step, 2 * scores.std())
    sides = scores[~task.y], task.weights[~task.y], scores[task.y], task.weights[task.y]
    auc, error = area_under_roc(*sides, task.units.take(np.argsort(task.y, kind="stable")))
    if cells is not None:
        auc -= _gain_within(cells[rows], scores, task)
    if not np.ptp(scores):  # nothing was learned, which is as uncertain as any useless score
        error = error_of_useless_auc(*np.bincount(task.y, task.weights))
    # As far as the scores are noise, each pair of rows counts twice, since each helped to score the other.
    error *= (1 + min(2 * fit.variance.mean() / (np.var(fit.held_out[rows]) + 1e-12), 1)) ** 0.5
    # Leaving rows out tilts a useless score against them, which new rows would not show.
    gain, sure = max(auc - 0.5, 0), fit.credence
    error = (error**2 + (1 - sure) * gain**2 / 2) ** 0.5  # a doubted score may still rank rows well
    return {"auc": 0.5 + sure * gain, "auc_error": float(error), "cross_entropy": cross_entropy(*sides)}


def _gain_within(cells: np.ndarray, scores: np.ndarray, task: Task) -> float:
    """What an AUC owes to the order of the scores within each cell."""
    cell, rank = (np.unique(own, return_inverse=True)[1] for own in (cells, scores))
    y, weights = task.y, task.weights
    ordered, tied = (
        area_under_roc(own[~y], weights[~y], own[y], weights[y])[0] for own in (cell * len(y) + rank, cell)
    )
    return ordered - tied


def _levels(features: np.ndarray, rows: np.ndarray | slice) -> Iterator[np.ndarray]:
    """Each feature at these rows, and its size."""
    for feature in features:
        yield (values := feature[rows].astype(float))
        if values.min() < 0:
            yield np.abs(values)


def leading(strength: np.ndarray, most: int) -> np.ndarray:
    """The positions of the greatest strengths, in their own order."""
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def jackknife_variance(replicas: np.ndarray) -> np.ndarray:
    """The variance of a fit to all rows, from fits that each left out one fold."""
    return (len(replicas) - 1) * replicas.var(axis=0)
