import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import uproot
from scipy import stats

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


def fit(simulated, parameters="mean", **options):
    return ny.fit_family(simulated, parameters, effort="quick", **options)


def shifted(rng, rows=2000):
    mean = rng.uniform(-2, 2, rows)
    return {"x": rng.normal(mean), "mean": mean}


@pytest.fixture(scope="module")
def of_mean():
    """N(mean, 1), for a mean from −2 to 2."""
    return fit(shifted(np.random.default_rng(0), 10_000))


@pytest.fixture(scope="module")
def of_two():
    rng = np.random.default_rng(0)
    mean, width = rng.uniform([-2, 0.5], [2, 2], (10_000, 2)).T
    return fit({"x": rng.normal(mean, width), "mean": mean, "width": width}, ["mean", "width"])


def within_binomial_bounds(hits, chance):
    return stats.binomtest(int(np.sum(hits)), len(hits), chance).pvalue > 0.002


def test_the_ratio_is_the_exact_one(of_mean, rng):
    x = rng.normal(size=500)
    errors = of_mean.log_ratio(x, {"mean": 1}, {"MEAN": 0}) - (x - 0.5)
    assert np.sqrt(np.mean(errors**2)) < 0.05 and np.mean(np.abs(errors) < 3 * of_mean.log_ratio_error(x, 1, 0)) > 0.9
    assert of_mean.log_ratio_error(x, 1, 0).mean() < 0.1
    np.testing.assert_array_equal(of_mean.log_ratio(x, 1, 0), -of_mean.log_ratio(x, 0, 1))


def test_the_interval_and_the_pvalue_are_the_exact_ones(of_mean, rng):
    result = of_mean.measure(x := rng.normal(0.3, 1, 25))
    for level in (0.68, 0.95, 0.9999):
        low, high = result.interval(level)
        np.testing.assert_allclose([low, high], stats.norm.interval(level, x.mean(), 0.2), atol=0.05)
        assert result.pvalue(high) == pytest.approx(1 - level, rel=0.05)
    assert result.value == pytest.approx(x.mean(), abs=0.04) and result.pvalue(result.value) == 1


def test_at_an_end_of_the_range_the_interval_is_that_of_feldman_and_cousins(of_mean):
    """Their table X has the upper limit 1.18 for an observed −0.5, at 90%, in standard errors."""
    with pytest.warns(ny.NeymanWarning, match="an end of the simulated range"):
        low, high = of_mean.measure(stats.norm.ppf((np.arange(25) + 0.5) / 25) - 2.1).interval(0.9)
    assert low == -2 and (high + 2) / 0.2 == pytest.approx(1.18, abs=0.2)


def test_more_rows_than_were_simulated_leave_the_simulations_error(of_mean, rng):
    low, high = of_mean.measure(rng.normal(0.5, 1, 200_000)).interval(0.95)
    assert low < 0.5 < high and high - low == pytest.approx(2 * 1.96 * of_mean.simulation_error(0.5)["mean"], rel=0.15)


def test_a_profiled_interval_is_students(of_two, rng):
    """With so few rows, χ² would give one that is a tenth too short."""
    x = stats.zscore(rng.normal(size=6), ddof=1) * 1.2
    result = of_two.measure(x)
    assert np.ptp(result.interval(0.68, "mean")) == pytest.approx(
        np.ptp(stats.t.interval(0.68, 5, 0, 1.2 / 6**0.5)), rel=0.07
    )
    assert result.estimate in result.region(0.68) and {"mean": 1.9, "width": 0.6} not in result.region(0.95)


