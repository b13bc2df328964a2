import os
import shutil
import subprocess

import pandas as pd
import pytest

import neyman as ny


def test_a_report_is_one_page_with_its_verdicts_figures_and_plots(shift_model, rng, tmp_path):
    report = ny.evaluate(shift_model, rng.normal(0, 1, 500), rng.normal(1, 1, 500))
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("overtraining") < page.index(f"{report.auc:.4f}") < page.index('alt="ROC curve"')
    with pytest.raises(ny.NeymanError, match="no report for a Model"):
        ny.save_report(shift_model, tmp_path / "model.html")


@pytest.mark.long
def test_every_command_writes_a_page_that_a_browser_shows_as_text(cli, rng, tmp_path):
    hostile = ["<script>document.title='ran'</script>", r"$\bad{$"]
    for name, shift in (("a", 0), ("b", 1)):
        frame = pd.DataFrame(rng.normal(shift, 1, (1500, 2)), columns=hostile).assign(
            kind=rng.choice(["<i>", "$"], 1500)
        )
        frame.to_csv(f"{name}.csv", index=False)
    commands = {
        "fit": ("a.csv", "b.csv", "--holdout", 3, "-o", "m.onnx"),
        "score": ("m.onnx", "a.csv"),
        "test": ("a.csv", "b.csv"),
        "glrt": ("a.csv", "b.csv"),
        "watch": ("--before", "a.csv", "b.csv"),
    }
    for command, arguments in commands.items():
        cli(command, *arguments, "--report", f"{command}.html")
        page = (tmp_path / f"{command}.html").read_text(encoding="utf-8")
        assert (
            "<script" not in page
            and "&lt;script&gt;" in page
            and "data:image/png" in page
            and "http" not in page.split("<img")[0].replace("http-equiv", "")
        )
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "fit.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert (
        "<title>Evaluation</title>" in shown
        and shown.count("<img") >= 10
        and shown.index("overtraining") < shown.index("<img")
    )
