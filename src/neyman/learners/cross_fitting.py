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
    replicas: np.ndarray  # (fold, row): each part's scores at the task's probe rows

    @property
    def variance(self) -> np.ndarray:
        """Of a fit to all rows: the jackknife's, (K − 1)/K · Σ(sₖ − s̄)² over K folds (Tukey, 1958)."""
        return (FOLDS - 1) * self.replicas.var(axis=0)

    def on_scale_of(self, task: Task, whole: np.ndarray) -> CrossFit[Part]:
        """With each part's scores shifted and scaled like those of the whole fit, which are given at the probe rows.

        A score has no unit, and a learner that tunes itself may choose another for each fit. Only rows that both fits
        have seen are compared, since any fit spreads its own rows further than new ones.
        """
        held_out, replicas = self.held_out.copy(), self.replicas.copy()
        for k, own in enumerate(replicas):
            seen, rows = task.fold[task.probe] != k, task.fold == k
            slope = whole[seen].std() / own[seen].std() if np.ptp(own[seen]) else 0.0
            shift = whole[seen].mean() - slope * own[seen].mean()
            held_out[rows], replicas[k] = shift + slope * held_out[rows], shift + slope * own
        return CrossFit(self.parts, held_out, replicas)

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
    """Fit without each fold, and if asked without `NO_FOLD` too. `score` takes a fitted part and rows of features."""
    fold, probe = task.fold, task.x[task.probe]

    def job(k: int) -> tuple[Part, np.ndarray]:
        part = fit_without(k)
        return part, np.empty(0) if k == NO_FOLD else score(part, np.r_[probe, task.x[fold == k]])

    folds = [NO_FOLD] * and_whole + list(range(FOLDS))  # the longest job starts first
    parts, held_out = {}, np.full((len(fold), *task.score_shape), np.nan)
    replicas = np.empty((FOLDS, len(probe), *task.score_shape))
    for k, (parts[k], scores) in zip(folds, mapped(job, folds), strict=True):
        if k != NO_FOLD:
            replicas[k], held_out[fold == k] = np.split(scores, [len(probe)])
    return CrossFit(parts, held_out, replicas)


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
