"""A ratio given some of the columns."""

import numpy as np
import pytest

from neyman import fitting


@pytest.mark.parametrize("learner", ["stack", "fisher"])
def test_the_context_does_not_count_but_what_it_predicts_does(learner, rng):
    """c differs between the classes, and given c, x is N(c, 1) or N(c + 1, 1)."""
    c = rng.normal([[0], [1]], 1, (2, 20_000))
    h0, h1 = (np.c_[rng.normal(c[k] + k), c[k]] for k in (0, 1))
    model, rows = fitting.fit_given(h0, h1, [1], learner, effort="quick"), np.r_[h0[:500], h1[:500]]
    assert np.mean((model.log_ratio(rows) - (rows[:, 0] - rows[:, 1] - 0.5)) ** 2) < 0.005
