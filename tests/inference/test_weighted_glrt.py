"""The GLRT as a physicist uses it: weights on either side, an expected number of events, and five sigma."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import neyman as ny
from neyman.inference.twosample.event_count import Expected, parts_of_a_normal_score
from neyman.inference.twosample.pooled import Pooled
from neyman.stats.far_tails import PARTS, Recombined

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


@pytest.mark.parametrize("z", [2.5, 4.5])
@pytest.mark.parametrize("width", [1, 30])
def test_splitting_finds_the_tail_of_chi_square(z, width, rng):
    null = Recombined(rng.normal(0, PARTS**-0.5, (PARTS, 2000, width)))
    target = stats.chi2.isf(stats.norm.sf(z), width)
    found = null.tail(lambda sums: np.square(sums).sum(axis=1), target, 1e-9, rng)
    assert stats.norm.isf(found) == pytest.approx(z, abs=0.3)


@pytest.mark.parametrize("mean, count", [(0.001, 1), (2, 11), (1e6, 1_004_000)])
def test_splitting_finds_the_tail_of_a_count_and_stops_at_the_least(mean, count, rng):
    null, law = Recombined(parts_of_a_normal_score(256, rng)[..., None]), Expected(mean)
    found = null.tail(
        lambda sums: law.signed_root(law.number_at(sums[:, 0])),
        law.signed_root(count) - 0.01,
        1e-9,
        rng,
    )
    assert stats.norm.isf(found) == pytest.approx(stats.norm.isf(stats.poisson.sf(count - 1, mean)), abs=0.3)
    assert null.tail(lambda sums: sums[:, 0], 100, 1e-7, rng) == 1e-7


def test_toys_have_the_mean_0_and_the_noise_of_both_sides(rng):
    x, in_sample = rng.normal(size=(3300, 1)), np.arange(3300) < 300
    reference = rng.normal(1, 1.5, 3000)
    weights = np.r_[np.ones(300), reference * 300 / reference.sum()]
    runs = [slice(at, at + 1100) for at in (0, 1100, 2200)]
    drawn = Pooled(x, in_sample, weights).toys(runs, 1500, rng)
    totals = sum((plus - minus).sum(axis=1) for plus, minus in drawn)
    assert abs(totals.mean()) < 1 and totals.var() == pytest.approx(weights @ weights, rel=0.12)


def test_joined_processes_are_tested_as_when_shuffled(rng):
    """Case 67: the sample is shifted by 6.5 standard errors."""
    rows, events = np.array([20_000, 20_000, 10_000]), np.array([600, 300, 100])

    def drawn(sizes):
        return np.vstack([rng.normal([k, 0], 1, (size, 2)) for k, size in enumerate(sizes)])

    reference, weights = drawn(rows), np.repeat(events / rows, rows)
    sample = rng.permutation(drawn(rng.poisson(events))) + np.array([0, 6.5 / 1000**0.5])
    result = ny.glrt(reference, sample, reference_weights=weights)
    assert result.z > 3.5 and not result.notes and result.to_dict()["samples"][0]["units"] == 50_000


def test_one_heavy_row_costs_only_its_share(rng):
    """Case 68, at a fifth of the size. Thinning would leave 80 rows."""
    weights = np.r_[130, np.ones(9999)]
    test = ny.CalibratedGlrt(rng.normal(size=(10_000, 2)), 300, reference_weights=weights, permutations=199)
    assert sum(test.test(rng.normal([0.25, 0], 1, (300, 2))).rejects for _ in range(20)) >= 14
    sample = rng.normal([0.3, 0], 1, (300, 2))
    assert ny.glrt(rng.normal(size=(10_000, 2)), sample, reference_weights=weights, permutations=199).pvalue <= 0.01


def test_an_excess_of_the_same_shape_is_seen_only_with_the_expected_number(rng):
    reference, sample = rng.exponential(size=4000), rng.exponential(size=262)
    result, alone = ny.glrt(reference, sample, expected=200), stats.norm.isf(stats.poisson.sf(261, 200))
    assert alone - 0.7 < result.z < alone + 0.4 and "262 where 200 are expected" in repr(result)
    assert ny.glrt(reference, sample).pvalue > 0.01
    weighted = ny.glrt({"x": ny.Process(reference, expected=200)}, sample, expected="yields", permutations=99)
    assert weighted.expected == pytest.approx(200) and weighted.pvalue == 0.01


def test_a_subtracted_background_is_no_difference_but_what_is_left_is(rng):
    reference, weights = rng.normal(size=3000), np.repeat([1, 1, -1], 400)
    sample = rng.normal(np.repeat([0, 2, 2], 400))
    order = rng.permutation(1200)

    def pvalue(rows, weights):
        return ny.glrt(reference, rows[order], sample_weights=weights[order], permutations=199).pvalue

    assert pvalue(sample, weights) > 0.02
    assert pvalue(sample, np.abs(weights)) == pvalue(sample + 0.6, weights) == 1 / 200


@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 2000)], ids=["permutations", "toys"])
def test_a_small_pvalue_is_measured_as_many_more_permutations_find_it(weights, rng):
    reference, sample = (rng.permutation(stats.norm.ppf((np.arange(n) + 0.5) / n)) for n in (2000, 100))
    measured, counted = (
        ny.glrt(reference, sample + 0.41, reference_weights=weights, permutations=count) for count in (None, 30_000)
    )
    assert 3.1 < counted.z < 3.9 and measured.z == pytest.approx(counted.z, abs=0.4) and len(measured.null) == 999
    assert "at least 5.00" in repr(ny.glrt(reference, sample + 2, reference_weights=weights))


def test_few_rows_cannot_claim_more_than_their_permutations_allow(rng):
    assert ny.glrt(rng.normal(size=7), rng.normal(50, 1, 7)).pvalue >= 2 / 3432


def test_the_level_when_calibrated_once_with_weights_and_an_expected_number(rng):
    pvalues = []
    for seed in range(8):
        x = rng.exponential(1.5, 3000)
        options = {"reference_weights": np.exp(-x / 3), "expected": 60, "permutations": 99}
        test = ny.CalibratedGlrt(x, seed=seed, **options)
        pvalues += [test.test(rng.exponential(size=rng.poisson(60))).pvalue for _ in range(20)]
    for level in (0.05, 0.3):
        assert stats.binomtest(int(np.sum(np.array(pvalues) <= level)), len(pvalues), level).pvalue > 0.001


def test_one_event_is_no_surer_than_its_rate_allows(rng):
    found = [ny.glrt(rng.normal(size=500), rng.normal(size=1), expected=0.001).z for _ in range(3)]
    assert 2 < np.median(found) < stats.norm.isf(0.001) + 0.4


def test_events_that_come_in_groups_vary_more_in_number(rng):
    """Sixty groups of four, where fifty are expected, are 1.4 standard deviations and not 2.8."""
    reference, sample = rng.normal(size=2000), np.repeat(rng.normal(size=60), 4) + rng.normal(0, 0.01, 240)
    group = np.arange(2000), 2000 + np.arange(240) // 4
    assert ny.glrt(reference, sample, expected=200, group=group, permutations=199).pvalue > 0.05


def test_a_wide_table_with_weights_shows_no_false_difference(rng):
    reference, sample = rng.normal(size=(1000, 200)), rng.normal(size=(50, 200))
    assert ny.glrt(reference, sample, reference_weights=rng.lognormal(size=1000), permutations=99).pvalue > 0.02


def test_a_saved_test_keeps_its_cut_and_takes_no_holdout(cli, rng):
    events(rng, 1500).to_csv("mc.csv", index=False)
    events(rng, 60).to_csv("data.csv", index=False)
    first = cli.json("glrt", "mc.csv", "data.csv", "--cut", "mass > 0", "--expected", 30, "--model", "test.onnx")
    assert cli.json("glrt", "test.onnx", "data.csv")["pvalue"] == first["pvalue"] > 0.01
    assert "holdout" in cli.error("glrt", "test.onnx", "data.csv", "--holdout", 3)
    assert "Only the sample passed" in cli.error("glrt", "test.onnx", "data.csv", "--cut", "mass > 0.5")
    assert "no row that passes" in cli.error("glrt", "mc.csv", "data.csv", "--cut", "mass > 3")


def test_the_expected_yield_has_the_error_of_its_simulation(rng, tmp_path):
    """1,500 events where 1,700 ± 98 are expected are 1.9 standard deviations, and not 4.9."""
    rows, data = rng.normal(size=300), rng.normal(size=1500)
    skim = ny.Process(rows, cross_section=17, luminosity=1000, sum_of_weights=3000)
    result = ny.glrt(skim, data, expected="yields", permutations=199)
    assert result.pvalue > 0.03 and "1,700 ± 98.1" in repr(result)
    ny.CalibratedGlrt(skim, expected="yields", permutations=199).save(tmp_path / "test.onnx")
    assert ny.load(tmp_path / "test.onnx").test(data).pvalue == result.pvalue
    exact = ny.glrt(ny.Process(rows, expected=1700), data, expected="yields", permutations=199)
    assert exact.rejects and exact.leading_view == "the number of events" and "excess" not in repr(exact)


def test_a_number_of_events_is_not_tested_across_a_cut(rng, tmp_path):
    events(rng, 1500).to_csv(tmp_path / "mc.csv", index=False)
    ny.CalibratedGlrt(ny.Files(tmp_path / "mc.csv", cut="mass > 0"), expected=30).save(tmp_path / "test.onnx")
    with pytest.raises(ny.NeymanError, match="Only the reference passed the cut"):
        ny.load(tmp_path / "test.onnx").test(events(rng, 60))


@pytest.mark.parametrize("wrap", [lambda rows: {"a": rows}, lambda rows: [ny.Process(rows)]])
def test_processes_in_another_form_are_refused(wrap, rng):
    with pytest.raises(ny.NeymanError, match="dict"):
        ny.glrt(wrap(events(rng, 50)), events(rng, 20))


def events(rng, rows, shift=0):
    return pd.DataFrame({"mass": rng.normal(shift, 1, rows), "kind": rng.choice(["e", "μ", ""], rows)})


def test_a_saved_test_gives_the_same_pvalues(cli, rng):
    events(rng, 1500).assign(w=rng.normal(1, 0.6, 1500)).to_csv("mc.csv", index=False)
    events(rng, 60, 0.3).to_csv("data.csv", index=False)
    Path("p.toml").write_text('[zz]\nfiles = "mc.csv"\nweights = "w"\nexpected = 50\n')
    for reference in (["p.toml", "--expected", "yields"], ["mc.csv", "--weight", "w"]):
        first = cli.json("glrt", reference[0], "data.csv", *reference[1:], "--model", "test.onnx")
        assert json.dumps(cli.json("glrt", "test.onnx", "data.csv")) == json.dumps(first)
    assert ny.load("test.onnx").test("data.csv").pvalue == first["pvalue"]
    with pytest.raises(ny.NeymanError, match="not a CalibratedGlrt"):
        ny.evaluate("test.onnx", "mc.csv", "data.csv")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"expected": -1}, "expected"),
        ({"expected": "many"}, "yields"),
        ({"expected": "yields"}, "no weights"),
        ({"expected": 40, "learner": "network"}, "shape alone"),
        ({"sample_weights": -np.ones(40)}, "must be positive"),
    ],
)
def test_what_cannot_be_counted_is_refused(options, message, rng):
    with pytest.raises(ny.NeymanError, match=message):
        ny.glrt(rng.normal(size=400), rng.normal(size=40), **options)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.data(), st.integers(1, 40), st.integers(1, 12), st.sampled_from([None, 0.01, 5, 1e6]))
def test_any_small_weighted_tables_give_a_pvalue(data, rows0, rows1, expected):
    cells, sizes = st.one_of(st.floats(-3, 3), st.just(np.nan)), st.sampled_from([0, 1e-6, 1, 50, -0.01])
    x, weights = ([data.draw(arrays(float, rows, elements=own)) for rows in (rows0, rows1)] for own in (cells, sizes))
    weights[0][0] = weights[1][0] = 1
    options = {"reference_weights": weights[0], "sample_weights": weights[1], "group": False, "counts": False}
    try:
        result = ny.glrt(*x, expected=expected, permutations=19, **options)
    except ny.NeymanError as error:
        assert "rows of the reference" in str(error)
    else:
        assert np.isfinite(result.statistic) and result.resolution <= result.pvalue <= 1 and repr(result)
