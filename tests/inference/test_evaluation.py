import numpy as np
import pytest
from scipy import stats

import neyman as ny


def test_the_figures_of_a_shift(shift_model, rng):
    x1 = rng.normal(0.5, 1, 100_000)
    report = ny.evaluate(shift_model, rng.normal(0, 1, 100_000), x1, weights1=np.exp(x1 / 2))
    assert report.auc == pytest.approx(stats.norm.cdf(0.5**0.5), abs=4 * report.auc_error)
    assert report.efficiency(0.05) == pytest.approx(stats.norm.sf(stats.norm.isf(0.05) - 1), abs=0.01)
    assert (report.kl_h1_h0, report.kl_h0_h1) == pytest.approx((0.5, 0.5), abs=0.05)


def test_tied_scores_lie_on_the_diagonal(shift_model):
    report = ny.evaluate(shift_model, np.zeros(10), np.zeros(20))
    assert (report.auc, report.efficiency(0.1)) == pytest.approx((0.5, 0.1))


def test_evaluating_on_training_rows_is_flagged(rng):
    h0, h1 = rng.normal(size=(2, 300))
    with pytest.warns(ny.NeymanWarning, match="trained the model"):
        ny.evaluate(ny.fit(h0, h1, learner=ny.Network((20,))), h0, h1)
