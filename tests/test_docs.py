"""The manual's snippets run, and its reference is complete."""

import io
import re
import shlex
import sys
from itertools import pairwise
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import neyman as ny
from neyman.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
ROOT = Path(__file__).parent.parent
PAGES = {page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(snippets(page, "sh")).replace("\\\n", "").splitlines()
    return [
        shlex.split(found[1], comments=True) for line in lines if (found := re.match(r"(?:\S+ \| )?neyman (.*)", line))
    ]


def write_the_files_that_commands_name(rng):
    def events(shift, rows):
        flat = {name: rng.normal(shift, 1, rows) for name in ("mass", "hint")} | {"MET_pt": rng.uniform(25, 90, rows)}
        weights = dict.fromkeys(("Weight", "genWeight", "w"), np.ones(rows))
        counts = rng.integers(1, 5, rows)
        jets = ak.unflatten(rng.exponential(30 + 20 * shift, counts.sum()), counts)
        return flat | weights | {"event": np.arange(rows), "Jet_pt": jets}

    for name in ("background", "signal", "data", "mc", "other_mc", "simulation", "data/a", "data/b", "qcd/a", "qcd/b"):
        Path(name).parent.mkdir(exist_ok=True)
        with uproot.recreate(f"{name}.root") as file:
            file.mktree("Events", events(1.0 * (name == "signal"), 450 if "/" in name else 900))
    sizes = dict.fromkeys(("h0", "h1", "new0", "new1", "rows", "normal", "leak", "log", "reference"), 900)
    for name, rows in (sizes | {"batch1": 50, "batch2": 50}).items():
        pd.DataFrame({"x": rng.normal(name in ("h1", "new1", "leak"), 1, rows)}).to_csv(f"{name}.csv", index=False)
    for month, name in ((6, "june"), (7, "july")):
        plant = {"time": pd.date_range(f"2024-{month}", periods=900, freq="30min"), "machine": ["a", "b"] * 450}
        pd.DataFrame(plant | {key: rng.normal(size=900) for key in ("load", "heat")}).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"x": rng.normal(size=200), "class": ["g", "h"] * 100}).to_csv("events.csv", index=False)
    visits = {"x": rng.normal(size=600), "patient": np.arange(600) // 3, "treated": np.arange(600) // 3 % 2}
    Path("processes.toml").write_text(
        '[b]\nfiles = "background.root"\nexpected = 900\n[s]\nfiles = "signal.root"\nexpected = 9\nsignal = true'
    )
    mass = rng.uniform(200, 800, 900)
    pd.DataFrame({"peak": rng.normal(mass, 30), "mass": mass, "genWeight": 1}).to_csv("scan.csv", index=False)
    pd.DataFrame({"peak": rng.normal(400, 30, 20)}).to_csv("peaks.csv", index=False)
    pd.DataFrame(visits).to_csv("visits.csv", index=False)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.long] * (page != "README.md"))
        for page in PAGES
        if snippets(page, "python")
    ],
)
def test_the_python_snippets_run(page, cli, shift_model):
    shift_model.save("model.onnx")
    names = {}
    for snippet in snippets(page, "python"):
        exec(snippet, names)
    assert "ny" in names or len(names["log_ratio"]) == 4


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
@pytest.mark.long
def test_the_commands_run_and_write_their_files(page, cli, rng, shift_model, monkeypatch):
    write_the_files_that_commands_name(rng)
    shift_model.save("model.onnx")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("july.csv").read_bytes())))
    for arguments in commands(page):
        outputs = [Path(b) for a, b in pairwise(arguments) if a in ("-o", "--output", "--report", "--plot")]
        for output in outputs:
            output.unlink(missing_ok=True)
        cli(*arguments)
        assert all(output.stat().st_size for output in outputs)


def test_the_reference_has_every_name_and_option():
    options = {
        name
        for command in app
        if not command.startswith("-")
        for argument in app[command].assemble_argument_collection(default_parameter=app.default_parameter)
        for name in argument.names
        if name.startswith("--") and not argument.is_positional_only()
    }
    named = set(re.findall(r"`([-\w]+)", PAGES["reference.md"]))
    assert "--scheduler" in options and not {*ny.__all__, *options} - named


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for target, heading in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            path = ROOT / ("" if page == "README.md" else "docs") / target
            assert path.exists(), (page, target)
            assert not heading or f"# {heading.replace('-', ' ')}\n" in PAGES[path.name].lower(), (page, heading)
