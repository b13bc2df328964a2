"""What every learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from neyman.data.sample import effective_size
from neyman.data.splits import random_positions

FOLDS = 5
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
    raw_value: Callable[[int, float], float] | None = None
    row_shape: tuple[int, ...] = ()
    pixels: bool = False

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **rest: Any) -> "Task":
        scaled = np.empty(len(y))
        for side in (y, ~y):
            scaled[side] = weights[side] / weights[side].sum() * effective_size(weights[side])
        return cls(x, y, scaled, random_positions(y, np.random.default_rng(seed)), seed, **rest)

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

    def take(self, rows: np.ndarray) -> "Task":
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], position=self.position[rows])


@dataclass(frozen=True)
class Fit:
    forward: Forward  # features to raw scores, on symbolic arrays
    held_out: np.ndarray  # each row's score from a fit that did not see it, or NaN
    is_log_ratio: bool  # whether the score needs no calibration
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # shown in the summary
    details: dict[str, Any] = field(default_factory=dict)  # saved, but not shown
