"""Processes: their yields, against sums that are taken by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neyman as ny
from neyman.data.describing.choices import Choices
from neyman.io.described import Inputs, read_described
from neyman.io.sources import as_sample

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
TOML = """
luminosity = 10
weights = "w"

[zz]
files = "mc/zz*.csv"
cross_section = 20
cut = "y > -1"

[top]
files = ["mc/top.csv"]
weights = "w * sf"
expected = 50

[higgs]
files = "mc/higgs.csv"
cross_section = 2
sum_of_weights = 4000
signal = true
"""


@pytest.fixture
def frames(cli, rng):
    """Those of study/p.toml, with each row's yield, which is 0 where it fails its process's cut."""
    Path("study/mc").mkdir(parents=True)
    Path("study/p.toml").write_text(TOML)
    found = {}
    for name, shift, rows in (("zz", 0, 900), ("top", -1, 500), ("higgs", 1.5, 700)):
        frame = pd.DataFrame({"x": rng.normal(shift, 1, rows), "y": rng.normal(size=rows), "w": rng.normal(2, 1, rows)})
        found[name] = frame.assign(sf=rng.uniform(0.8, 1.2, rows)) if name == "top" else frame
        found[name].to_csv(f"study/mc/{name}.csv", index=False)
    zz, top, higgs = found.values()
    zz["yields"] = zz.w * 200 / zz.w.sum() * (zz.y > -1)
    top["yields"] = top.w * top.sf * 50 / (top.w * top.sf).sum()
    higgs["yields"] = higgs.w * 20 / 4000
    return found


def yields_in(record):
    return {name: own for side in record["samples"] for name, own in side["processes"].items()}


def totals(frames, cut="x == x"):
    return pytest.approx({name: own.query(cut).yields.sum() for name, own in frames.items()})


def test_each_row_has_its_yield_and_its_process(frames):
    described = ny.describe("study/p.toml", "study/p.toml:higgs")
    background = described.samples[0]
    assert background.weights == pytest.approx(np.r_[frames["zz"].query("y > -1").yields, frames["top"].yields])
    assert background.table["x"][background.processes.masks()["top"]] == pytest.approx(frames["top"].x.to_numpy())
    assert described.schema.columns == ["x", "y"] and not described.notes and described.units.independent
    assert yields_in(described.record()) == totals(frames)


@pytest.mark.parametrize("options", [(), ("--holdout", 3), ("--max-rows", 300), ("--holdout", 2, "--max-rows", 200)])
def test_a_later_cut_lowers_the_yields_and_a_holdout_or_a_draw_does_not(frames, cli, options):
    fitted = cli.json("fit", "study/p.toml", "--learner", "fisher", "-o", "m.onnx", "--cut", "x > -1", *options)
    assert yields_in(fitted["summary"]) == totals(frames, "x > -1")
    assert yields_in(cli.json("evaluate", "m.onnx", "study/p.toml", "--holdout", 3)) == totals(frames, "x > -1")
    assert yields_in(cli.json("evaluate", "m.onnx", "study/p.toml", "--cut", 1)) == totals(frames)


def test_processes_in_memory_take_a_models_cut_and_not_its_weights(frames):
    files = [ny.Files(f"study/mc/{name}.csv", cut="x > 0") for name in ("zz", "higgs")]
    model = ny.fit(*files, "w", "w", learner="fisher")
    zz, higgs = (frames[name][["x", "y", "w"]] for name in ("zz", "higgs"))
    report = ny.evaluate(model, {"zz": ny.Process(zz, expected=90)}, ny.Process(higgs))
    assert report.h0.weights == pytest.approx(np.full((zz.x > 0).sum(), 0.1)) and set(report.h1.weights) == {1}


def test_a_model_remembers_the_cuts_that_all_processes_passed(frames, cli):
    Path("study/p.toml").write_text('cut = "x < 2"' + TOML)
    cli("fit", "study/p.toml", "--learner", "fisher", "-o", "m.onnx", "--cut", "x > -1")
    scores = pd.DataFrame(cli.json("score", "m.onnx", "study/mc/zz.csv")["columns"]).log_ratio
    assert scores.notna().tolist() == frames["zz"].x.between(-1, 2).tolist()


def test_a_cut_that_the_data_did_not_pass_is_noted(frames):
    (note,) = ny.describe("study/p.toml:zz", "study/mc/higgs.csv").notes
    assert f"'y > -1', but {(frames['higgs'].y <= -1).sum()} rows of H1 fail it" in note
    assert not ny.describe("study/p.toml:zz", ny.Files("study/mc/higgs.csv", cut="y > 0")).notes


@pytest.mark.long
def test_every_procedure_takes_processes(frames, cli):
    model = ny.fit("study/p.toml", "study/p.toml:higgs", learner="fisher")
    assert model.log_ratio("study/p.toml:top,higgs") == pytest.approx(
        model.log_ratio(pd.concat([frames["top"], frames["higgs"]]))
    )
    many = ny.fit_many("study/p.toml", learner="fisher")
    assert yields_in(ny.evaluate(many, "study/p.toml").to_dict()) == totals(frames)
    named = cli.json("fit", "b=study/p.toml", "s=study/p.toml:higgs", "--learner", "fisher", "-o", "m.onnx")
    assert yields_in(named["summary"]) == totals(frames)
    assert cli.json("test", "study/p.toml", "--learner", "fisher", "--alpha", 0.2)["power"] > 0.5
    moved = ny.reweight("study/p.toml:top", "study/p.toml:zz", learner="fisher")
    assert moved.weights.sum() == pytest.approx(50)
    assert ny.glrt("study/p.toml", frames["higgs"][["x", "y"]][:60], permutations=99).rejects


def test_scored_processes_come_with_their_yields(frames, cli):
    cli("fit", "study/p.toml", "--learner", "fisher", "-o", "m.onnx", "--cut", "x > -1")
    cli("score", "m.onnx", "study/p.toml:zz,top,higgs", "--keep", "x,y", "-o", "scores.csv")
    scores = pd.read_csv("scores.csv")
    assert scores.groupby("process")["yield"].sum().to_dict() == totals(frames, "x > -1")
    assert scores.log_ratio.to_numpy() == pytest.approx(ny.load("m.onnx").log_ratio(scores), abs=1e-5)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("options", [{"holdout": 3}, {"holdout": 4, "held_out": True, "cut": "x > 0"}, {}])
def test_plain_files_stand_for_the_yields_of_all_their_rows(frames, options, labelled):
    both = pd.concat([frames["zz"].assign(label=0), frames["higgs"].assign(label=1)])
    both.to_csv("both.csv", index=False)
    paths = ["both.csv"] if labelled else ["study/mc/zz.csv", "study/mc/higgs.csv"]
    inputs = Inputs([ny.Files(own, **options) for own in paths], ("w", "w"), label="label" if labelled else None)
    exact = both.query(options.get("cut", "x == x")).groupby("label").w.sum().tolist()
    for bounded in (inputs, Inputs(**vars(inputs) | {"max_rows": 100})):
        described = read_described(bounded, Choices(["x"]))
        for part in (described, described.take(np.arange(len(described.y)) % 5 == 0)):
            assert [own.yields.sum() for own in part.samples] == pytest.approx(exact)


def test_the_weights_that_a_model_remembers_stand_for_all_rows_too(frames):
    paths = ["study/mc/zz.csv", "study/mc/higgs.csv"]
    model = ny.fit(*(ny.Files(own, holdout=3) for own in paths), "w", "w", learner="fisher")
    report = ny.evaluate(model, *(ny.Files(own, holdout=3, held_out=True) for own in paths))
    assert [own.yields.sum() for own in report.samples] == pytest.approx([frames[k].w.sum() for k in ("zz", "higgs")])


@given(st.lists(st.tuples(st.integers(1, 30), st.floats(1e-6, 1e9)), min_size=1, max_size=5))
def test_any_processes_sum_to_their_yields(sizes):
    rng = np.random.default_rng(0)
    processes = {
        f"p{k}": ny.Process(rng.normal(size=n), rng.lognormal(size=n), own) for k, (n, own) in enumerate(sizes)
    }
    sample = as_sample(processes, None, "H0")
    assert np.bincount(sample.processes.of_row, sample.weights) == pytest.approx([own for _, own in sizes])


def test_no_weight_is_a_feature_and_no_column_vanishes_unannounced(rng):
    def rows(*names):
        return {name: rng.lognormal(size=200) for name in ("x", "a", "b", "n", *names)}

    first = rows("only")
    background = {
        "one": ny.Process(first, first["a"]),
        "two": ny.Process(rows(), "2 * b", cross_section=1, luminosity=1, sum_of_weights="n"),
    }
    described = ny.describe(background, rows())
    assert described.schema.columns == ["x"] and "Only some of the processes have 'only'" in described.notes[0]
    assert not ny.describe(background, rows(), exclude="only").notes
    with pytest.raises(ny.NeymanError, match="'two' lacks the column 'only'"):
        ny.describe(background, rows("only"), columns=["x", "only"])


@pytest.mark.parametrize("seed", range(3))
def test_joined_processes_are_no_time_series(seed):
    rng = np.random.default_rng(seed)
    parts = [rng.normal(k, 1 + k, (rows, 3)) for k, rows in enumerate((30_000, 15_000, 5000))]
    expected, data = (1000, 300, 700), rng.normal(size=(500, 3))
    weights = np.concatenate([np.full(len(own), total / len(own)) for own, total in zip(parts, expected)])
    processes = {name: ny.Process(own, expected=total) for name, own, total in zip("abc", parts, expected)}
    small = {f"p{k}": ny.Process(rng.normal(rng.normal(0, 2, 3), 1, (60, 3))) for k in range(30)}
    for described in (
        ny.describe(np.vstack(parts), data, weights),
        ny.describe(processes, data),
        ny.describe(small, data),
    ):
        assert described.units.independent and not described.notes


def test_scattered_weights_show_where_processes_were_joined():
    found = []
    for rng in map(np.random.default_rng, range(12)):
        slices = [np.c_[rng.uniform(k, k + 1, 600), rng.normal(size=600)] for k in range(12)]
        weights = np.concatenate([rng.lognormal(rng.normal(0, 1.5), 0.7, 600) for _ in slices])
        found.append(ny.describe(np.vstack(slices), rng.normal(size=(99, 2)), weights).units.independent)
    assert all(found)


def test_a_series_within_a_process_is_still_found(rng):
    walks = {
        name: ny.Process(np.repeat(rng.normal(size=(100, 3)), 8, 0) + rng.normal(0, 0.2, (800, 3))) for name in "ab"
    }
    assert ny.describe(walks, rng.normal(size=(500, 3))).record()["samples"][0]["units"] <= 200


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ny.Process([1.0], expected=-1), "expected must be a number"),
        (lambda: ny.Process([1.0], expected=1, cross_section=1, luminosity=1), "not both"),
        (lambda: ny.Process([1.0], cross_section=1), "go together"),
        (lambda: ny.Process(ny.Process([1.0])), "not of other processes"),
        (lambda: ny.Process(ny.read("study/mc/zz.csv", cut="x > 0"), cross_section=1, luminosity=1), "before it"),
        (lambda: ny.Process(ny.Files("study/mc/zz.csv", holdout=2), np.ones(450)), "a column or an expression"),
        (lambda: ny.describe({"a": ny.Process([1.0]), "b": [1.0]}, [1.0]), "which 'b' is not"),
        (lambda: ny.describe({"a": ny.Process([1.0]), "b": ny.Process([[1, 2]])}, [1.0]), "need the same columns"),
        (lambda: ny.describe({"a": ny.Process([1.0, 2.0], [1, -1], 5)}, [1.0]), "'a' sum to 0"),
        (lambda: ny.describe("study/p.toml", "study/mc/zz.csv", "w"), "their own weights"),
        (lambda: ny.describe("study/p.toml:zz,ww", [1.0]), "no process 'ww'"),
        (lambda: ny.describe(ny.Process(ny.Files("study/mc/zz.csv", holdout=999, held_out=True)), [1.0]), "0 rows"),
    ],
)
def test_bad_processes_are_refused(frames, make, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        make()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("expected", "expect", "[top] of study/p.toml has the unknown key 'expect'"),
        ("luminosity", "lumi", "unknown key 'lumi'"),
        ("luminosity = 10", "", "[zz] of study/p.toml: `cross_section` and `luminosity` go together"),
        ("signal = true", 'signal = "yes"', "true or false"),
        ("signal = true", "", "there is no signal"),
        ('files = "mc/higgs.csv"', "", "`files` is needed"),
        ("mc/top", "top", "No file matches study/top.csv"),
        ("[zz]", "[zz", "not a TOML file"),
    ],
)
def test_a_bad_file_is_refused(frames, cli, old, new, cause):
    Path("study/p.toml").write_text(TOML.replace(old, new))
    assert cause in cli.error("fit", "study/p.toml", "-o", "m.onnx")


def test_a_file_of_a_process_is_no_output(frames, cli):
    assert "also an input" in cli.error("reweight", "study/p.toml", "study/mc/higgs.csv", "-o", "study/mc/top.csv")
