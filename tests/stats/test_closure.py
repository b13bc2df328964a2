import numpy as np
import pytest
from scipy import spatial, stats

from neyman.stats.closure import binned, mismatch
from neyman.stats.sculpting import sculpting
from neyman.stats.units import Units


def test_the_mismatch_is_a_sum_over_bins(rng):
    values0, values1 = rng.integers(4, size=900) * 1.0, rng.binomial(3, 0.5, 700) * 1.0
    weights0, weights1 = rng.lognormal(0, 0.5, 900), rng.choice([1, -1], 700, p=[0.9, 0.1])
    gaps, variances = [], []
    for value in range(4):
        own0, own1 = weights0[values0 == value] / weights0.sum(), weights1[values1 == value] / weights1.sum()
        gaps.append(own1.sum() - own0.sum())
        variances.append(own0 @ own0 + own1 @ own1)
    chi2 = np.sum(np.square(gaps) / variances)
    assert mismatch(values0, weights0, values1, weights1) == pytest.approx(
        {
            "chi2": chi2 / 3,
            "pvalue": stats.chi2.sf(chi2, 3),
            "distance": np.abs(gaps).sum() / 2,
            "size": 1 / sum(variances),
        }
    )


@pytest.mark.parametrize("copies", [1, 4])
def test_the_mismatch_of_one_law_has_uniform_pvalues(copies, rng):
    units = Units(np.arange(600 * copies) // copies if copies > 1 else None)

    def side():
        return np.repeat(rng.normal(size=300), copies), np.repeat(rng.uniform(0.5, 2, 300), copies)

    small = sum(mismatch(*side(), *side(), units)["pvalue"] < 0.3 for _ in range(200))
    assert stats.binomtest(small, 200, 0.3).pvalue > 0.001


def test_bins_are_equally_full_and_missing_values_have_their_own(rng):
    values, weights = np.r_[rng.normal(size=4000), [np.nan] * 10], rng.uniform(size=4010)
    bins = binned(values, weights, 5)
    np.testing.assert_allclose(np.bincount(bins, weights)[:4], weights[:4000].sum() / 4, atol=1)
    assert np.array_equal(bins == 4, np.isnan(values))


def test_sculpting_is_the_jensen_shannon_divergence_and_its_floor_a_random_cuts(rng):
    values, weights = rng.integers(10, size=2000) * 1.0, rng.uniform(0.5, 2, 2000)
    passed = rng.random(2000) < 0.2 + values / 30
    before, after = ([own[values == k].sum() for k in range(10)] for own in (weights, weights * passed))
    assert sculpting(values, weights, passed)[0] == pytest.approx(spatial.distance.jensenshannon(before, after, 2) ** 2)
    divergence, floor = np.mean([sculpting(values, weights, rng.random(2000) < 0.3) for _ in range(400)], axis=0)
    assert divergence == pytest.approx(floor, rel=0.1)