@pytest.mark.long
@pytest.mark.parametrize("rows", [5, 300])
def test_regions_and_profiles_cover_and_sound_data_raise_no_doubt(of_two, rng, rows):
    truths = [{"mean": mean, "width": width} for mean, width in rng.uniform([-2, 0.5], [2, 2], (300, 2))]
    results = [of_two.measure(rng.normal(own["mean"], own["width"], rows)) for own in truths]
    for names in (["mean", "width"], ["width"]):
        pvalues = np.array([result.pvalue({k: own[k] for k in names}) for result, own in zip(results, truths)])
        assert within_binomial_bounds(pvalues > 0.32, 0.68) and within_binomial_bounds(pvalues > 0.05, 0.95)
    assert sum(not own.verdicts[0].passed for own in results) <= 2


@pytest.mark.long
def test_a_peak_on_a_background_covers_with_few_rows(rng):
    def draw(mass):
        return np.where(rng.random(len(mass)) < 0.25, rng.normal(mass, 0.15), rng.exponential(3, len(mass)))

    family = fit({"x": draw(mass := rng.uniform(1, 5, 20_000)), "mass": mass}, "mass")
    pvalues = np.array([family.measure(draw(np.full(10, own))).pvalue(own) for own in rng.uniform(1, 5, 300)])
    assert within_binomial_bounds(pvalues > 0.32, 0.68) and within_binomial_bounds(pvalues > 0.05, 0.95)


def test_mirrored_peaks_are_both_in_the_interval(rng):
    result = fit({"x": rng.normal((mean := rng.uniform(-2, 2, 4000)) ** 2), "mean": mean}).measure(rng.normal(1, 1, 30))
    low, high = result.interval(0.95)
    assert low < -1 < 1 < high and result.pvalue(0) < 0.001


def test_data_that_no_member_fits_are_named(of_mean, rng):
    assert of_mean.measure(rng.normal(size=500)).verdicts[0].passed
    with pytest.warns(ny.NeymanWarning, match="fit no member"):
        assert not of_mean.measure(rng.normal(0, 1.5, 500)).verdicts[0].passed


@pytest.mark.parametrize("mean, rows", [(2.5, 300), (5, 10), (-1e9, 10)])
def test_data_beyond_the_range_are_refused(of_mean, rng, mean, rows):
    with pytest.raises(ny.NeymanError, match=r"beyond the simulated range|far from all simulated"):
        of_mean.measure(rng.normal(mean, 1, rows))


