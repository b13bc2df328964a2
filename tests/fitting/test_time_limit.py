"""A time limit, on a clock that only the learner moves."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import neyman as ny
from neyman.fitting import time_limit
from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Fit, Task

COSTS = {"quick": 1e-4, "normal": 4e-4, "best": 8e-4}  # seconds a row
ROWS = 100_000


def attempted(monkeypatch, seconds, worst=None):
    clock, labels = SimpleNamespace(now=0.0), np.arange(ROWS) % 2 == 1
    monkeypatch.setattr(time_limit, "time", SimpleNamespace(time=lambda: clock.now))

    def learn(task):
        clock.now = min(clock.now + COSTS[task.effort] * len(task.x), max(task.deadline, clock.now + 0.4))
        return Fit(None, np.where(task.y, 1, -1) * (task.effort != worst) * 1.0, True, np.zeros(0))

    task = Task.of(np.zeros((ROWS, 1)), labels, np.ones(ROWS), 0)
    return time_limit.learned_in_time(learn, replace(task, deadline=seconds), list(COSTS)), clock.now


@pytest.mark.parametrize(
    "seconds, effort, least, most",
    [
        (1, "quick", 4000, 4000),
        (8, "quick", 30_000, 60_000),
        (30, "quick", ROWS, ROWS),
        (100, "normal", ROWS, ROWS),
        (400, "best", ROWS, ROWS),
    ],
)
def test_more_time_buys_rows_and_then_effort(seconds, effort, least, most, monkeypatch):
    result, spent = attempted(monkeypatch, seconds)
    assert spent < seconds and result.task.effort == effort and least <= len(result.rows) <= most


def test_a_greater_effort_that_does_worse_is_not_kept(monkeypatch):
    assert attempted(monkeypatch, 400, worst="best")[0].task.effort == "normal"


def test_with_no_time_a_fit_to_a_few_rows_is_still_sound(rng):
    with pytest.warns(ny.NeymanWarning, match="allowed 4,000 of the 30,000 rows"):
        model = ny.fit(rng.normal(0, 1, 20_000), rng.normal(1, 1, 10_000), time_limit=0.001)
    np.testing.assert_allclose(model.log_ratio([-0.5, 1.5]), [-1, 1], atol=0.2)
    assert model.settings["effort"] == "quick"


def test_a_limit_that_is_not_reached_changes_nothing(rng):
    h0, h1, x = rng.normal([[0], [1], [0.5]], 1, (3, 500))
    fits = (ny.fit(h0, h1, effort="quick", time_limit=limit).log_ratio(x) for limit in (None, 1e6))
    np.testing.assert_array_equal(*fits)


def test_members_that_are_late_stop_after_their_first_step(rng):
    x = rng.normal(size=(3000, 3)).astype(np.float32)
    task = Task.of(x, x[:, 0] * x[:, 1] + rng.logistic(size=3000) > 0, np.ones(3000), 0)
    fit = fit_stack(replace(task, deadline=0))
    assert len(fit.details["learning_curves"]["steps"]) == 1
    assert not {"kernel", "forest"} & {row["member"] for row in fit.tables["Members"]}
