"""EM and the mixture's density, against their formulas taken one row at a time."""

import numpy as np
import pytest
from scipy import stats

from neyman.numerics.em import Mixture, refined, seeded, with_best_tails


def density(mixture, k, row):
    if np.isinf(mixture.degrees):
        return stats.multivariate_normal(mixture.means[k], mixture.scatters[k]).pdf(row)
    return stats.multivariate_t(mixture.means[k], mixture.scatters[k], mixture.degrees).pdf(row)


def slow_step(mixture, rows, weights):
    (count, width), nu = mixture.means.shape, mixture.degrees
    belonging, pull = np.zeros((2, count, len(rows)))
    for i, row in enumerate(rows):
        joint = np.array([mixture.shares[k] * density(mixture, k, row) for k in range(count)])
        for k in range(count):
            distance = (row - mixture.means[k]) @ np.linalg.solve(mixture.scatters[k], row - mixture.means[k])
            belonging[k, i] = weights[i] * joint[k] / joint.sum()
            pull[k, i] = belonging[k, i] * (1 if np.isinf(nu) else (nu + width) / (nu + distance))
    means = [np.average(rows, axis=0, weights=own) for own in pull]
    spreads = [sum(u * np.outer(row - mean, row - mean) for u, row in zip(own, rows)) for own, mean in zip(pull, means)]
    pooled = sum(spreads) / pull.sum()
    scatters = [(spread + (width + 2) * pooled) / (own.sum() + width + 2) for spread, own in zip(spreads, pull)]
    shares = belonging.sum(axis=1) + 1
    return shares / shares.sum(), means, [pooled] * count if mixture.one_scatter else scatters


@pytest.mark.parametrize("degrees, tied", [(np.inf, False), (4.0, False), (4.0, True)])
def test_a_step_and_the_density_follow_their_formulas(degrees, tied, rng):
    rows, weights = rng.normal(size=(60, 2)) + rng.choice([-2, 1], (60, 1)), rng.uniform(0.5, 2, 60)
    scatters = np.array([[[1, 0.3], [0.3, 2]], [[0.5, 0], [0, 1]]])
    start = Mixture(np.array([0.3, 0.7]), np.array([[-1.0, -2], [1, 0.5]]), scatters, degrees, tied)
    x = rows.T.astype(np.float32)
    exact = np.log([sum(start.shares[k] * density(start, k, row) for k in (0, 1)) for row in rows])
    np.testing.assert_allclose(start.log_density(x) - np.log(2 * np.pi), exact, atol=1e-4)
    after = refined(start, x, weights, 1)
    for found, expected in zip((after.shares, after.means, after.scatters), slow_step(start, rows, weights)):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("degrees", [3, np.inf])
def test_the_tails_are_found(degrees, rng):
    x = (rng.normal(size=(1, 20_000)) if np.isinf(degrees) else rng.standard_t(degrees, (1, 20_000))).astype(np.float32)
    weights = np.ones(20_000)
    mixture = seeded(x, weights, 1, rng)
    for _ in range(3):
        mixture = with_best_tails(refined(mixture, x, weights, 20), x, weights)
    assert mixture.degrees == degrees
