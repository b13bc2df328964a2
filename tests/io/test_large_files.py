"""Pieces are made tiny here, so that small files take the paths of large ones."""

import io
import tracemalloc
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from scipy import stats

import neyman as ny
from neyman.io.writers import write_table

FORMATS = [".csv", ".parquet", ".npy", ".root", ".h5"]


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr("neyman.data.column_subset._MOST_ROWS_IN_A_PIECE", 333)
    monkeypatch.setattr("neyman.io.readers.root._LEAST_ROWS", 333)
    monkeypatch.setattr("neyman.io.text.reading._BLOCK", 9000)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(2)
    return ny.fit({"x": rng.normal(0, 1, 3000)}, {"x": rng.normal(1, 1, 3000)}, learner="fisher")


def save(name, columns):
    if name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            file.update(columns)
    else:
        write_table(name, [columns])


@pytest.mark.parametrize("source, output", list(zip(FORMATS, [".root", ".npy", ".csv", ".parquet", ".tsv"])))
def test_pieces_give_what_the_whole_gives(source, output, model, cli, rng):
    x, event = rng.normal(size=2000), 2**60 + np.arange(2000)
    for name, rows in (("a", slice(1500)), ("b", slice(1500, None))):
        save(name + source, {"event": event[rows], "x": x[rows], "w": 1 + x[rows] ** 2})
    assert len(list(ny.Files("a" + source).pieces())) > 4
    files = ny.Files("?" + source, cut="x > 0")
    assert ny.score_files(model, files, "scores" + output, keep="event") == (x > 0).sum()
    written = ny.read("scores" + output)
    np.testing.assert_array_equal(written["event"], event)
    np.testing.assert_allclose(written["log_ratio"], np.where(x > 0, model.log_ratio(x), np.nan), atol=1e-6)
    ny.reweight_files(model, "?" + source, "weights" + output, weights="w")
    expected = ny.apply_weights(model, x, 1 + x**2)
    np.testing.assert_allclose(ny.read("weights" + output)[0], expected, rtol=1e-5)
    np.testing.assert_allclose(ny.apply_weights(model, "?" + source, "w"), expected, rtol=1e-5)


@pytest.mark.parametrize("output", ["s.parquet", "s.root", "s.npy"])
def test_a_kept_column_may_change_its_type_late(output, model, cli):
    Path("a.csv").write_text("x,n,Δ\n" + "0.5,1,7\n" * 3000 + "0.5,2.5,é\n")
    ny.score_files(model, "a.csv", output, keep=["n", "Δ"])
    table = ny.read(output)
    assert table["n"][-2:].tolist() == [1, 2.5] and table.texts(["Δ"])[-2:, 0].tolist() == ["7", "é"]


def test_blocks_and_holdouts_run_on_through_pieces_and_files(cli, rng):
    test, x = ny.fit_test(*rng.normal([[0], [1]], 1, (2, 2000)), block=7, learner="fisher"), rng.normal(size=2000)
    test.save("t.onnx")
    np.save("a.npy", x[:1000]), np.save("b.npy", x[1000:])
    with pytest.warns(ny.NeymanWarning, match="last 1 rows"):
        expected = test.pvalue(x[2::3])
    assert cli.json("test", "t.onnx", "?.npy", "--holdout", 3)["columns"]["pvalue"] == expected.tolist()


@pytest.mark.parametrize("suffix", FORMATS)
def test_watching_in_pieces_gives_the_alarms_of_a_scan(suffix, cli, rng):
    detector = ny.fit_detector({"x": rng.normal(size=1000)}, order=0, false_alarm_period=200)
    detector.save("d.onnx")
    stream = {"x": np.r_[rng.normal(size=1300), rng.normal(2, 1, 100)], "other": np.zeros(1400)}
    save("s" + suffix, stream)
    printed = pd.read_json(io.StringIO(cli("watch", "d.onnx", "s" + suffix)), lines=True)
    assert printed["index"].tolist() == [alarm.index for alarm in detector.scan(stream)]


@pytest.mark.parametrize("suffix", [pytest.param(".csv", marks=pytest.mark.long), ".npy", ".h5"])
def test_memory_does_not_grow_with_the_rows(suffix, model, cli, rng):
    peaks = []
    for rows in (20_000, 20_000, 120_000):  # the first run pays for imports
        save("a" + suffix, {"x": rng.normal(size=rows), "y": rng.normal(size=rows)})
        tracemalloc.start()
        ny.score_files(model, "a" + suffix, "s.npy", keep="y")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 300_000


def test_a_fit_draws_from_all_files_and_says_so(cli, rng):
    for k, centre in enumerate(np.repeat([0, 1], 3)):  # sorted by class, and within it by x
        x = np.sort(np.random.default_rng(centre).normal(centre, 1, 9000))[k % 3 * 3000 :][:3000]
        save(f"{k}.parquet", {"x": x, "label": np.full(3000, centre)})
    summary = cli("fit", "?.parquet", "--label", "label", "--max-rows", 6000, "--learner", "fisher", "-o", "m.onnx")
    assert summary.count("3,000 rows, drawn at random from 9,000 in 6 files") == 2
    np.testing.assert_allclose(ny.load("m.onnx").log_ratio([-1, 2]), [-1.5, 1.5], atol=0.2)
    with pytest.warns(ny.NeymanWarning, match="uses 3,000 rows of H0, drawn at random from 9,000 in 3 files"):
        ny.fit("[012].parquet", "[345].parquet", exclude="label", learner="fisher", max_rows=6000)


def test_a_rare_class_keeps_all_its_rows_and_lists_stay_with_their_events(cli):
    number = np.arange(5000)
    with uproot.recreate("a.root") as file:
        jets = ak.unflatten(np.repeat(number, number % 3).astype(float), number % 3)
        file.mktree("t", {"n": number, "jet": jets, "label": number % 100 == 0})
    h0, h1 = ny.split_by_label("a.root", "label", max_rows=500)
    assert (len(h0), len(h1)) == (450, 50)
    np.testing.assert_array_equal(h0.table["jet[1]"], np.where(h0.table["n"] % 3 == 2, h0.table["n"], np.nan))
    assert stats.kstest(h0.table["n"] / 5000, "uniform").pvalue > 0.001


def test_the_draw_leaves_signed_weighted_sums_unbiased(cli, rng):
    x, label = rng.normal(size=2000), np.arange(2000) % 2
    weights = np.exp(1.5 * x) * np.where(rng.random(2000) < 0.2, -1, 1)
    save("a.npy", {"x": x, "w": weights, "label": label})
    draws = [ny.split_by_label("a.npy", "label", weights="w", max_rows=200, seed=seed)[1] for seed in range(200)]
    for low, high in ((-9, 0), (0, 1), (1, 2)):
        sums = [own.weights @ ((own.table["x"] > low) & (own.table["x"] < high)) for own in draws]
        assert stats.ttest_1samp(sums, weights @ ((x > low) & (x < high) & (label == 1))).pvalue > 0.001


def test_empty_lines_of_a_lone_column_keep_their_places(cli):
    Path("a.csv").write_text("x\n" + "1.5\n\n\n" * 6000 + "2.5\n")
    np.testing.assert_array_equal(ny.read("a.csv")["x"], [*[1.5, np.nan, np.nan] * 6000, 2.5])