@pytest.mark.parametrize(
    "point, cause",
    [
        ({"mean": 2.1, "width": 1}, "outside the simulated range, from -2 to 2"),
        ({"mean": 0}, "No value is given for 'width'"),
        ({"mass": 0}, "no parameter 'mass'"),
        ({"mean": np.nan, "width": 1}, "one number"),
        (0.5, "as a dict"),
    ],
)
def test_other_points_are_refused(of_two, point, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        of_two.log_ratio([0.0], point, {"mean": 0, "width": 1})


def test_a_hole_in_the_range_is_refused(rng):
    rows = pd.DataFrame(shifted(rng, 4000)).query("abs(mean) > 0.8")
    family = fit(rows)
    for asking in (lambda: family.log_ratio([0.0], 0, 1), lambda: family.measure(rng.normal(size=200))):
        with pytest.raises(ny.NeymanError, match="no simulation lies near"):
            asking()


@pytest.mark.parametrize(
    "change, parameters, cause",
    [
        (lambda rows: rows[:50], "mean", "at least 200"),
        (lambda rows: rows, "mass", "no column 'mass'"),
        (lambda rows: rows, [], "from 1 to 5"),
        (lambda rows: rows.assign(mean=np.sign(rows["mean"])), "mean", "three values or more"),
        (lambda rows: rows.assign(mean=rows["mean"].shift()), "mean", "no value in row 0"),
        (lambda rows: rows.assign(twice=2 * rows["mean"]), ["mean", "twice"], "follows from the others"),
        (lambda rows: rows.assign(x=rows["x"].to_numpy()[::-1]), "mean", "no dependence on 'mean'"),
        (lambda rows: rows.assign(x=1.0), "mean", "nothing to learn"),
        (lambda rows: rows[["mean"]], "mean", "no column left"),
    ],
)
def test_simulations_that_cannot_serve_are_refused(rng, change, parameters, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        fit(change(pd.DataFrame(shifted(rng, 600))), parameters)


def test_errors_grow_between_the_points_of_a_coarse_grid(rng):
    def draw(mean):
        return rng.normal(2 * mean + np.sin(2 * mean))

    mean = np.repeat(np.arange(5.0), 2000)
    family = fit({"x": draw(mean), "mean": mean, "cross_section": 1 / (1 + mean)})
    assert family.columns == ["x"] and family.simulation_error(0.5)["mean"] > 3 * family.simulation_error(1)["mean"]
    for truth in (0.5, 1.5, 2.5):
        assert family.measure(draw(np.full(2000, truth))).pvalue(truth) > 0.01


def test_a_grid_whose_points_are_unrelated_is_refused(rng):
    mean = np.repeat(np.arange(5.0), 600)
    with pytest.raises(ny.NeymanError, match="too coarse"):
        fit({"x": rng.normal(2 * (mean % 2) + mean / 10), "mean": mean})


def test_reweighted_events_count_once(rng):
    x, mean = np.tile(rng.normal(0, 1.5, 1000), 9), np.repeat(np.linspace(-1, 1, 9), 1000)
    rows = {"x": x, "mean": mean, "w": stats.norm.pdf(x, mean) / stats.norm.pdf(x, 0, 1.5) * 100**mean}
    family = fit(rows, weights="w")
    assert family.summary["samples"][0]["units"] == 1000 and family.simulation_error(0)["mean"] > 0.025
    assert np.abs(family.log_ratio([-1.0, 1.0], 0.5, -0.5) - [-1, 1]).max() < 0.2
    with pytest.raises(ny.NeymanError, match="weights in 'w'"):
        family.measure(rows)


@pytest.mark.long
def test_negative_weights_cancel(rng):
    mean, part = rng.uniform(-1, 1, 8000), rng.choice(3, 8000, p=[0.6, 0.2, 0.2])
    x = np.where(part == 0, rng.normal(mean), rng.normal(1 - mean, 0.7))
    family = fit({"x": x, "mean": mean}, weights=np.where(part == 2, -1, 1))
    assert np.abs(family.log_ratio([-1.0, 1.0], 0.5, -0.5) - [-1, 1]).max() < 0.3
    assert family.measure(rng.normal(0.4, 1, 1000)).pvalue(0.4) > 0.01


def test_groups_among_the_data_widen_the_interval(of_mean, rng):
    rows = {"x": np.repeat(rng.normal(size=100), 4), "subject": np.repeat(np.arange(100), 4)}
    widths = [np.ptp(of_mean.measure(rows, group=own).interval()) for own in ("subject", None)]
    assert widths[0] / widths[1] == pytest.approx(2, rel=0.15)


def test_text_gaps_and_identifiers_in_files(rng, tmp_path):
    def draw(share):
        kind, gap = (rng.random(len(share)) < share for _ in range(2))
        x = np.where(gap, -999, rng.normal(size=len(share)))
        return pd.DataFrame({"kind": np.where(kind, "e", "μ"), "x": x, "event": np.arange(len(share))})

    draw(share := rng.uniform(0.2, 0.8, 6000)).assign(share=share).to_csv(tmp_path / "simulated.csv", index=False)
    draw(np.full(400, 0.4)).to_parquet(tmp_path / "data.parquet")
    family = fit(tmp_path / "simulated.csv", "share", missing=-999)
    low, high = family.measure(tmp_path / "data.parquet").interval(0.95)
    assert family.columns == ["kind", "x"] and low < 0.4 < high < low + 0.12
    exact = np.log([0.6**2 / 0.4**2, 1])
    np.testing.assert_allclose(family.log_ratio({"kind": ["e", "μ"], "x": [np.nan, -999]}, 0.6, 0.4), exact, atol=0.15)


def test_a_root_file_and_an_array_give_one_answer(rng, tmp_path):
    rows = shifted(rng, 600)
    with uproot.recreate(tmp_path / "simulated.root") as file:
        file.mktree("Events", rows)
    first, second = fit(tmp_path / "simulated.root"), fit(np.c_[rows["x"], rows["mean"]], 1)
    assert first.measure(rows["x"][:5]).interval() == second.measure(rows["x"][:5]).interval()


def test_it_comes_back_whole_and_runs_in_onnx_runtime_alone(of_two, rng, tmp_path):
    of_two.save(path := tmp_path / "family.onnx")
    x = rng.normal(size=30)
    for loaded in (ny.load(path), pickle.loads(pickle.dumps(of_two))):
        assert repr(loaded) == repr(of_two) and repr(loaded.measure(x)) == repr(of_two.measure(x))
    onnx.checker.check_model(path, full_check=True)
    given = {"x": x[:, None], "parameters": np.array([[1.0, 1.0], [0.0, 1.5]])}
    (logs,) = onnxruntime.InferenceSession(path).run(["log_density"], given)
    np.testing.assert_allclose(logs @ [1, -1], of_two.log_ratio(x, {"mean": 1, "width": 1}, {"mean": 0, "width": 1.5}))
    with pytest.raises(ny.NeymanError, match="not a Family"):
        ny.apply_weights(path, x)


def test_a_file_of_format_8_gives_its_answers_with_no_training_library():
    script = (
        "import sys, neyman as ny; family = ny.load(sys.argv[1]); rows = {'x': [0.1, 0.9, 1.4], 'kind': list('eeμ')};"
        "print(*family.log_ratio(rows, 1, 0), *family.measure(rows).interval()); print(*sys.modules)"
    )
    path = Path(__file__).parents[1] / "formats/8_family.onnx"
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    numbers, modules = (line.split() for line in run.stdout.splitlines())
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(list(map(float, numbers)), expected["log_ratio"] + expected["interval"], atol=2e-3)
    assert not {"sklearn", "lightgbm", "jax"} & set(modules)


@pytest.mark.long
def test_a_cluster_gives_the_same_family(rng):
    from distributed import Client

    rows = shifted(rng)
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        with ny.on_cluster(client):
            spread = fit(rows)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 12
    alone = fit(rows)
    assert spread.graph == alone.graph
    np.testing.assert_array_equal(spread.critical.factors, alone.critical.factors)


def test_parameters_that_never_vary_together_are_refused(rng):
    a, b = np.repeat([(-1, 0), (0, 0), (1, 0), (2, 0), (0, -1), (0, 1)], 100, axis=0).T
    with pytest.raises(ny.NeymanError, match="one at a time"):
        ny.fit_family({"x": rng.normal(a), "y": rng.normal(b), "a": a, "b": b}, ["a", "b"])


def test_moved_events_count_once_and_wild_rows_not_at_all(rng):
    t, event = np.repeat(np.linspace(-1, 1, 9), 400), np.tile(np.arange(400), 9)
    family = ny.fit_family({"x": rng.normal(size=400)[event] + t, "t": t, "event": event}, "t", effort="quick")
    assert family.simulation_error(0)["t"] > 0.9 / 400**0.5
    x = rng.normal(size=100)
    with pytest.warns(ny.NeymanWarning, match="5 of the 105 rows lie far"):
        assert family.measure(np.r_[x, [-999] * 5]).value == family.measure(x).value


def test_equal_peaks_are_all_accepted(rng):
    def rows(t):
        return {"x": (rng.random(len(t)) < 0.5 + 0.45 * np.cos(t)) + rng.normal(0, 0.2, len(t))}

    family = ny.fit_family({**rows(t := rng.uniform(0, 20, 12_000)), "t": t}, "t", effort="quick")
    assert np.median([family.measure(rows(np.full(300, 1.5))).pvalue(1.5) for _ in range(5)]) > 0.05
