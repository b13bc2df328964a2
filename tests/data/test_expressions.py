"""Cuts, derived columns and weights: against ROOT's own values, exact arithmetic, and what earlier formats meant."""

import json
import operator
import pickle
import warnings
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

import neyman as ny
from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import all_as_typed, as_typed, evaluate_expression, names_in, passing, with_definitions
from neyman.data.expressions.operations import OPERATIONS
from neyman.data.expressions.syntax import LONGEST
from neyman.data.jagged import Jagged, Lists
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table, concatenate
from neyman.errors import silenced
from neyman.io.sources import as_table
from neyman.model.old_expressions import translated

NAN, HERE = np.nan, Path(__file__).parents[1]
ROOT = json.loads((HERE / "rdataframe/values.json").read_text("utf-8"))
OLD = json.loads((HERE / "formats/2_expressions.json").read_text("utf-8"))


def tree():
    flat, lists = {}, {}
    for name, (kind, rows) in ROOT["branches"].items():
        if isinstance(rows[0], list):
            lists[name] = Lists(np.array(list(map(len, rows))), np.array([v for row in rows for v in row], kind))
        else:
            flat[name] = np.array(rows, kind)
    return Table(flat, "the tree", jagged=Jagged(frozenset(lists), lists.__getitem__), from_root=True)


TREE = tree()


def table_of(**columns):
    return Table({name: np.asarray(own) for name, own in columns.items()}, "the table")


@pytest.mark.parametrize("text", ROOT["results"])
def test_values_are_those_of_rdataframe(text):
    (kind, expected), rows = ROOT["results"][text], np.array([4, 1, 0])
    with silenced():
        typed = text if text in ("~n", "~veto") else as_typed(text, TREE)  # as a saved model may hold them
    values = evaluate_expression(typed, TREE)
    if isinstance(expected[0], int):
        assert values.dtype.kind in "iu" and values.tolist() == expected
    else:
        single = kind == "float" or "(met)" in text  # C++ computes with a float in single precision
        assert values.dtype == float
        np.testing.assert_allclose(values, expected, rtol=1e-6 if single else 1e-13)
    np.testing.assert_array_equal(evaluate_expression(typed, TREE.take(rows)), values[rows])
    assert evaluate_expression(typed, TREE.take(rows[:0])).shape == (0,)


@pytest.mark.parametrize(
    "text, values",
    [
        ("0 < x < 3", [1, 0, 1, 0, 0, 0]),
        ("not n > 0", [0, 1, 1, 0, 1, 0]),
        ("-m ** 2 + 2 ** 3 ** 0 + 4 ** -0.5", [-1.5, -1.5, -22.5, -1.5, -6.5, -13.5]),
        ("1'000 * cos(pi) + 0 * N", [-1000] * 6),
        ("nJet - 1u", [2, -1, 0, 1, 3, 1]),
        ("n < big", [1, 1, 1, 1, 1, 0]),
        ("event == 2**60 + 1", [0, 1, 0, 0, 0, 0]),
        ("event % 1e3", [976, 977, 978, 979, 807, 5]),
        ("big * big % 10", [4, 1, 5, 1, 9, 6]),
        ("big * big * big > 1e57", [0, 0, 1, 0, 0, 0]),
        ("mod(n, m)", [1, 1, 0, -1, -1, 0]),
        ("m % n", [2, 2, NAN, -2, 0, 4]),
        ("div(m, n * 1.0)", [0, 0, NAN, 0, 3, 0]),
        ("1 << n * 6", [2**42, NAN, 1, 2**18, NAN, NAN]),
        ("int(1 / x)", [0, 0, 2, NAN, 0, 0]),
        ("max(Jet_pt)", [50.5, NAN, 30, 80.25, 45, 100]),
        ("sum(Jet_b) + len(Jet_b)", [5, 0, 1, 4, 5, 2]),
        ("Sum(Jet_id)", [263, 0, 0, 300, 17, 5]),
        ("Sum(20 < Jet_pt < 50 ? Jet_q : 0)", [-1, 0, -1, 0, 0, 0]),
        ("Jet_q[nJet - 2]", [-1, NAN, NAN, 5, -1, -7]),
        ("Jet_eta[ArgMax(Jet_pt)]", [0.5, NAN, -1.25, 0.125, -0.5, 1.5]),
        ("ArgMax(sqrt(Jet_eta))", [NAN, 0, NAN, 0, NAN, NAN]),
        ("Sum(Take(Jet_q, Jet_q * Jet_q))", [NAN, 0, NAN, NAN, 3, NAN]),
        ("Jet_q[1] != 1", [1, 0, 0, 1, 0, 1]),
        ("!Jet_b[2]", [0] * 6),
        ("isnan(Jet_q[2] + 1)", [0, 1, 1, 1, 0, 1]),
        ("Hit_key[0] % 2 == 1", [1, 1, 0, 0, 1, 1]),
    ],
)
def test_values_where_cpp_has_none_or_a_useless_one(text, values):
    np.testing.assert_array_equal(evaluate_expression(text, TREE), values)


