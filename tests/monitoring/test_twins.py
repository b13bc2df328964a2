"""Each compiled or vectorised formula, beside a slow and obvious twin."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats

from neyman.monitoring.baseline.autoregression import Autoregression, fit_autoregression
from neyman.monitoring.baseline.dynamics import Dynamics, effective_sample_size, plain_columns
from neyman.monitoring.baseline.innovations import fading_means
from neyman.monitoring.baseline.windows import Windows
from neyman.monitoring.evidence import bank
from neyman.monitoring.evidence.known_faults import fit_increment
from neyman.monitoring.evidence.scores import LEVEL, SHAPES, SIZE, features_of, fit_scores
from neyman.monitoring.rule.run_lengths import simulate
from neyman.monitoring.rule.statistic import Statistic
from neyman.monitoring.rule.threshold import decay_rates
from neyman.monitoring.streams.diagnosis import sensor_step

COVARIANCE = np.array([[1, 0.9, 0.3], [0.9, 1, 0.4], [0.3, 0.4, 1]]) / 4
LAGS = np.array([[[0.5, 0.2, 0], [0, 0.3, 0.1], [0.1, 0, -0.4]], [[0.1, 0, 0.3], [0, 0.2, 0], [0, 0, 0.1]]])


def dynamics_of(lags):
    values, vectors = np.linalg.eigh(COVARIANCE)
    model = Autoregression(np.zeros(3), np.reshape(lags, (-1, 3)), vectors / np.sqrt(values) @ vectors.T)
    return Dynamics.of(plain_columns(np.ones((1, 3))), [(np.arange(3), model)]), model


def process(rng, rows):
    x = rng.multivariate_normal(np.zeros(3), COVARIANCE, rows)
    for t in range(2, rows):
        x[t] += x[t - 1] @ LAGS[0] + x[t - 2] @ LAGS[1]
    return x


def features(z):
    """Of scores that are normal already: with no rows to learn from, the map is the identity."""
    return features_of(z, fit_scores(z[:0]), bank.pairs_of(z.shape[1]))


def test_the_autoregression_is_least_squares(rng):
    x = process(rng, 2000)
    fitted, centred = fit_autoregression(Windows.of([x], 2), 2), x - x[2:].mean(axis=0)
    coefficients = np.linalg.lstsq(np.c_[centred[1:-1], centred[:-2]], centred[2:])[0]
    np.testing.assert_allclose(fitted.coefficients, coefficients, atol=1e-4)
    np.testing.assert_allclose(np.cov(fitted.white(Windows.of([x], 2).rows).T), np.eye(3), atol=2e-3)


def test_innovations_are_the_whitened_errors_of_prediction(rng):
    x, (dynamics, model) = process(rng, 50), dynamics_of(LAGS)
    expected = [(x[t] - x[t - 1] @ LAGS[0] - x[t - 2] @ LAGS[1]) @ model.whitening for t in range(2, 50)]
    np.testing.assert_allclose(dynamics.innovations(x)[0, 2:], expected, atol=1e-10)


@pytest.mark.parametrize("gaps", [[0], [2], [0, 2]])
def test_a_gap_gets_its_conditional_mean_and_leaves_the_rest_standard(gaps, rng):
    (dynamics, model), rest = dynamics_of([]), np.setdiff1d(range(3), gaps)
    x, regression = rng.normal(size=(20, 3)), np.linalg.solve(COVARIANCE[np.ix_(rest, rest)], COVARIANCE[rest])
    x[:, gaps] = np.nan
    white, filled = dynamics.innovations(x)
    np.testing.assert_allclose(filled, x[:, rest] @ regression, atol=1e-10)
    weights = (regression @ model.whitening)[:, rest]
    spreads = np.sqrt(np.diag(weights.T @ COVARIANCE[np.ix_(rest, rest)] @ weights))
    np.testing.assert_allclose(white[:, rest], x[:, rest] @ weights / spreads, atol=1e-10)


def test_after_holes_one_column_has_the_innovations_of_the_kalman_filter(rng):
    memory, x = 0.8, signal.lfilter([0.6], [1, -0.8], rng.normal(size=200))
    x[rng.random(200) < 0.2] = np.nan
    mean, variance, expected = 0.0, 1.0, []
    for value in x:
        mean, variance = memory * mean, memory**2 * variance + 0.36
        expected.append((value - mean) / np.sqrt(variance))
        mean, variance = (mean, variance) if np.isnan(value) else (value, 0)
    model = Autoregression(np.zeros(1), np.array([[memory]]), np.array([[1 / 0.6]]))
    dynamics = Dynamics.of(plain_columns(np.ones((1, 1))), [(np.arange(1), model)])
    np.testing.assert_allclose(dynamics.innovations(x[:, None])[0, :, 0], expected, atol=1e-10)


def test_fading_means_are_exponentially_weighted(rng):
    x = rng.uniform(-1, 1, 100)
    expected = pd.Series(np.r_[0, x[:-1]]).ewm(alpha=0.1, adjust=False).mean()
    np.testing.assert_allclose(fading_means(x[:, None], 0.1)[:, 0], expected, atol=1e-12)


def test_the_effective_size_of_an_autoregression(rng):
    x = signal.lfilter([1], [1, -0.8], rng.normal(size=50_000))
    assert effective_sample_size(x) == pytest.approx(50_000 * 0.2 / 1.8, rel=0.15)


def test_a_step_is_that_of_least_squares(rng):
    x, dynamics = process(rng, 40), dynamics_of(LAGS)[0]
    x[34:, 1] += 3
    white, fits = dynamics.innovations(x)[0, -10:], []
    for column, rows in np.ndindex(3, 11):
        unit = np.outer(np.arange(40) >= 40 - rows, np.arange(3) == column) * 1.0
        left = dynamics.innovations(unit)[0, -10:].reshape(-1, 1)
        size = np.linalg.lstsq(left, white.ravel())[0]
        fits.append((np.square(white.ravel() - left @ size).sum(), column, rows, size[0]))
    assert sensor_step(white, dynamics) == pytest.approx(min(fits)[1:]) and min(fits)[1:3] == (1, 6)


def test_scores_are_normal_quantiles_of_ranks(rng):
    x = rng.exponential(size=(5000, 1))
    z = features_of(x, fit_scores(x), bank.pairs_of(1))[:, LEVEL * 2]
    assert np.abs(z - stats.norm.ppf((stats.rankdata(x) - 0.5) / 5000)).mean() < 0.02


def test_the_pooled_features_are_orthonormal():
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    own = np.c_[np.ones(len(z)), features(z)[:, 2 * np.array([LEVEL, SIZE, *SHAPES])]]
    np.testing.assert_allclose(own.T @ own / len(z), np.eye(own.shape[1]), atol=0.01)


def test_the_increments_of_the_bank_are_log_ratios_of_normal_laws(rng):
    z, expected = rng.uniform(-3, 3, size=(30, 2)), []
    for columns, dilution in (([0], 1), ([1], 1), ([0, 1], 2**-0.5)):
        now = z[:, columns]
        laws = [(sign * shift * dilution, 1) for shift in bank._SHIFTS for sign in (1, -1)]
        laws += [(0, np.exp(change * dilution / 2)) for change in bank._LOG_VARIANCES]
        pasts = [np.pad(now, ((lag, 0), (0, 0)))[:-lag] for lag in (1, 2)]
        laws += [(sign * bank._CORRELATION * dilution * past, 1) for past in pasts for sign in (1, -1)]
        expected += [(stats.norm.logpdf(now, *law) - stats.norm.logpdf(now)).sum(axis=1) for law in laws]
    for rho in (bank._CORRELATION, -bank._CORRELATION):
        expected.append(stats.multivariate_normal.logpdf(z, cov=[[1, rho], [rho, 1]]) - stats.norm.logpdf(z).sum(1))
    np.testing.assert_allclose(bank.bank_of(2, "cusum").increments(features(z)), np.transpose(expected), atol=1e-9)


def test_the_statistic_sums_the_ratios_of_the_likeliest_onsets_and_of_the_pools(rng):
    statistic, own = bank.bank_of(3, "cusum"), features(rng.normal(0.3, 1, size=(40, 3)))
    tallies = statistic.tallies(0.01)
    tallies["trust"] = rng.uniform(0.5, 1, len(tallies))
    increments, fading = statistic.increments(own, handicaps=0.01), statistic.fading
    for t, value in enumerate(statistic.path(own, tallies)[0]):
        parts = np.zeros(len(tallies))
        parts[: statistic.cusums] = np.max([increments[onset : t + 1].sum(axis=0) for onset in range(t + 1)], axis=0)
        sums = sum(fading["kept"] ** age * own[t - age, fading["at"]] for age in range(t + 1))
        for weight, first, end, pool in statistic.members.tolist():
            parts[pool] += weight * np.square(sums[first:end]).sum()
        expected = special.logsumexp(tallies["trust"] * parts + statistic.alternatives["offset"])
        assert value == pytest.approx(expected, abs=1e-4)


def test_handicaps_and_decay_rates_of_normal_increments(rng):
    """For u from N(m, s²), log E[exp(θu)] = θm + θ²s²/2."""
    u = rng.normal([-0.125, 0, -0.25], 0.5, size=(100_000, 3))
    assert bank.handicaps(u, 1) == pytest.approx([0, 0.125, 0], abs=0.01)
    assert decay_rates(u[:, [0, 2]]) == pytest.approx([1, 2], abs=0.05)


def test_the_threshold_of_a_normal_cusum_is_near_the_reference():
    cusum = Statistic.of_increments(["exact"], np.zeros(1))
    runs = simulate(cusum, lambda _, steps, rng: (rng.normal(-0.5, 1, (steps, 1)), 0), 400, 4000, 0)
    assert runs.threshold(500) == pytest.approx(4.389, rel=0.03)


def test_a_learned_increment_is_the_log_ratio_given_the_past(rng):
    def windows(memory):
        return Windows.of([signal.lfilter([1], [1, -memory], rng.normal(size=20_000))[:, None]], 1)

    before, after = windows(0), windows(0.6)
    increment = fit_increment(before, after, fit_autoregression(before, 0), 1, {"learner": "quadratic"})
    now, past = before.flat.T
    assert np.abs(increment(before.flat, 2) - stats.norm.logpdf(now, 0.6 * past) + stats.norm.logpdf(now)).mean() < 0.04
