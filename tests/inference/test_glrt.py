from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import neyman as ny
from benchmarks.problems.two_samples import ALTERNATIVES
from benchmarks.two_sample import NULLS, null_pvalues
from neyman.inference.twosample.exchangeable import Design, Side
from neyman.inference.twosample.permuting import strata_of

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
PERMUTED = ["continuous", "tied", "unequal", "AR(1), blocks given", "AR(1), blocks found"]
AUTHORS = ny.Network((20,), activation="relu", loss="exponential", epochs=60)


def assert_uniform(pvalues):
    for level in (0.05, 0.3):
        assert stats.binomtest(int(np.sum(np.array(pvalues) <= level)), len(pvalues), level).pvalue > 0.001


@pytest.mark.parametrize("null", [pytest.param(n, marks=[pytest.mark.long] * (n != "continuous")) for n in PERMUTED])
def test_the_level_holds(null):
    assert_uniform(null_pvalues(null, 80, permutations=39))


@pytest.mark.long
@pytest.mark.parametrize("half", [0, 1])
def test_the_level_holds_with_toys(half):
    """Each kind is too slow to repeat often here, so they are also judged together."""
    each = [null_pvalues(null, 16, permutations=39) for null in [n for n in NULLS if n not in PERMUTED][half::2]]
    for pvalues in (*each, np.concatenate(each)):
        assert_uniform(pvalues)


@pytest.mark.long
def test_the_level_of_the_authors_form(rng):
    assert_uniform(
        [
            ny.glrt(rng.normal(size=(40, 2)), rng.normal(size=(20, 2)), seed, permutations=19, learner=AUTHORS).pvalue
            for seed in range(80)
        ]
    )


def test_the_level_when_calibrated_once(rng):
    tests = [ny.CalibratedGlrt(rng.lognormal(size=(500, 2)), 40, seed, permutations=99) for seed in range(40)]
    assert_uniform([test.test(rng.lognormal(size=(40, 2))).pvalue for test in tests for _ in range(5)])
    assert tests[0].test(rng.lognormal([1.5, 0], 1, (40, 2))).columns == ["x0"]
    with pytest.raises(ny.NeymanError, match="calibrated for 40 rows"):
        tests[0].test(rng.lognormal(size=(41, 2)))
    with pytest.raises(ny.NeymanError, match="needs 1,000 reference rows"):
        ny.CalibratedGlrt(rng.normal(size=500), 100)


@pytest.mark.parametrize("name, columns", [("sparse30", {"x0", "x1"}), ("two_modes10", {"x0", "x1"})])
def test_interactions_are_found_and_their_columns_named(name, columns, rng):
    problem, *sizes = ALTERNATIVES[name]
    result = ny.glrt(*(problem.sample(h, 2 * size, rng)[0] for h, size in enumerate(sizes)), permutations=199)
    assert result.pvalue <= 0.01 and set(result.columns[:2]) == columns


@pytest.mark.parametrize("null", ["weighted", "signed", "AR(1), blocks found"])
def test_weights_and_blocks_keep_power(null, rng):
    reference, sample, options = NULLS[null](rng)
    assert ny.glrt(reference, sample + np.array([0, 1.2 * sample[:, 1].std()]), **options).pvalue <= 0.01


@pytest.mark.parametrize("learner", [None, AUTHORS], ids=["default", "authors"])
def test_separated_samples_give_the_smallest_pvalue_and_not_zero(learner, rng):
    result = ny.glrt(rng.normal(size=(60, 2)), rng.normal(20, 1, (60, 2)), permutations=99, learner=learner)
    assert result.pvalue == result.resolution == 0.01 and len(result.null) == 99
    assert result.z == pytest.approx(stats.norm.isf(0.01)) and result.extrapolated_z > result.z
    assert "at least 2.33" in repr(result) and "not guaranteed" in repr(result)
    assert result.log_ratio.min() > result.reference_log_ratio.max()
    if learner:
        assert result.statistic == pytest.approx(result.log_ratio.sum(), rel=0.05)


