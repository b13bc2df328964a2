import numpy as np
import pytest
from scipy import linalg, signal

from neyman.stats.dependence import block_length
from neyman.stats.serial import _of_blocks, scales_of
from neyman.stats.units import Units
from neyman.stats.weights import effective_size


def autoregression(rho, rows, rng):
    return signal.lfilter([1], [1, -rho], rng.normal(size=rows))


def test_the_cluster_robust_variance_sums_every_pair_of_rows_in_a_unit(rng):
    ids = rng.permutation(np.arange(90) % 12)
    terms = rng.normal(size=(2, 12))[:, ids] + rng.normal(size=(2, 90))
    pairs = sum(terms[:, i] * terms[:, j] for i in range(90) for j in range(90) if ids[i] == ids[j])
    np.testing.assert_allclose(Units(ids).variance(terms), pairs * 12 / (12 - 4))
    np.testing.assert_allclose(Units().variance(terms), np.square(terms).sum(axis=1))


def test_rows_that_cancel_within_a_unit_lower_the_variance_only_of_twins():
    terms, ids = np.tile([1.0, -0.9], 50), np.arange(100) // 2
    assert Units(ids).design_effect(terms) == pytest.approx(1)
    assert Units(ids, twins=True).variance(terms) == pytest.approx(50 * 0.1**2 * 50 / 46)


@pytest.mark.parametrize("memory, size", [(0.5, 1), (3, 4), (20, 8), (2, 32)])
def test_the_moments_of_blocks_are_sums_over_the_covariance_matrix(memory, size):
    rho = np.exp(-1 / memory)
    covariance = linalg.toeplitz(rho ** np.arange(2 * size))
    within, between = covariance[:size, :size].sum(), covariance[:size, size:].sum()
    long_run = size * (1 + rho) / (1 - rho)
    assert _of_blocks(np.array(memory), size) == pytest.approx((within / long_run, between / within))


@pytest.mark.parametrize("rho", [0.5, 0.9])
def test_the_memory_and_design_effect_of_an_autoregression(rho, rng):
    memory, effect = scales_of(autoregression(rho, (9, 20_000), rng)).memory(4)
    assert np.median(memory) == pytest.approx(-1 / np.log(rho), rel=0.1)
    assert np.median(effect) == pytest.approx((1 + rho) / (1 - rho), rel=0.1)


@pytest.mark.parametrize("count, variance", [(10, 0.4), (100, 0.8)])
def test_the_long_run_variance_errs_on_the_safe_side(count, variance, rng):
    rows = np.arange(57 * count)
    units = Units(rows // 57, rows / len(rows), stretch=57, moving_together=19)
    series = autoregression(0.9, (600, len(rows) + 100), rng)[:, 100:]
    z = series.sum(axis=1) / np.sqrt(units.variance(series - series.mean(axis=1, keepdims=True)))
    assert z.var() == pytest.approx(variance, rel=0.2)


def test_blocks_are_single_rows_only_where_rows_are_independent(rng):
    lengths = [block_length(autoregression(rho, 5000, rng)[:, None]) for rho in (0, 0.5, 0.95)]
    assert 1 == lengths[0] < lengths[1] < lengths[2]


def test_the_effective_size_gives_the_variance_of_a_weighted_mean(rng):
    weights = rng.lognormal(size=50) * rng.choice([1, -1], 50, p=[0.9, 0.1])
    means = np.average(rng.normal(size=(20_000, 50)), axis=1, weights=weights)
    assert effective_size(weights) == pytest.approx(1 / means.var(), rel=0.04)
