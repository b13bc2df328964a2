import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
REPLICAS = 300  # they give an error to 4%


def replicated(*samples, replicas=REPLICAS, **options):
    return ny.reweight(*samples, replicas=replicas, effort="quick", **options)


def error_of_mean(values, replicas):
    return np.std(replicas @ values / replicas.sum(axis=1), ddof=1)


@pytest.fixture(scope="module")
def shifted():
    """Samples of equal size, so that the noise of each matters."""
    rng = np.random.default_rng(3)
    source, target = rng.normal(0, 1, 2000), rng.normal(0.5, 1, 2000)
    return source, replicated(source, target)


@pytest.mark.long
def test_case_70_the_error_of_an_efficiency_is_its_scatter_over_repeats():
    repeats, cut, found = 30, 1.0, []
    for seed in range(repeats):
        rng = np.random.default_rng([70, seed])
        source, target = rng.normal(0, 1, (20_000, 2)), rng.normal(0.3, 1, (2000, 2))
        result = replicated(source, target, replicas=30, seed=seed)
        passed = source[:, 0] > cut
        found.append((np.average(passed, weights=result.weights), error_of_mean(passed, result.replicas)))
    efficiencies, errors = np.transpose(found)
    misses = efficiencies - stats.norm.sf(cut - 0.3)
    low, high = stats.binom.interval(0.99, repeats, 0.68)
    assert low <= np.sum(np.abs(misses) < errors) <= high
    assert errors.mean() == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.25)
    assert errors.mean() == pytest.approx(stats.norm.pdf(cut - 0.3) / 2000**0.5, rel=0.25)  # 0.007, of a fitted shift


def test_the_noise_of_the_source_cancels_in_a_matched_column_and_not_in_another(shifted, rng):
    source, result = shifted
    assert result.replicas.shape == (REPLICAS, 2000)
    assert error_of_mean(source, result.replicas) == pytest.approx(2000**-0.5, rel=0.15)
    assert error_of_mean(rng.normal(size=2000), result.replicas) == pytest.approx(result.effective_size**-0.5, rel=0.15)


def test_other_rows_carry_the_noise_of_both_samples_but_not_their_own(shifted, rng):
    model, other = shifted[1].model, rng.normal(size=10_000)
    replicas = ny.apply_weights(model, other, replicas=True)
    assert error_of_mean(other, replicas) == pytest.approx((2 / 2000) ** 0.5, rel=0.2)
    assert error_of_mean(rng.normal(size=10_000), replicas) < 0.002  # their own noise is 0.011
    np.testing.assert_allclose(replicas.mean(axis=0)[:20], ny.apply_weights(model, other[:20]), rtol=0.03)
    np.testing.assert_allclose(ny.apply_weights(model, other[:3], replicas=5), replicas[:5, :3], rtol=1e-5)


def test_a_fit_that_follows_a_bump_has_its_noise(rng):
    source, target = rng.uniform(-3, 3, 10_000), np.r_[rng.uniform(-3, 3, 700), rng.normal(1, 0.1, 300)]
    error = error_of_mean(np.abs(source - 1) < 0.3, replicated(source, target).replicas)
    assert error == pytest.approx((0.37 * 0.63 / 1000) ** 0.5, rel=0.2)