def test_a_sample_too_small_for_the_level_says_so():
    result = ny.glrt([1.0, 2, 3, 4, 5], [100.0])
    assert result.pvalue >= 1 / 6 and "too small to reach level 0.05" in repr(result)


def test_a_time_series_is_noticed_and_a_sorted_file_is_not_one(rng):
    assert "time series" in repr(ny.glrt(*NULLS["AR(1), blocks found"](rng)[:2]))
    result = ny.glrt(*np.sort(rng.normal(size=(2, 300))))
    assert result.pvalue > 0.01 and "time series" not in repr(result)


def test_a_bump_is_located(cli, rng):
    def events(rows):
        return pd.DataFrame(
            {
                "mass": 100 + rng.exponential(40, rows),
                "eta": rng.normal(size=rows),
                "kind": rng.choice(["e", "mu"], rows),
            }
        )

    sample = events(2000)
    injected = rng.choice(2000, 60, replace=False)
    sample.loc[injected, "mass"] = rng.normal(200, 2, 60)
    events(20_000).to_csv("reference.csv", index=False)
    sample.to_csv("sample.csv", index=False)
    result = cli.json("glrt", "reference.csv", "sample.csv", "-o", "rows.csv", "--report", "r.html")
    region = result["regions"][0]
    assert result["pvalue"] < 0.001 and result["columns"] == ["mass"] and Path("r.html").exists()
    assert 180 < region["ranges"]["mass"][0] < 200 < region["ranges"]["mass"][1] < 220
    assert region["observed"] - region["expected"] == pytest.approx(60, abs=25)
    assert np.median(ny.read("rows.csv")["log_ratio"][injected]) > 0.5
    assert cli("glrt", "reference.csv", "sample.csv", "sample.csv", "--calibrate-once").count("differs") == 2


@given(st.data(), st.integers(1, 3), st.integers(1, 15), st.integers(1, 15))
def test_any_small_tables_give_a_pvalue(data, columns, rows0, rows1):
    cells = st.one_of(st.floats(-3, 3), st.sampled_from([0.0, np.nan, 1e300]))
    result = ny.glrt(
        *(data.draw(arrays(float, (rows, columns), elements=cells)) for rows in (rows0, rows1)), permutations=19
    )
    assert result.resolution <= result.pvalue <= 1 and np.isfinite(result.log_ratio).all() and repr(result)


@pytest.mark.parametrize("draw", ["normal", "poisson"])
@pytest.mark.long
def test_the_level_holds_when_rows_are_permuted_in_bundles(draw, rng, monkeypatch):
    monkeypatch.setattr("neyman.inference.twosample.permuting._LEAST_BUNDLES", 10)
    sample = getattr(rng, draw)
    assert_uniform(
        [ny.glrt(sample(size=(203, 2)), sample(size=(57, 2)), k, permutations=39).pvalue for k in range(100)]
    )


def test_bundles_keep_every_row_and_the_power(rng):
    reference, sample = rng.normal(size=(6007, 2)), rng.normal(size=(4003, 2))
    x = np.r_[reference, sample].astype(np.float32)
    strata = strata_of(x, Design(Side.single(np.arange(6007)), Side.single(np.arange(6007, len(x)))), True, rng)
    assert [set(own.sizes) for own in strata] == [{4}, {1}] and sum(len(own.x) for own in strata) == len(x)
    assert sorted(np.concatenate([own.x[own.labels, 0] for own in strata])) == sorted(x[6007:, 0])
    sample[:25, 0] = rng.normal(4.5, 0.1, 25)
    assert ny.glrt(reference, sample, permutations=199).pvalue == 1 / 200


def test_a_calibrated_test_sees_a_copy_of_a_column_part_from_it(rng):
    x = rng.normal(size=2000)
    test = ny.CalibratedGlrt({"a": x, "b": x}, 100, permutations=199)
    assert test.test({"a": rng.normal(size=100), "b": rng.normal(size=100)}).pvalue <= 0.01
