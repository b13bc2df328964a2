from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neyman as ny


def pair(rng, rows=5000):
    """They agree in each column alone."""
    return rng.normal(size=(rows, 2)), rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], rows)


@pytest.mark.parametrize("learner", [None, ny.Network(16)], ids=["cross-fitted", "refitted by fold"])
def test_the_weights_match_the_columns_together_and_keep_the_total(learner, rng):
    source, target = pair(rng)
    result = ny.reweight(source, target, np.full(5000, 2.0), learner=learner)
    assert result.weights.sum() == pytest.approx(10_000)
    assert np.average(source.prod(axis=1), weights=result.weights) == pytest.approx(0.4, abs=0.07)
    assert result.auc_before > 0.58 and result.auc_after[0] < 0.53 and all(v.passed for v in result.verdicts)
    assert 3500 < result.effective_size < 4700


def test_a_rows_own_weight_is_out_of_fold(rng):
    source, target = rng.normal(size=(2, 1500, 4))
    result = ny.reweight(source, target, learner=ny.Forest(50, min_leaf=1))
    remembered = result.model.raw_score(source).mean() - result.model.raw_score(target).mean()
    assert remembered < -1 and np.std(np.log(result.weights)) < 0.15


def test_tripled_weights_give_tripled_weights(rng, tmp_path):
    (source, target), weights = pair(rng, 1000), rng.uniform(1, 2, 1000)
    once, thrice = (ny.reweight(source, target, k * weights) for k in (1, 3))
    np.testing.assert_allclose(thrice.weights, 3 * once.weights, rtol=1e-3)
    once.model.save(tmp_path / "m.onnx")
    together = ny.apply_weights(ny.load(tmp_path / "m.onnx"), target, -weights)
    np.testing.assert_allclose(ny.apply_weights(once.model, target[:1], -weights[:1]), together[:1], rtol=1e-5)


@pytest.mark.long
def test_a_target_out_of_reach_is_reported(rng):
    with pytest.warns(ny.NeymanWarning, match=r"(4[7-9]|5[0-3])% of the target is out of reach.*effective size is"):
        result = ny.reweight(rng.uniform(0, 1, 5000), rng.uniform(0.5, 1.5, 5000))
    assert result.effective_size < 2800 and not result.verdicts[-1].passed


@pytest.mark.long
def test_signed_weights_on_both_sides(rng):
    def signed(shift):
        return np.r_[rng.normal(shift, 1, 8000), rng.normal(0, 1.5, 3000)], np.repeat([1.0, -1.0], [9500, 1500])

    (source, ours), (target, theirs) = signed(0), signed(0.4)
    weights = ny.reweight(source, target, ours, theirs).weights
    assert (np.sign(weights) == ours).all() and weights.sum() == pytest.approx(8000)
    assert np.average(source, weights=weights) == pytest.approx(0.4, abs=0.06)


@pytest.mark.long
def test_a_source_that_cancels_somewhere_still_reaches_the_target(rng, tmp_path):
    def source():
        x = rng.uniform(0, 2, 8000)
        return x, np.where((x > 1) & (rng.random(8000) < 0.5), -1.0, 1.0)  # its net density is zero above 1

    (x, signed), (new, new_signed) = source(), source()
    result = ny.reweight(x, rng.uniform(0, 2, 8000), signed)
    result.model.save(tmp_path / "m.onnx")
    assert np.average(x > 1, weights=result.weights) == pytest.approx(0.5, abs=0.05) and result.effective_size > 800
    assert np.average(
        new > 1, weights=ny.apply_weights(ny.load(tmp_path / "m.onnx"), new, new_signed)
    ) == pytest.approx(0.5, abs=0.07)


def test_capping_reports_its_cost(rng):
    source = rng.normal(0, 1, 5000)
    result = ny.reweight(source, rng.normal(1, 1, 5000), cap=3)
    assert result.capping["weight_moved"] == pytest.approx(0.137, abs=0.04)  # E0[max(r − c, 0)] = 1 − c/3
    assert result.effective_size > result.capping["uncapped_effective_size"]
    assert ny.apply_weights(result.model, [9.0])[0] == pytest.approx(result.weights.max())


def test_from_the_command_line(cli, rng):
    for name, x in zip(("source", "target"), pair(rng, 2000)):
        pd.DataFrame(x, columns=["a", "b"]).assign(w=2.0, event=np.arange(2000)).to_csv(f"{name}.csv", index=False)
    cli(
        "reweight",
        "source.csv",
        "target.csv",
        "--weight",
        "w",
        "--model",
        "m.onnx",
        "-o",
        "w.root",
        "--keep",
        "event",
        "--report",
        "r.html",
    )
    own, applied = ny.read("w.root"), cli.json("reweight", "m.onnx", "source.csv")["columns"]["new_weight"]
    assert own["new_weight"].sum() == pytest.approx(4000) and own["event"].tolist() == list(range(2000))
    assert np.corrcoef(own["new_weight"], applied)[0, 1] > 0.95


def test_processes_keep_their_total_yield_and_name_their_rows(cli, rng):
    for name, shift, rows in (("top", -1, 900), ("zz", 1, 600), ("data", 0.3, 1000)):
        pd.DataFrame({"x": rng.normal(shift, 1.2, rows), "event": rng.permutation(rows)}).to_csv(
            f"{name}.csv", index=False
        )
    Path("mc.toml").write_text('[top]\nfiles = "top.csv"\nexpected = 10\n[zz]\nfiles = "zz.csv"\nexpected = 30\n')
    options = "--columns x --keep event --effort quick --replicas 2 --model m.onnx -o own.parquet"
    cli("reweight", "mc.toml", "data.csv", *options.split())
    cli("reweight", "m.onnx", "mc.toml", "--keep", "event", "-o", "other.parquet")
    own, other = pd.read_parquet("own.parquet"), pd.read_parquet("other.parquet")
    assert list(own) == list(other) == ["event", "process", "yield", "new_weight", "new_weight_0", "new_weight_1"]
    assert own["process"].tolist() == ["top"] * 900 + ["zz"] * 600
    assert own["new_weight"].sum() == pytest.approx(40) == own["new_weight_1"].sum()

    processes = {"top": ny.Process("top.csv", expected=10), "zz": ny.Process("zz.csv", expected=30)}
    result = ny.reweight(processes, "data.csv", columns="x", effort="quick")
    np.testing.assert_allclose(result.weights, own["new_weight"], rtol=1e-5)
    np.testing.assert_allclose(ny.apply_weights("m.onnx", processes), other["new_weight"])
    assert ny.reweight_files("m.onnx", "mc.toml", "again.csv") == 1500
    assert np.average(result.source.table["x"], weights=result.weights) == pytest.approx(0.3, abs=0.12)
    for first, second in (("mc.toml", "data.csv"), ("data.csv", "mc.toml"), ("m.onnx", "mc.toml")):
        assert "Processes have their own weights" in cli.error("reweight", first, second, "--weight", "event")