def test_a_group_moves_as_one(rng):
    source, target = (np.repeat(rng.normal(shift, 1, 200), 10) + rng.normal(0, 0.1, 2000) for shift in (0, 0.6))
    result = replicated(source, target, group=(np.arange(2000) // 10, 200 + np.arange(2000) // 10))
    assert error_of_mean(source, result.replicas) == pytest.approx(200**-0.5, rel=0.25)


def test_the_same_rows_share_their_noise(rng):
    x = rng.normal(size=2000)
    model = replicated(x, x, None, np.exp(0.05 * x)).model
    assert error_of_mean(x, ny.apply_weights(model, x, replicas=True)) < 0.1 * 2000**-0.5


@pytest.mark.parametrize("people", [1000, pytest.param(10**8, marks=pytest.mark.long)])
def test_a_table_is_as_precise_as_its_counts(people, rng):
    kinds, shares = rng.integers(0, 4, 1000), np.array([0.1, 0.2, 0.3, 0.4])
    result = replicated(kinds, np.arange(4), None, shares * people, counts=True, replicas=100, learner="fisher")
    assert error_of_mean(kinds == 3, result.replicas) == pytest.approx((0.24 / people) ** 0.5, rel=0.25)


def test_signed_rows_count_for_less(rng):
    source, signs = rng.normal(0, 1, (2, 3000)), np.where(rng.random((2, 3000)) < 0.25, -1.0, 1.0)
    result = replicated(source[0], source[1] + 0.6, *signs)
    assert error_of_mean(source[0], result.replicas) == pytest.approx(3000**0.5 / signs[1].sum(), rel=0.25)


@settings(max_examples=3)
@given(st.integers(0, 2**32), st.floats(1.1, 3), st.sampled_from([1e-40, 1.0, 1e40]))
def test_every_replica_keeps_the_total_the_signs_and_the_cap(seed, cap, unit):
    rng = np.random.default_rng(seed)
    source, old = rng.normal(size=(300, 2)), unit * rng.choice([-0.5, 0, 1, 2], 300, p=[0.03, 0.07, 0.5, 0.4])
    result = replicated(source, rng.normal(0.5, 1, (300, 2)), old, cap=cap, replicas=4)
    np.testing.assert_allclose(result.replicas.sum(axis=1), old.sum())
    assert (np.sign(result.replicas) == np.sign(old)).all()
    far = ny.apply_weights(result.model, rng.normal(0, 10, (200, 2)), replicas=True)
    assert far.min() >= 0 and far.max() == pytest.approx(cap) and far.max() <= cap


def test_replicas_change_nothing_else_and_follow_the_seed(rng):
    source, target = rng.normal(0, 1, 400), rng.normal(0.5, 1, 400)
    plain, once, again = (replicated(source, target, replicas=count) for count in (0, 3, 3))
    assert plain.replicas.shape == (0, 400) and (plain.weights == once.weights).all()
    assert (once.replicas == again.replicas).all()
    np.testing.assert_allclose(ny.apply_weights(once.model, source), ny.apply_weights(plain.model, source), rtol=1e-6)
    with pytest.raises(ny.NeymanError, match="has no replicas"):
        ny.apply_weights(plain.model, source, replicas=True)
    with pytest.raises(ny.NeymanError, match="replicas must be a whole number"):
        replicated(source, target, replicas=True)


def test_samples_that_lie_apart_or_cancel_are_refused(rng):
    source = rng.normal(size=(100, 2))
    with pytest.raises(ny.NeymanError, match="none of its rows lies where the target does"):
        replicated(source, source[::-1] + 100)
    with pytest.raises(ny.NeymanError, match="weights of the target cancel too nearly"):
        replicated(source, rng.normal(size=(100, 2)), None, rng.permutation([1.0] * 56 + [-1.0] * 44))


def test_the_model_stores_no_rare_text(rng):
    source, target = ({"kind": rng.choice(["a", "b"], 400, p=[p, 1 - p]).astype(object)} for p in (0.3, 0.6))
    source["kind"][[7, 99, 300]] = "a private name"
    result = replicated(source, target)
    assert b"private" not in result.model.graph
    assert error_of_mean(source["kind"] == "a", result.replicas) == pytest.approx((0.24 / 400) ** 0.5, rel=0.2)


def test_a_model_that_cannot_be_saved_has_replicas_too(rng, with_no_onnx_form):
    model = replicated(rng.normal(0, 1, 500), rng.normal(0.5, 1, 500), learner=with_no_onnx_form).model
    other = rng.normal(size=3000)
    assert error_of_mean(other, ny.apply_weights(model, other, replicas=True)) == pytest.approx(0.063, rel=0.3)


def test_replicas_are_further_columns(cli, rng):
    for name, shift in (("source", 0), ("target", 0.5)):
        pd.DataFrame({"x": rng.normal(shift, 1, 600), "w": 2.0}).to_csv(f"{name}.csv", index=False)
    options = "--weight w --cut x>-1 --effort quick --replicas 3 --model m.onnx -o own.root"
    cli("reweight", "source.csv", "target.csv", *options.split())
    cli("reweight", "m.onnx", "source.csv", "-o", "other.root")
    ny.reweight_files("m.onnx", "source.csv", "fewer.parquet", replicas=1)
    names, passed = ["new_weight", "new_weight_0", "new_weight_1", "new_weight_2"], ny.read("source.csv")["x"] > -1
    own, other = ny.read("own.root"), ny.read("other.root")
    assert list(own.columns) == list(other.columns) == names and list(ny.read("fewer.parquet").columns) == names[:2]
    assert own["new_weight_2"][passed].sum() == pytest.approx(2 * passed.sum())
    assert np.isnan(own["new_weight_2"][~passed]).all()
    for rows in ("source.csv", pd.read_csv("source.csv")):
        applied = ny.apply_weights("m.onnx", rows, replicas=True)
        np.testing.assert_allclose(applied, [other[name] for name in names[1:]], rtol=1e-6)
    assert "has 3 replicas" in cli.error("reweight", "m.onnx", "source.csv", "--replicas", 4)