@pytest.mark.parametrize(
    "text, cause",
    [
        *((text, r"\^ is not a power") for text in ("x^2", "n^2 + m", "3*10^n", "n^(2)", "n^-1", "sqrt(n^2+m^2)")),
        ("x^y", "whole numbers, and has 2.5. For a power"),
        ("n == m == 2", "two meanings"),
        ("(long) - 1", "a type or a column"),
        ("n == 010", "leading zero"),
        ("n = 1", "write =="),
        ("Jet_pt[-1]", r"back\(\)"),
        ("Jet_pt > 30", "a list in each row.*Any"),
        ("Sum(Jet_pt * Hit_key)", r"'Jet_pt \* Hit_key' in .* different lengths, 3 and 2, in row 0"),
        ("Sum(Jet_pt[Hit_key > 0])", "different lengths"),
        ("Sum(x)", "needs a list"),
        ("Sum(Take(Jet_pt, 2))", "needs a list"),
        ("sqrt(x, y)", "takes 1 argument"),
        ("sqr(x)", "no function 'sqr'"),
        ("`pi`", "no column 'pi'"),
        ("x > 'a'", "text against numbers"),
        ("(x", r"expected '\)', and found the end"),
        ("", "expected a value"),
        pytest.param("9" * 5000, "not a number", id="digits"),
        pytest.param("abs(" * 1500 + "x" + ")" * 1500, "nested", id="calls"),
        pytest.param("x[" * 3000, "nested", id="brackets"),
        pytest.param("x?x:" * 2000 + "x", "nested", id="conditions"),
        pytest.param("x+" * LONGEST + "x", "at most", id="long"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        evaluate_expression(text, TREE)


def test_a_long_sum_is_not_deep_nesting():
    np.testing.assert_array_equal(evaluate_expression("+".join(["n"] * 4000), TREE), 4000 * TREE["n"])


def test_names_of_every_kind():
    names = {"jet.pt": 1, "Δφ": 2, "गति": 4, "a b": 8, "PI": 16, "long": 32, "v[1]": 64, "notes": 128, "sum": 256}
    text = "jet.pt + δφ + गति + `a b` + pi + (long) * 1 + v[1] + notes + sum + Sum(1e1 * z.x[0].size())"
    assert names_in(text) == ["jet.pt", "δφ", "गति", "a b", "pi", "long", "v", "notes", "sum", "z.x"]
    table = table_of(**{name: [value] for name, value in names.items()})
    assert evaluate_expression(text.rpartition("+")[0], table) == [511]
    assert as_typed("2 * (pi)", table) == "2 * (`pi`)" and as_typed("2 * pi", TREE) == "2 * pi"


def test_only_the_columns_in_use_are_read():
    names, subset = ["x", "w", "sf", "w*sf", "other"], ColumnSubset.only(["x"])
    assert subset.computing({}, "x < pi").among(names) == ["x"]
    assert subset.computing({}, "x < pi").among([*names, "pi"]) == ["x", "pi"]
    assert subset.plus(["W * TMath::Abs(sf)"]).among(names) == ["x", "w", "sf"]
    assert subset.plus(["w*sf"]).among(names) == ["x", "w*sf"]
    assert subset.plus(["w*typo"]).among(names) == names
    assert subset.perhaps(names_in("v[0] > 1")).among([*names, "v[0]"]) == ["x", "v[0]"]


def test_whole_floats_work_as_bits():
    np.testing.assert_array_equal(evaluate_expression("f & 2 | 1 << f", table_of(f=[3, NAN, 4])), [10, NAN, 16])


BINARY = {  # with C++'s own numbers for their precedence
    "*": (5, operator.mul),
    "%": (5, lambda a, b: a - b * int(Fraction(a, b))),
    "+": (6, operator.add),
    "-": (6, operator.sub),
    "<": (9, operator.lt),
    ">=": (9, operator.ge),
    "==": (10, operator.eq),
    "&": (11, operator.and_),
    "|": (13, operator.or_),
    "&&": (14, lambda a, b: bool(a and b)),
    "||": (15, lambda a, b: bool(a or b)),
}
UNARY = {"-": operator.neg, "~": operator.invert, "!": operator.not_}
TREES = st.recursive(
    st.sampled_from(["i", "u"]) | st.integers(0, 9) | st.integers(0, 2**64),
    lambda inner: (
        st.tuples(st.sampled_from(list(BINARY)), inner, inner) | st.tuples(st.sampled_from(list(UNARY)), inner)
    ),
    max_leaves=8,
)


def printed(node, loosest=16):
    if not isinstance(node, tuple):
        return str(node)
    if len(node) == 2:
        return f"{node[0]} {printed(node[1], 3)}"
    level = BINARY[node[0]][0]
    text = f"{printed(node[1], level - (level in (9, 10)))} {node[0]} {printed(node[2], level - 1)}"
    return text if level <= loosest else f"({text})"


def computed(node, row):
    if not isinstance(node, tuple):
        return row.get(node, node)
    operands = [computed(own, row) for own in node[1:]]
    value = int(UNARY[node[0]](*operands) if len(node) == 2 else BINARY[node[0]][1](*operands))
    if abs(value) >= 2**126:
        raise OverflowError
    return value


@settings(max_examples=400)
@given(TREES, st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**64 - 1))
def test_integers_are_exact_under_the_precedence_of_cpp(node, i, u):
    try:
        expected = computed(node, {"i": i, "u": u})
    except ZeroDivisionError, OverflowError:
        return
    table = table_of(i=np.array([i], np.int64), u=np.array([u], np.uint64))
    assert passing(table, f"({printed(node)}) == {expected}") and passing(table, f"({printed(node)}) != {expected + 1}")


OPERANDS = ["x", "n", "big", "veto", "Jet_pt", "Jet_b", "Hit_key", "Jet_q[1]", "0", "1e300", "2**100", "'a'", "'1'"]


def applied(operation, operands):
    (name, count), (a, b, c, _) = operation, (f"({own})" for own in operands)
    if name[0].isalpha():
        return f"{name}({', '.join(operands[:count])})"
    return f"{a}[{b}]" if name == "[" else [f"{name}{a}", f"{a} {name} {b}", f"{a} ? {b} : {c}"][count - 1]


@settings(max_examples=400)
@given(
    st.recursive(
        st.sampled_from(OPERANDS),
        lambda inner: st.builds(applied, st.sampled_from(list(OPERATIONS)), st.tuples(inner, inner, inner, inner)),
        max_leaves=12,
    )
    | st.lists(st.sampled_from([*OPERANDS, *"()[].,?:^<>`\"'!", "int", "static_cast", "size"])).map("".join)
)
def test_any_text_gives_a_number_for_each_row_or_a_refusal(text):
    try:
        values = evaluate_expression(text, TREE)
    except ny.NeymanError:
        return
    assert values.shape == (6,) and values.dtype.kind in "fiu"


def test_integers_divide_as_in_cpp_only_in_a_root_source():
    with pytest.warns(ny.NeymanWarning, match=r"write n/double\(\(m\)\); .* div\(n, \(m\)\)") as warned:
        typed = as_typed("x / 2 + n / (m) / 2", TREE)
    assert typed == "x / 2 + div(div(n, (m)), 2)" and len(warned) == 1
    with warnings.catch_warnings(action="error"):
        for text in ("n/double(m)", "div(n, m)"):  # the warning's remedies
            assert as_typed(text, TREE) == text
        real = as_typed("n / m", replace(TREE, from_root=False))
        assert as_typed(pickle.loads(pickle.dumps(real)), TREE) == "n / m"
    np.testing.assert_array_equal(evaluate_expression(real, TREE), TREE["n"] / TREE["m"])
    as_floats = table_of(**{name: TREE[name].astype(float) for name in "xnm"})
    np.testing.assert_array_equal(evaluate_expression(typed, as_floats), evaluate_expression(typed, TREE))


def test_definitions_keep_their_types():
    given = {"next": "big - 1", "q": "Jet_q[1]", "half": "Q / 2", "qs": "Jet_q[Jet_pt > 30]", "real": "half * 1. / 2"}
    with silenced():
        define, cut = all_as_typed(TREE, given, "Sum(qs) / 2 < 0")
        assert as_typed("q / 2", TREE, {"q": "Jet_q[1]"}) == "div(q, 2)"
    assert (define, cut) == (given | {"half": "div(Q, 2)"}, "div(Sum(qs), 2) < 0")
    table = with_definitions(TREE, define)
    assert table["next"].tolist() == [own - 1 for own in TREE["big"].tolist()]
    joined = concatenate([table.take(np.array([5, 1])), table.take(np.array([3]))], "parts")
    np.testing.assert_array_equal(joined["qs[0]"], [-7, NAN, 2])
    with pytest.raises(ny.NeymanError, match="already has"):
        with_definitions(TREE, {"Jet_pt": "1"})


@pytest.mark.parametrize("text", OLD["values"])
def test_a_saved_expression_of_format_2_keeps_its_values(text):
    values = evaluate_expression(translated(text), as_table(OLD["rows"]))
    expected = np.array(OLD["values"][text], float)
    if text == "kind != 1":  # format 2 let a missing field pass, but only in a batch that had a word
        expected[as_table(OLD["rows"])["kind"] == ""] = 0
    np.testing.assert_allclose(values, expected, rtol=1e-14)


def test_the_cut_of_format_2_is_translated_once(tmp_path):
    expected = json.loads((HERE / "formats/2_expressions_model.json").read_text("utf-8"))
    ny.load(HERE / "formats/2_expressions_model.onnx").save(tmp_path / "again.onnx")
    model = ny.load(tmp_path / "again.onnx")
    assert model.remembered.cut.passing(as_table(expected["rows"])).tolist() == expected["passing"]
    np.testing.assert_allclose(model.log_ratio(expected["rows"]), expected["answers"]["log_ratio"], atol=1e-4)


def events(rng, shift, rows=500):
    numbers = {"x": rng.normal(shift, 1, rows), "pt": rng.uniform(10, 60, rows)}
    return numbers | {"k": rng.uniform(0.5, 2, rows), "sf": rng.uniform(0.9, 1.1, rows)}


@pytest.mark.parametrize(
    "text, options, features",
    [
        ("k*sf", {}, ["x", "pt"]),
        ("K * (pt > 20) * sqrt(sf)", {}, ["x", "pt", "sf"]),
        ("-(-k) * (pt > 20 ? sf : 1)", {}, ["x", "pt"]),
        ("k / sf", {"include": "sf"}, ["x", "pt", "sf"]),
        ("k * sf", {"columns": ["x", "k"]}, ["x", "k"]),
    ],
)
def test_the_factors_of_a_weight_are_no_features(text, options, features, rng):
    h0, h1 = events(rng, 0), pd.DataFrame(events(rng, 1))
    described = ny.describe(h0, h1, text, text, **options)
    assert list(described.schema.columns) == features
    assert {name for name, role in described.roles.items() if role == "weight"} == {"k", "sf"} - set(features)
    np.testing.assert_array_equal(described.given[0].weights, evaluate_expression(text, as_table(h0)))


def test_a_column_comes_before_an_expression():
    sample = Sample.of(table_of(a=[5.0], b=[2.0], **{"a-b": [7.0]}))
    assert [weighted(sample, text).weights[0] for text in ("A-B", "a - b", "1", "0.5")] == [7, 3, 2, 0.5]


@pytest.mark.parametrize(
    "text, cause",
    [
        *((text, f"no column '{text}'") for text in ("wieght", "event wieght", "7")),
        ("w*fs", "no column 'fs'"),
        ("w * Jet_pt[0]", r"the weight nan in row 1 .*from 'w \* Jet_pt\[0\]'"),
        ("1 / w", "the weight inf in row 3"),
        ("Jet_pt", "Choose an element"),
    ],
)
def test_a_bad_weight_is_refused(text, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        weighted(Sample.of(replace(TREE, columns={"w": TREE["w"]})), text)


@pytest.mark.filterwarnings("ignore:Some of these rows trained")
def test_a_model_weights_other_rows_by_its_expression(cli, rng):
    frames, text = [pd.DataFrame(events(rng, shift)) for shift in (0, 1)], "k*twice*(pt>20)"
    for k, frame in enumerate(frames):
        frame.to_parquet(f"{k}.parquet")
    options = ("--weight", text, "--define", "twice=2*sf", "--columns", "x", "--learner", "fisher")
    cli("fit", "0.parquet", "1.parquet", *options, "-o", "m.onnx")
    by_hand = [(frame.k * 2 * frame.sf * (frame.pt > 20)).to_numpy() for frame in frames]
    auc = ny.evaluate("m.onnx", *frames, *by_hand).auc
    assert auc != pytest.approx(ny.evaluate("m.onnx", *frames, False, False).auc)
    for sources in (frames, ["0.parquet", "1.parquet"]):
        assert ny.evaluate("m.onnx", *sources).auc == pytest.approx(auc)
        np.testing.assert_allclose(
            ny.apply_weights("m.onnx", sources[0]), ny.apply_weights("m.onnx", frames[0], by_hand[0])
        )
    with pytest.warns(ny.NeymanWarning, match="lacks the column 'pt' that weighted"):
        ny.apply_weights("m.onnx", frames[0].drop(columns="pt"))
    ny.reweight_files("m.onnx", "0.parquet", "new.parquet", weights="k/sf")
    ratio = ny.load("m.onnx").ratio(frames[0])
    np.testing.assert_allclose(pd.read_parquet("new.parquet").new_weight, ratio * frames[0].k / frames[0].sf)


@pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
@pytest.mark.parametrize("fitted, other, divide", [("root", "csv", np.floor_divide), ("csv", "root", np.divide)])
def test_a_remembered_weight_means_the_same_in_any_source(fitted, other, divide, cli, rng):
    for k in (0, 1):
        columns = {"x": rng.normal(k, 1, 400), "hits": rng.integers(5, 30, 400), "trials": rng.integers(2, 5, 400)}
        pd.DataFrame(columns).to_csv(f"{k}.csv", index=False)
        with uproot.recreate(f"{k}.root") as file:
            file.mktree("t", columns)
    cli("reweight", f"0.{fitted}", f"1.{fitted}", "--weight", "hits/trials", "--learner", "fisher", "--model", "m.onnx")
    cli("reweight", "m.onnx", f"1.{other}", "-o", "new.csv")
    expected = ny.apply_weights("m.onnx", columns, divide(columns["hits"], columns["trials"]))
    np.testing.assert_allclose(pd.read_csv("new.csv").new_weight, expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:The weighted reference was thinned")
def test_glrt_sees_the_reference_s_expression_in_the_tested_sample(rng):
    reference, sample = events(rng, 0), events(rng, 0)
    sample["k"] = np.exp(sample["x"] / 2)
    with pytest.raises(ny.NeymanError, match=r"has weights in 'k\*sf' too"):
        ny.glrt(reference, sample, reference_weights="k*sf")
    assert ny.glrt(reference, {name: sample[name] for name in ("x", "pt")}, reference_weights="k*sf").pvalue > 0.01


def test_one_text_cannot_mean_two_things_in_a_fit():
    tables = TREE, replace(TREE, from_root=False)
    with silenced(), pytest.raises(ny.NeymanError, match=r"'n/m' means 'div\(n, m\)' in"):
        ny.describe(*(with_definitions(own, {"r": as_typed("n/m", own)}) for own in tables), columns=["x", "r"])


def test_a_model_derives_a_list_again(cli, rng):
    for k in (0, 1):
        counts = rng.poisson(3, 400)
        jets = ak.unflatten(rng.exponential(30 + 20 * k, counts.sum()), counts)
        with uproot.recreate(f"{k}.root") as file:
            file.mktree("t", {"pt": jets, "phi": rng.uniform(0, 4, 400)})
    options = ("--define", "good=pt[pt > 20]", "--cut", "good.size() > 0 && phi < pi", "--columns", "good[0]")
    cli("fit", "0.root", "1.root", *options, "--learner", "fisher", "-o", "m.onnx")
    cli("score", "m.onnx", "1.root", "-o", "scores.csv")
    first = ak.fill_none(ak.firsts(jets[jets > 20]), NAN).to_numpy()
    expected = np.where((first > 0) & (ny.read("1.root")["phi"] < np.pi), ny.load("m.onnx").log_ratio(first), NAN)
    np.testing.assert_allclose(ny.read("scores.csv")["log_ratio"], expected, atol=1e-5)


def passed(header, rows, cut):
    Path("a.csv").write_text("\n".join([f"{header},row", *(f"{own},{k}" for k, own in enumerate(rows))]))
    return [rows[k] for k in ny.read("a.csv", cut=cut, header=True)["row"]]


MORNING, NOON, EVENING = "2020-01-01T09:00:00", "2020-01-01 12:00", "2020-01-01T20:00:00+02:00"


@pytest.mark.parametrize(
    "header, cut, chosen, others",
    [
        ("k", "k == 1", ["1", "1.0", "01", "Yes", "T"], ["2", "more", "ERR", "", "-", "No", "Maybe"]),
        ("k", "k != 1", ["2", "more", "No"], ["1", "", "-", "yes"]),
        ("k", "k == 2**60 + 1", [str(2**60 + 1)], [str(2**60), "ERR"]),
        ("a,b", "a == b", ["1,1.0", "u,u", f"{NOON},2020-01-01T12:00:00"], ["1,u", ",", "1,", "u,"]),
        ("a,b", "a != b", ["1,2", "u,v", "1,u", "u,", "+,-"], ["1,01", ",", "1,"]),
        ("d", 'd > "2020-01-01T12:00:00"', [EVENING, "2020-01-02"], [MORNING, NOON, "2020-01-01", ""]),
        ("d", 'd == "2020-01-01"', ["2020-01-01", "2020-01-01T00:00:00"], [NOON, "ERR", ""]),
        ("d", '"2020-01-01T17:00Z" < d <= "2020-01-01 18:00"', [EVENING], [MORNING]),
        ("t", 't >= "12:00"', ["12:00:00", "15:30"], ["09:00:00", ""]),
        ("x", 'x == "2.50"', ["2.50"], ["2.5", "3.25", "2", "ERR", ""]),
        ("x", '"2" == x', ["2"], ["2.0", "3.5", "ERR"]),
        ("x", 'x == ""', ["", "NA"], ["2.5", "-"]),
        ("c", 'c != "None"', ["Mild", "1"], ["None", ""]),
        ("c", 'c == "NA"', ["NA", ""], ["EU", "1", NOON]),
    ],
)
def test_a_row_compares_alike_alone_and_among_any_others(header, cut, chosen, others, cli):
    assert passed(header, chosen + others, cut) == chosen
    for row in chosen + others:
        assert passed(header, [row], cut) == [row] * (row in chosen)


@pytest.mark.parametrize(
    "rows, cut, cause",
    [
        (["01/02/2020"], 'd > "12/31/2019"', "ISO 8601"),
        (["01/02/2020"], 'd > "2019-12-31"', "ISO 8601"),
        (["2020-01-02"], 'd == "01/02/2020"', "ISO 8601"),
        (["9:30"], 'd < "12:00"', "ISO 8601"),
        (["10", "9", "ERR"], "d >= d", "orders the text 'ERR'"),
        (["1.500", "ERR"], "d == 1500", "Clean the column"),
    ],
)
def test_a_comparison_that_could_mislead_is_refused(rows, cut, cause, cli):
    with pytest.raises(ny.NeymanError, match=cause):
        passed("d", rows, cut)


def test_a_fraction_keeps_its_spelling_for_weights_and_for_a_models_cut(cli, rng):
    for name, shift in (("a.csv", 0), ("b.csv", 1)):
        pd.DataFrame({"x": rng.normal(shift, 1, 300), "v": ["1.10", "1.1", "1.25"] * 100}).to_csv(name, index=False)
    assert ny.describe("a.csv", "b.csv", '1 + (v == "1.10")').samples[0].weights[:3].tolist() == [2, 1, 1]
    cli("fit", "a.csv", "b.csv", "--cut", 'v == "1.10"', "--columns", "x", "--learner", "fisher", "-o", "m.onnx")
    cli("score", "m.onnx", "a.csv", "-o", "o.csv")
    assert np.isfinite(ny.read("o.csv")["log_ratio"]).tolist() == [True, False, False] * 100


def test_times_of_different_units_compare():
    days = np.array(["2020-01-01", "2020-01-03", "NaT"], "M8[D]")
    table = table_of(day=days, moment=np.array(["2020-01-02"] * 3, "M8[ns]"))
    assert passing(table, "day > moment").tolist() == [False, True, False]
    assert passing(table, 'moment == "2020-01-02"').all()


@pytest.mark.parametrize(
    "text", ["~(veto == 1)", "~veto", "Sum(~(Jet_pt > 30))", "~veto & ~(n > 0)", "(x > 0) | ~veto", "(~n > 0) & veto"]
)
def test_a_tilde_that_would_not_negate_is_refused(text):
    with pytest.raises(ny.NeymanError, match="write !x"):
        as_typed(text, TREE)


def test_a_masked_tilde_negates():
    for text in ("(x > 0) & ~veto", "~veto & ~(n > 0) & (x > 0)", "(~veto | (n > 0)) & 1"):
        assert (passing(TREE, as_typed(text, TREE)) == passing(TREE, text.replace("~", "!"))).all()
