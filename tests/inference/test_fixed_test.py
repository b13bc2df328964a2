import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import neyman as ny
from neyman.inference.null_law import fit_null_law
from neyman.stats.tails import rows_needed


def assert_rare(failures, repeats, rate):
    assert stats.binom.sf(failures - 1, repeats, rate) > 0.001, f"{failures} of {repeats}"


@pytest.mark.parametrize("rows, rank", [(59, 59), (100, 99), (1000, 962)])
def test_the_threshold_is_the_reference_order_statistic(rows, rank, rng):
    scores = rng.permutation(rows) + 1.0
    assert fit_null_law(scores, np.ones(rows), 0.05, 0.95, 1, rng).threshold == rank


def test_58_rows_are_too_few(rng):
    with pytest.raises(ny.NeymanError, match="at least 59 held-out H0 rows"):
        fit_null_law(np.arange(58.0), np.ones(58), 0.05, 0.95, 1, rng)


@given(st.floats(0.01, 0.5), st.floats(0.6, 0.999), st.integers(0, 500))
def test_the_rank_is_the_least_that_the_binomial_allows(alpha, confidence, extra):
    rows = rows_needed(alpha, confidence) + extra + 1
    ranks = np.arange(1, rows + 1)
    law = fit_null_law(ranks * 1.0, np.full(rows, 0.3), alpha, confidence, 1, np.random.default_rng(0))
    assert law.threshold == ranks[stats.binom.sf(ranks - 1, rows, 1 - alpha) <= 1 - confidence][0]


@pytest.mark.parametrize("block, rows", [(1, 600), (5, 1500), (20, 600)], ids=["rows", "blocks", "few blocks"])
@pytest.mark.long
def test_the_false_positive_rate_holds_over_200_refits(block, rows, rng):
    alpha, fresh, failures, rates = 0.05, rng.normal(size=(10_000 * max(block, 10), 2)), 0, []
    learner = ny.Network((20,), epochs=10)
    for seed in range(200):
        h0, h1 = rng.normal(size=(rows, 2)), rng.normal(0.5, 1, (rows, 2))
        rates.append(ny.fit_test(h0, h1, alpha, 0.9, block, learner=learner, seed=seed).rejects(fresh).mean())
        failures += rates[-1] > alpha
    assert_rare(failures, 200, 0.1)
    assert np.mean(rates) > (alpha / 3 if block < 20 else 0)


def plain(rng):
    return rng.normal(size=3000), np.ones(3000)


def importance_sampled(rng):
    x = rng.normal(0, 1.5, 3000)
    return x, stats.norm.pdf(x) / stats.norm.pdf(x, 0, 1.5)


def heavy_in_the_tail(rng):
    x = rng.normal(size=12_000)
    kept = (x < 1) | (rng.random(len(x)) < 0.1)
    return x[kept], np.where(x[kept] < 1, 1.0, 10.0)


def signed(rng):
    return np.r_[rng.normal(size=4000), rng.normal(1, 1, 1000)], np.r_[np.ones(4500), -np.ones(500)]


@pytest.mark.parametrize("draw", [plain, importance_sampled, heavy_in_the_tail, signed])
@pytest.mark.parametrize("block, repeats", [pytest.param(1, 400, marks=pytest.mark.long), (4, 100)])
def test_the_rate_holds_for_weighted_rows(draw, block, repeats, rng):
    laws = (fit_null_law(*draw(rng), 0.05, 0.9, block, rng) for _ in range(repeats))
    rates = np.array([stats.norm.sf(law.threshold / block**0.5) for law in laws])
    assert_rare((rates > 0.05).sum(), repeats, 0.1)
    assert rates.mean() > 0.005


def test_ties_are_never_rejected(rng):
    law = fit_null_law(rng.choice([0.0, 1.0, 2.0], 5000, p=[0.8, 0.18, 0.02]), np.ones(5000), 0.05, 0.95, 1, rng)
    assert law.exceeds(np.array([0, 1, 1 + 1e-7, 2])).tolist() == [False, False, False, True]
    np.testing.assert_allclose(law.pvalue(np.array([0.0, 1.0, 2.0, 3.0])), [1, 0.2, 0.02, 1 / 5001], rtol=0.3)


@pytest.mark.parametrize("block", [1, 3])
def test_pvalues_are_uniform_and_the_power_is_the_exact_one(block, shift_model, rng, tmp_path):
    ny.fit_test(rng.normal(0, 1, 60_000), rng.normal(1, 1, 20_000), 0.05, block=block, model=shift_model).save(
        tmp_path / "t"
    )
    test, x = ny.load(tmp_path / "t"), rng.normal(size=3000 * block)
    assert test.pvalue(x).shape == test.rejects(x).shape == (3000,)
    assert stats.kstest(test.pvalue(x), "uniform").pvalue > 0.001
    assert (test.pvalue(x)[test.rejects(x)] <= 0.05).all()
    assert test.power == pytest.approx(stats.norm.sf(stats.norm.isf(0.05) - block**0.5), abs=0.025)
    assert test.pvalue(np.full(block, 50.0)) > 0


def test_training_rows_cannot_set_the_threshold(rng):
    h0, h1 = rng.normal(0, 1, 900), rng.normal(1, 1, 900)
    model = ny.fit(h0[:300], h1[:300], learner=ny.Network((20,)))
    with pytest.raises(ny.NeymanError, match="trained the model"):
        ny.fit_test(h0, h1, model=model)
    assert ny.fit_test(h0[300:], h1[300:], model=model).power > 0


def test_an_incomplete_block_is_reported(shift_model, rng):
    test = ny.fit_test(rng.normal(0, 1, 999), rng.normal(1, 1, 999), block=10, model=shift_model)
    with pytest.warns(ny.NeymanWarning, match="last 5 rows"):
        assert len(test.rejects(np.zeros(25))) == 2
    with pytest.raises(ny.NeymanError, match="blocks of 10"):
        test.rejects(np.zeros(5))


@pytest.mark.parametrize(
    "options, cause",
    [({"alpha": 0}, "alpha"), ({"confidence": 95}, "confidence"), ({"block": 0}, "block"), ({}, "needs 299 held-out")],
)
def test_an_impossible_promise_is_refused(options, cause, rng):
    with pytest.raises(ny.NeymanError, match=cause):
        ny.fit_test(rng.normal(size=100), rng.normal(size=100), **options)
