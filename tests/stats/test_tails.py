import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from neyman.stats.tails import rows_needed, tail_bounds


@pytest.mark.parametrize("alpha, confidence", [(0.05, 0.95), (0.01, 0.95), (0.3, 0.6)])
def test_the_rows_needed_are_the_fewest_that_rarely_all_miss_the_tail(alpha, confidence):
    assert rows_needed(alpha, confidence) == next(n for n in itertools.count() if (1 - alpha) ** n <= 1 - confidence)


def test_with_equal_weights_a_bound_is_the_rate_that_makes_so_few_exceedances_rare(rng):
    scores = rng.poisson(5, 60)
    for score, bound in zip(*tail_bounds(scores, np.full(60, 0.3), 0.1)):
        count = np.sum(scores > score)
        assert bound == pytest.approx(optimize.brentq(lambda p, k=count: stats.binom.cdf(k, 60, p) - 0.1, 0, 1))


def test_with_unequal_weights_a_bound_is_the_beta_law_of_the_tails_share(rng):
    scores, weights, plain = np.arange(50.0), rng.lognormal(size=50), []
    for score in scores:
        own, in_tail = np.r_[weights, weights.max()], np.r_[scores > score, True]
        share = np.average(in_tail, weights=own)
        variance = np.sum((own * (in_tail - share)) ** 2) / own.sum() ** 2
        rows = share * (1 - share) / variance
        plain.append(stats.beta.isf(0.1, rows * share, rows * (1 - share)))
    np.testing.assert_allclose(tail_bounds(scores, weights, 0.1)[1], [max(plain[k:]) for k in range(50)])


def test_a_unit_of_equal_rows_is_one_row(rng):
    scores = rng.normal(size=40)
    by_unit = tail_bounds(np.repeat(scores, 4), np.ones(160), 0.1, masses=np.full(160, 4.0))
    np.testing.assert_allclose(by_unit, tail_bounds(scores, np.ones(40), 0.1))
