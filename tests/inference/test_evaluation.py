import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import neyman as ny
from neyman.stats.roc import area_under_roc, roc_curve

weighted_scores = st.lists(st.tuples(st.integers(0, 5), st.floats(-1, 4)), min_size=1, max_size=20).filter(
    lambda rows: sum(weight for _, weight in rows) > 0.5
)


@given(weighted_scores, weighted_scores)
def test_the_area_is_the_weighted_share_of_ordered_pairs(rows0, rows1):
    (s0, w0), (s1, w1) = np.transpose(rows0), np.transpose(rows1)
    pairs = w1 @ (np.sign(s1[:, None] - s0) + 1) @ w0 / (2 * w0.sum() * w1.sum())
    rates, efficiencies = roc_curve(s0, w0, s1, w1)
    assert area_under_roc(s0, w0, s1, w1)[0] == pytest.approx(pairs, abs=1e-9)
    assert np.trapezoid(efficiencies, rates) == pytest.approx(pairs, abs=1e-9)


def test_the_areas_error_covers_the_truth(rng):
    truth, covered = stats.norm.cdf(0.5**0.5), 0
    for _ in range(400):
        weights = rng.exponential(size=(2, 500)) * rng.choice([1, -1], (2, 500), p=[0.9, 0.1])
        area, error = area_under_roc(rng.normal(0, 1, 500), weights[0], rng.normal(1, 1, 500), weights[1])
        covered += abs(area - truth) < error
    assert stats.binomtest(int(covered), 400, 0.6827).pvalue > 0.001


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
