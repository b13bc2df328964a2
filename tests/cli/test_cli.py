import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neyman as ny

INSTALLED = str(Path(sysconfig.get_path("scripts"), "neyman"))
SMALL = ("--learner", "network", "--set", "hidden=20")


@pytest.fixture
def files(cli, rng):
    frames = [
        pd.DataFrame(
            {"x": rng.normal(shift, 1, 3000), "y": rng.normal(size=3000), "w": rng.uniform(1, 2, 3000) + shift}
        )
        for shift in (0, 1)
    ]
    frames[0].to_csv("h0.csv", index=False)
    frames[1].to_csv("h1.csv", index=False)
    pd.concat([frames[0].assign(kind="b"), frames[1].assign(kind="s")]).to_csv("both.csv", index=False)


def test_from_two_files_to_decisions(cli, files):
    fitted = cli.json("fit", "h0.csv", "h1.csv", "--weight", "w", "--holdout", 3, "--output", "m.onnx")
    assert fitted["columns"] == ["x", "y"]
    cli("score", "m.onnx", "h0.csv", "--keep", "x", "--prior", 0.2, "-o", "scores.parquet")
    scores = ny.read("scores.parquet")
    np.testing.assert_allclose(scores["posterior"], ny.load("m.onnx").posterior("h0.csv", 0.2))
    assert np.abs(scores["log_ratio"] - (scores["x"] - 0.5)).mean() < 0.15
    assert len(cli("score", "m.onnx", "h0.csv", "h1.csv").splitlines()) == 6001

    report = cli.json("evaluate", "m.onnx", "h0.csv", "h1.csv", "--holdout", 3, "--rate", 0.2, "--report", "r.html")
    assert report["auc"] == pytest.approx(0.76, abs=0.04) and list(report["efficiency"]) == ["0.2"]
    assert report["effective_rows"][0] < report["rows"][0] == 1000  # the weights of the fit are used again

    assert "trained the model" in cli.error("test", "m.onnx", "h0.csv", "h1.csv")
    built = cli.json("test", "m.onnx", "h0.csv", "h1.csv", "--holdout", 3, "--alpha", 0.05, "-o", "t.onnx")
    applied = cli.json("test", "t.onnx", "h1.csv")
    assert applied["rejected"] / 3000 == pytest.approx(built["power"], abs=0.05)
    assert applied["columns"]["pvalue"] == ny.load("t.onnx").pvalue("h1.csv").tolist()
    assert "--alpha was fixed" in cli.error("test", "t.onnx", "h1.csv", "--alpha", 0.2)


def test_one_labelled_file_gives_the_model_of_two(cli, files):
    cli("fit", "both.csv", "--label", "kind", "--columns", "x,y", *SMALL, "-o", "one.onnx")
    cli("fit", "h0.csv", "h1.csv", "--exclude", "w", *SMALL, "-o", "two.onnx")
    assert cli("score", "one.onnx", "both.csv") == cli("score", "two.onnx", "both.csv")


def test_a_test_straight_from_samples(cli, files):
    assert cli.json("test", "both.csv", "--label", -1, "--exclude", "w", "--block", 16, *SMALL)["power"] > 0.7


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("fit", "h0.csv", "-o", "m.onnx"), "--label"),
        (("fit", "h0.csv", "both.csv", "--columns", "z", "-o", "m.onnx"), "no column 'z'"),
        (("fit", "h0.csv", "h1.csv", "-o", "h1.csv"), "also an input"),
        (("fit", "h0.csv", "h1.csv", "-o", "absent/m.onnx"), "does not exist"),
        (("fit", "h0.csv", "h1.csv", *SMALL, "--set", "depth=3", "-o", "m.onnx"), "no setting 'depth'"),
        (("fit", "h0.csv", "h1.csv", *SMALL, "--set", "l2=much", "-o", "m.onnx"), "l2"),
        (("fit", "h0.csv", "h1.csv"), "--output"),
        (("score", "h0.csv", "h1.csv"), "not an ONNX file"),
        (("score", "absent.onnx", "h1.csv"), "Cannot read absent.onnx"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(arguments, cause, cli, files):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli.error(*arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_comes_close_to_the_exact_test(cli):
    learned, exact, learned_block, exact_block = cli.json("demo")["tests"]
    assert 0.8 * exact["power"] < learned["power"] < exact["power"] + 0.02
    assert 0.9 * exact_block["power"] < learned_block["power"]


@pytest.mark.long
def test_the_same_seed_gives_the_same_file_in_two_processes(cli, files):
    arguments = ["fit", "h0.csv", "h1.csv", "--weight", "w", "--seed", "5", "-o"]
    subprocess.run([INSTALLED, *arguments, "a.onnx"], check=True, capture_output=True)
    cli(*arguments, "b.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()


@pytest.mark.parametrize("arguments", [["--help"], ["score", "m.onnx", "x.csv"]])
def test_help_and_scoring_load_no_training_library(arguments, cli, shift_model):
    shift_model.save("m.onnx")
    Path("x.csv").write_text("1\n2\n")
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "neyman", *arguments], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0 and "cyclopts" in imported
    assert not imported & {"jax", "sklearn", "lightgbm", "scipy", "matplotlib", "onnx"}


def test_an_error_in_the_midst_of_work_is_one_line_and_nothing_else(shift_model, tmp_path):
    shift_model.save(tmp_path / "m.onnx")
    (tmp_path / "rows.csv").write_text("x0\n1.5\nabout 2\n")
    command = [sys.executable, "-m", "neyman", "score", "m.onnx", "rows.csv"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and run.stderr.startswith("error: ") and len(run.stderr.splitlines()) == 1
