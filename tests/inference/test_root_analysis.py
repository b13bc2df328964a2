import awkward as ak
import numpy as np
import pytest
import uproot

import neyman as ny
from neyman.cli import main
from neyman.data.expressions import evaluate_expression
from neyman.io.sources import as_table

NAN = np.nan


@pytest.fixture(params=["mktree", "mkrntuple"])
def jets(request, tmp_path):
    with uproot.recreate(tmp_path / "jets.root") as file:
        getattr(file, request.param)(
            "Events", {"Jet_pt": ak.Array([[1.0, 2.0], [], [3.0]]), "met": np.array([5.0, 6, 7])}
        )
    return tmp_path / "jets.root"


def test_an_element_is_missing_where_absent(jets):
    table = ny.read(jets)
    np.testing.assert_array_equal([table["Jet_pt[0]"], table["Jet_pt[1]"]], [[1, NAN, 3], [2, NAN, NAN]])
    np.testing.assert_array_equal(table.take(np.array([2, 0]))["Jet_pt[0]"], [3, 1])
    np.testing.assert_array_equal(as_table([jets, jets])["Jet_pt[1]"], [2, NAN, NAN] * 2)
    with pytest.raises(ny.NeymanError, match=r"as in Jet_pt\[0\]"):
        table["Jet_pt"]


@pytest.mark.parametrize(
    "text, values",
    [
        ("sum(Jet_pt) + len(Jet_pt) / 2.0", [4, 0, 3.5]),
        ("Jet_pt[0] > 0 && !(met >= 7)", [1, 0, 0]),
        ("Jet_pt[0] != 1 || 4 < `met` < 5.5", [1, 0, 1]),
        ("max(sqrt(met ** 2), 6) % 4", [2, 2, 3]),
    ],
)
def test_expressions(text, values, jets):
    np.testing.assert_allclose(evaluate_expression(text, ny.read(jets)), values)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "met.real",
        "(lambda: 1)()",
        "[met for _ in met]",
        "open('x')",
        "met >",
        "-" * 1900 + "1",
        "nope",
        "'a' * 9",
    ],
)
def test_anything_else_is_refused(text, jets):
    with pytest.raises(ny.NeymanError):
        ny.read(jets, cut=text)


def test_a_friend_tree_has_an_entry_for_each_input_entry(cli, rng):
    for name, scale in (("b", 20), ("s", 50)):
        counts = rng.poisson(2, 1500)
        with uproot.recreate(f"{name}.root") as file:
            file.mktree(
                "t", {"pt": ak.unflatten(rng.exponential(scale, counts.sum()), counts), "eta": rng.normal(size=1500)}
            )
    cut = ("--cut", "abs(eta) < 2")
    fitted = cli.json(
        "fit", "b.root", "s.root:t", *cut, "--define", "ht=sum(pt)", "--columns", "pt[0],ht", "-o", "m.onnx"
    )
    assert fitted["columns"] == ["pt[0]", "ht"] and fitted["summary"]["held_out"]["auc"] > 0.68
    cli("score", "m.onnx", "s.root", *cut, "-o", "friend.root")  # the model derives ht by itself
    friend, signal = uproot.open("friend.root")["neyman"]["log_ratio"].array(library="np"), ny.read("s.root")
    np.testing.assert_array_equal(friend, np.where(np.abs(signal["eta"]) < 2, ny.load("m.onnx").log_ratio(signal), NAN))


def test_no_event_is_scored_by_a_model_that_trained_on_it(rng, tmp_path):
    h0, h1 = (
        {"x": rng.normal(k, 1, 900), "kind": rng.choice(["a", "b"], 900), "event": 2**40 + rng.permutation(5000)[:900]}
        for k in (0, 1)
    )
    ny.fit(h0, h1, learner=ny.Neighbours(1), event="event", folds=3).save(tmp_path / "m.onnx")
    model = ny.load(tmp_path / "m.onnx")
    assert np.mean(model.raw_score(h1) > 0) < 0.75
    assert np.mean(model.raw_score(h1 | {"event": h1["event"] + 1}) > 0) > 0.95  # another part has memorised it
    with pytest.raises(ny.NeymanError, match="whole numbers"):
        model.log_ratio(h1 | {"event": h1["x"]})


def test_label_weight_and_event_number_are_never_features(data):
    with pytest.warns(ny.NeymanWarning, match="not a feature"):
        model = ny.fit(*(data / f"higgsml_subset/train_sml_{name}.csv" for name in ("bg", "sig")), effort="quick")
    assert len(model.columns) == 30 and all(name.startswith(("DER_", "PRI_")) for name in model.columns)


def test_every_sample_root_file_is_read_or_lists_its_trees(data):
    for path in (data / "root_samples").glob("*.root"):
        with uproot.open(path) as file:
            trees = file.keys(filter_classname=["TTree", "ROOT::RNTuple"], cycle=False)
            sizes = [int(file[tree].num_entries) for tree in trees]
        assert [len(ny.read(f"{path}:{tree}")) for tree in trees] == sizes
        if len(trees) > 1:
            with pytest.raises(ny.NeymanError, match=trees[-1]):
                ny.read(path)


def test_integers_of_a_root_file_divide_as_in_cpp_and_a_model_remembers_that(cli, rng, capsys):
    for k in (0, 1):
        columns = {"n": rng.integers(0, 9 + 6 * k, 400), "x": rng.normal(size=400)}
        with uproot.recreate(f"{k}.root") as file:
            file.mktree("t", columns)
    options = ["--define", "half=n/2", "--cut", "n/3 != 1", "--columns", "half,x", "--learner", "fisher"]
    main(["fit", "0.root", "1.root", *options, "-o", "m.onnx"])
    assert capsys.readouterr().err.count("'n/2' divides integers") == 1
    model, as_floats = ny.load("m.onnx"), columns | {"n": columns["n"].astype(float)}
    np.testing.assert_array_equal(model.log_ratio(as_floats), model.log_ratio(columns | {"half": columns["n"] // 2}))
    np.testing.assert_array_equal(np.isnan(ny.apply_weights(model, as_floats)), columns["n"] // 3 == 1)
