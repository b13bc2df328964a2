import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neyman.stats.roc import area_under_roc, error_of_useless_auc, roc_curve
from neyman.stats.units import Units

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


def placements(scores0, weights0, scores1, weights1):
    """For each row, its weighted share of ordered pairs with the other class."""
    ordered = np.array([[1.0 if b > a else 0.5 if b == a else 0.0 for b in scores1] for a in scores0])
    return np.average(ordered, axis=1, weights=weights1), np.average(ordered, axis=0, weights=weights0)


def test_the_error_is_delongs(rng):
    sides = rng.poisson(3, 40), np.ones(40), rng.poisson(4, 25), np.ones(25)
    of_h0, of_h1 = placements(*sides)
    assert area_under_roc(*sides)[1] ** 2 == pytest.approx(of_h0.var() / 40 + of_h1.var() / 25)


@given(weighted_scores, weighted_scores)
def test_with_weights_the_error_is_the_infinitesimal_jackknifes(rows0, rows1):
    (s0, w0), (s1, w1) = np.transpose(rows0), np.transpose(rows1)

    def area(weights):
        own0, own1 = np.split(weights, [len(w0)])
        return np.average(placements(s0, own0, s1, own1)[0], weights=own0)

    weights = np.r_[w0, w1]
    slopes = [(area(weights + step) - area(weights - step)) / 2e-6 for step in 1e-6 * np.diag(weights)]
    assert area_under_roc(s0, w0, s1, w1)[1] == pytest.approx(np.linalg.norm(slopes), rel=1e-5, abs=1e-7)


def test_copies_of_a_row_count_once(rng):
    s0, s1, ones = rng.normal(0, 1, 100), rng.normal(1, 1, 100), np.ones(100)
    copied = (np.repeat(own, 3) for own in (s0, ones, s1, ones))
    area, error = area_under_roc(s0, ones, s1, ones)
    assert area_under_roc(*copied, Units(np.arange(600) // 3)) == pytest.approx((area, error * (200 / 196) ** 0.5))


def test_the_error_of_a_useless_score_is_its_spread(rng):
    areas = (rng.random((4000, 30, 1)) < rng.random((4000, 1, 50))).mean(axis=(1, 2))
    assert error_of_useless_auc(30, 50) == pytest.approx(areas.std(), rel=0.05)
