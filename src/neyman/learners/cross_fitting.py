"""Cross-fitting: each row is scored by a fit that never saw its fold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from neyman.hints import Forward
from neyman.learners.task import FOLDS, Fit, Task
from neyman.parallel import in_threads
from neyman.progress import progress

NO_FOLD = FOLDS  # it has no rows, so a fit without it is a fit to all


class Map(Protocol):
    def __call__[Result](self, function: Callable[[int], Result], folds: Iterable[int], /) -> Iterable[Result]: ...


@dataclass(frozen=True)
class CrossFit[Part]:
    parts: dict[int, Part]  # by the fold that each left out
    held_out: np.ndarray
    variance: np.ndarray  # at the task's probe rows

    def fit(self, forward: Forward, is_log_ratio: bool) -> Fit:
        return Fit(forward, self.held_out, is_log_ratio, self.variance)


def cross_fit[Part](
    task: Task,
    fit_without: Callable[[int], Part],
    score: Callable[[Part, np.ndarray], np.ndarray],
    *,
    and_whole: bool = False,
    mapped: Map = map,
) -> CrossFit[Part]:
    """Fit without each fold, and if asked without `NO_FOLD` too. `score` takes a fitted part and rows of features.

    The variance of a fit to all rows is the jackknife's, (K − 1)/K · Σ(sₖ − s̄)² over K folds (Tukey, 1958).
    """
    fold, probe = task.fold, task.x[task.probe]

    def job(k: int) -> tuple[Part, np.ndarray]:
        part = fit_without(k)
        return part, np.empty(0) if k == NO_FOLD else score(part, np.r_[probe, task.x[fold == k]])

    folds = [NO_FOLD] * and_whole + list(range(FOLDS))  # the longest job starts first
    parts, held_out, replicas = {}, np.full(len(fold), np.nan), np.empty((FOLDS, len(probe)))
    for k, (parts[k], scores) in zip(folds, mapped(job, folds), strict=True):
        if k != NO_FOLD:
            replicas[k], held_out[fold == k] = np.split(scores, [len(probe)])
    return CrossFit(parts, held_out, (FOLDS - 1) * replicas.var(axis=0))


def cross_fit_forward(task: Task, fit_without: Callable[[int], Forward], is_log_ratio: bool) -> Fit:
    """For a learner whose forward pass also runs on NumPy arrays."""
    crossed = cross_fit(task, fit_without, lambda forward, x: forward(x), and_whole=True)
    return crossed.fit(crossed.parts[NO_FOLD], is_log_ratio)


def side_by_side[Result](function: Callable[[int], Result], folds: Iterable[int]) -> Iterator[Result]:
    """A `Map` on threads that shows progress, for a learner that has the machine to itself."""
    with progress("Fitting folds", len(folds := list(folds)), "folds") as bar:
        for result in in_threads(function, folds):
            bar.update()
            yield result
