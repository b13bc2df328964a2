"""The best fit that is done by a deadline: a quick one on a few rows, then on more, and then with more effort.

Each is tried only if the last one's time says that it will fit, and learners that work in steps stop in time.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman.learners.linear.score_sums import has_score
from neyman.learners.task import Fit, Learn, Task

_FIRST_ROWS = 4000  # which take a fraction of a second
_LEARNING_SHARE = 0.8  # of the time that is left; building and checking the graph take the rest
_STEPS_SHARE = 0.7  # of a fit's time; finishing the members that were begun takes the rest
_DOUBT = 1.5  # on a time that is foretold from fewer rows
# What the next effort needs before its members can be stopped: a multiple of the last time.
_NEXT_EFFORT = {"normal": 3.0, "best": 1.5}


class Attempt(NamedTuple):
    task: Task
    rows: np.ndarray  # of the whole task
    fit: Fit
    seconds: float


def learned_in_time(learn: Learn, whole: Task, efforts: Sequence[str]) -> Attempt:
    """`efforts` rise. The first fit is made however little time there is."""
    end, count = time.time() + _LEARNING_SHARE * (whole.deadline - time.time()), len(whole.x)

    def attempt(effort: str, most: int) -> Attempt:
        rows, start = whole.sample_rows(most), time.time()
        task = replace(whole if most >= count else whole.take(rows), effort=effort)
        fit = learn(replace(task, deadline=start + _STEPS_SHARE * (end - start)))
        return Attempt(task, rows, fit, time.time() - start)

    best = last = attempt(efforts[0], _FIRST_ROWS)
    while len(last.rows) < count:
        most = int(len(last.rows) * (end - time.time()) / (_DOUBT * last.seconds))
        if most < min(2 * len(last.rows), count):
            return best
        best = last = attempt(efforts[0], most)
    for effort in efforts[1:]:
        if _NEXT_EFFORT[effort] * last.seconds > end - time.time():
            break
        last = attempt(effort, count)
        best = _better(best, last)
    return best


def _better(first: Attempt, second: Attempt) -> Attempt:
    """Of two on the same rows. One that was cut short may be the worse."""
    rows = has_score(first.fit.held_out + second.fit.held_out)
    task = first.task.without_features().take(rows)
    return min(second, first, key=lambda own: task.loss(own.fit.held_out[rows]) + own.fit.optimism * rows.mean())
