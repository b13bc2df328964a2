"""Ctrl-C, a kill and a full disk, met by the real command in a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neyman as ny

# A shell's background job would inherit an ignored Ctrl-C.
START = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import neyman.__main__"
COMMAND = [sys.executable, "-c", START]


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def model(cli, shift_model):
    shift_model.save("m.onnx")


@pytest.mark.parametrize("output", ["scores.csv", "scores.parquet"])
@pytest.mark.parametrize("stop, code", [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)])
def test_a_stopped_command_leaves_the_folder_as_it_was(stop, code, output, model):
    Path(output).write_text("earlier")
    os.mkfifo("rows.csv")
    before = contents()
    process = subprocess.Popen(
        [*COMMAND, "score", "m.onnx", "rows.csv", "-o", output], stderr=subprocess.PIPE, text=True
    )
    with Path("rows.csv").open("w") as pipe:  # by the time that it has taken all this, it is well under way
        pipe.write("x\n" + ("0." + "5" * 97 + "\n") * 200_000)
        pipe.flush()
        process.send_signal(stop)
    errors = process.communicate()[1]
    assert process.returncode == code and "Traceback" not in errors
    assert contents() == before


@pytest.mark.parametrize("output", ["scores.csv", "scores.parquet", "scores.root", "scores.npy"])
def test_a_full_disk_is_named_and_leaves_the_earlier_file(output, model, rng):
    np.save("rows.npy", rng.normal(size=20_000))
    Path(output).write_text("earlier")
    before = contents()
    run = subprocess.run(
        ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *COMMAND, "score", "m.onnx", "rows.npy", "-o", output],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1 and run.stderr.startswith("error: Cannot write") and output in run.stderr
    assert contents() == before


def test_a_bad_row_late_in_the_input_leaves_no_output(model, cli):
    Path("a.csv").write_text("x\n1\n2\n")
    Path("b.csv").write_text("x\n1\ninf\n")
    before = contents()
    assert "b.csv has an infinity in row 1" in cli.error("score", "m.onnx", "a.csv", "b.csv", "-o", "s.csv")
    assert contents() == before


@pytest.mark.parametrize("name", ["rows.csv", "./rows.csv", "link.csv", "twin.csv"])
def test_an_input_is_never_an_output_under_any_name(name, model, cli):
    Path("rows.csv").write_text("x\n1\n2\n")
    Path("link.csv").symlink_to("rows.csv")
    Path("twin.csv").hardlink_to("rows.csv")
    for command in (["score", "m.onnx"], ["reweight", "m.onnx"], ["glrt", "rows.csv"]):
        assert "also an input" in cli.error(*command, "ro*.csv", "-o", name)
    with pytest.raises(ny.NeymanError, match="also an input"):
        ny.score_files("m.onnx", "rows.csv", name)


def test_a_private_file_stays_private(model, shift_model):
    Path("m.onnx").chmod(0o600)
    shift_model.save("m.onnx")
    assert Path("m.onnx").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "call, limit",
    [
        (lambda x: ny.fit(x.T, x.T), "20,000"),
        (lambda x: ny.fit(*[{f"c{k}": x[0] for k in range(20_001)}] * 2), "20,000"),
        (lambda x: ny.fit(*[{"code": [f"c{k // 2}" for k in range(100_002)]}] * 2), "50,000 categories"),
        (lambda x: ny.fit_detector(x, order=51), "to 50"),
        (lambda x: ny.fit_detector(x[:201].T), "at most 200"),
        (lambda x: ny.glrt(x, x, permutations=1_000_001), "1,000,000"),
        (lambda x: ny.fit_test(x, x, block=10_001), "10,000"),
    ],
)
def test_input_past_a_limit_is_refused(call, limit, rng):
    with pytest.raises(ny.NeymanError, match=limit):
        call(rng.normal(size=(20_001, 3)))
