import gzip

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import uproot

import neyman as ny
from neyman.io.writers import write_table

CLEAN = "pt,eta,kind\n1.5,-2,e\n2.25,,mu\n1e3,0.5,e\n"


def assert_clean(table):
    np.testing.assert_array_equal(table.numbers([table.resolve("pt"), "eta"]), [[1.5, -2], [2.25, np.nan], [1e3, 0.5]])
    assert table["kind"].tolist() == ["e", "mu", "e"]


@pytest.mark.filterwarnings("ignore:.*bare separators")
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace("pt", "PT"),
        CLEAN + ",,\n",
        CLEAN.replace("\n", "\r\n", 2).replace("mu\n", "mu\r"),
        CLEAN.replace("e\n", "e\n   \n"),
        CLEAN.replace(",,", ",nan,").replace(",", "    ").replace("\n", "\n  "),
        CLEAN.replace(",,", ",n/a,").replace(",", "  ").replace(".", ","),
        CLEAN.replace(",", "|"),
        '"pt" "eta" "kind"\n"1" 1.5 -2 "e"\n"2" 2.25 NA "mu"\n"3" 1000 0.5 "e"\n',
        "# made by the DAQ\n" + CLEAN,
        "\ufeff" + CLEAN,
        "Events of run 7\n\n" + CLEAN,
        "Events of run 7,,\n,,\n" + CLEAN,
    ],
)
def test_text_as_people_save_it(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert_clean(ny.read(tmp_path / "a.csv"))


def test_an_ambiguous_comma_is_never_guessed(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x;y\n1,500;1\n2,250;2\n3,125;3\n")
    assert ny.read(path, decimal=",")["x"].tolist() == [1.5, 2.25, 3.125]
    with pytest.raises(ny.NeymanError, match="--decimal"):
        ny.fit(path, path)


def test_a_stray_word_among_numbers_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1.5\n2.5\noops\n3.5\n")
    with pytest.raises(ny.NeymanError, match=r"'x'.*row 2.*'oops'"):
        ny.fit(tmp_path / "a.csv", {"x": [1.5, 2.5, 3.5]})


@pytest.mark.parametrize("text", ["a,b\n1,2\n3\n4,5\n", "a,b\n1,2\n3,4,5\n", "1,2\n3,4\n5,6,7\n8,9,0\n1,2,3\n"])
def test_a_ragged_file_loses_no_row_silently(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ny.NeymanError, match="fields"):
        ny.read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "name, text", [("a.csv", "1,2\n3,4\n"), ("a.dat", "  1   2\n  3  4\n"), ("a[1].tsv", "1\t2\n3\t4")]
)
def test_without_a_header_the_first_row_is_data(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert ny.read(tmp_path / name).numbers(["x0", "x1"]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".npy", ".root"])
def test_what_is_written_reads_back(suffix, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    write_table(tmp_path / f"b{suffix}", [ny.read(tmp_path / "a.csv.gz").columns])
    assert_clean(ny.read(tmp_path / f"b{suffix}"))


def test_frames_with_nulls():
    columns = {"pt": [1.5, 2.25, 1e3], "eta": [-2.0, None, 0.5], "kind": ["e", "mu", "e"]}
    from neyman.io.sources import as_table

    for frame in (pl.DataFrame(columns), pl.LazyFrame(columns), pd.DataFrame(columns).convert_dtypes()):
        assert_clean(as_table(frame))


def test_text_is_never_a_spreadsheet_formula(tmp_path):
    write_table(tmp_path / "a.csv", [{"=name": np.array(["=1+1", "plain"], object), "x": np.array([-1.5, 2])}])
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'=name,x", '"\'=1+1",-1.5', '"plain",2']


def test_a_glob_joins_files_by_column_name(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("B,a\n4,3\n")
    assert ny.read(tmp_path / "*.csv").numbers(["a", "b"]).tolist() == [[1, 2], [3, 4]]
    (tmp_path / "3.csv").write_text("a,c\n1,2\n")
    with pytest.raises(ny.NeymanError, match="differ in the columns 'b', 'c'"):
        ny.read(tmp_path / "*.csv")


def test_a_file_with_several_trees_lists_them(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("first", {"x": np.arange(3.0)})
        file.mkrntuple("second", {"x": np.arange(5.0)})
    assert len(ny.read(f"{tmp_path}/a.root:second")) == 5
    with pytest.raises(ny.NeymanError, match="'first', 'second'"):
        ny.read(tmp_path / "a.root")


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.npy", "a.npz", "a.csv", "a.h5", "a.csv.gz"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(bytes(range(128, 256)) * 9)
    with pytest.raises(ny.NeymanError, match=name):
        ny.read(tmp_path / name)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(ny.NeymanError, match="pickled"):
        ny.read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "text, options, values",
    [
        ("x;y\n1,500;1\n22,250;2\n", {"decimal": "."}, [1500, 22250]),
        ("x;y\n1.234,5;1\n2,25;2\n", {}, [1234.5, 2.25]),
        ('x,y\n"1,5",1\n"2,25",2\n', {}, [1.5, 2.25]),
        ("x\n1,5\n2,25\n", {"decimal": ",", "delimiter": ";"}, [1.5, 2.25]),
        ("x;y\n0,500;1\n1,250;2\n", {}, [0.5, 1.25]),
        ("x,y\n−1.5,1\n#DIV/0!,2\n-,3\nNAN,4\n", {}, [-1.5, np.nan, np.nan, np.nan]),
        ("x,y\nNA,NA\n1.5,2\n", {}, [np.nan, 1.5]),
        ("x\n1.5\n\n2.5\n", {}, [1.5, np.nan, 2.5]),
        ("x,y\nTRUE,1\nfalse,2\n", {}, [1, 0]),
        ('x,y\n1.5,"two\nlines"\n2.5,"a ""b"", c"\n', {}, [1.5, 2.5]),
        ("a\nb,c,d\nx,y\n1.5,1\n", {"skip": 2}, [1.5]),
    ],
)
def test_spellings_of_numbers(text, options, values, tmp_path):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    np.testing.assert_array_equal(ny.read(tmp_path / "a.csv", **options).numbers(["x"])[:, 0], values)


@pytest.mark.parametrize(
    "text, cause",
    [
        (b"0,1,2\n0.5,0.25,1.5\n1.5,2.5,3.5\n", "--header"),
        (b"x;y\n1.500;2,5\n2.250;1,25\n", "--decimal"),
        ("x,µ\n1,2\n".encode("cp1252"), "--encoding"),
        ("x,y\n1,2\n".encode("utf-16"), "--encoding"),
        (b"x,y\n" + b"1,a\n" * 3000 + b'2,"b\n3,c\n', "quote"),
        (b"x,y\n" + b"1,2\n" * 3000 + b"Total\n", "Line 3,002"),
        (b"x,y\n" + b"1,2\n" * 50 + b"End of export\n", "Line 52"),
        (b"x,y\n1,2\nu,v,w\n1,2,3\n4,5,6\n7,8,9\n", "fields"),
        (b"1," * 30_000 + b"1\n", "limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_only_be_guessed_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "a.csv").write_bytes(text)
    with pytest.raises(ny.NeymanError, match=cause):
        ny.read(tmp_path / "a.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(encoding, tmp_path):
    (tmp_path / "a.csv").write_bytes("x,µ\n1,2\n".encode(encoding))
    assert ny.read(tmp_path / "a.csv", encoding=encoding)["µ"].tolist() == [2]


@pytest.mark.parametrize(
    "column",
    [
        [f"{k / 7:.2f} kg" for k in range(300)],
        [f"${k * 1111:,}" for k in range(300)],
        ["broken"] * 200 + [f"{k / 7:.2f}" for k in range(100)],
        [str(k % 3) for k in range(2000)] + ["oops"],
    ],
    ids=["units", "money", "mostly a word", "one late word"],
)
def test_numbers_never_become_categories(column):
    with pytest.raises(ny.NeymanError, match="should hold numbers"):
        ny.fit({"x": column}, {"x": column})


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%m/%d/%y %I:%M %p", "%d-%b-%Y", "%B %d, %Y", "%H:%M:%S"]
)
def test_dates_are_never_features(spelling, rng, tmp_path):
    for name, start in (("a.csv", "2026-01-01"), ("b.csv", "2026-07-01")):
        days = pd.date_range(start, periods=200, freq="h").strftime(spelling)
        pd.DataFrame({"recorded": days, "x": rng.normal(size=200)}).to_csv(tmp_path / name, index=False)
    with pytest.warns(ny.NeymanWarning, match="'recorded' looks like a time"):
        assert ny.fit(tmp_path / "a.csv", tmp_path / "b.csv", learner="fisher").columns == ["x"]


def test_a_spreadsheets_serial_dates_are_no_feature(rng):
    h0, h1 = ({"when": first + np.arange(60) // 2, "x": rng.normal(size=60)} for first in (46_000, 46_100))
    assert ny.describe(h0, h1).schema.columns == ["x"]


def test_accents_may_be_stored_apart(rng):
    h0, h1 = ({"kind": rng.choice(["é", "u"], 600, p=p)} for p in ([0.8, 0.2], [0.2, 0.8]))
    composed, apart = ny.fit(h0, h1, learner="fisher").log_ratio({"kind": ["é", "e\u0301"]})
    assert composed == apart < -1


def test_a_category_keeps_its_spelling_in_a_file_that_shows_no_other(rng, tmp_path):
    h0, h1 = ({"code": rng.choice(["01", "f", "m2"], 600, p=p)} for p in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6]))
    model = ny.fit(h0, h1, effort="quick")
    for code, expected in zip(["01", "f"], model.log_ratio({"code": ["01", "f"]})):
        (tmp_path / "a.csv").write_text(f"code,other\n{code},1\n")
        assert model.log_ratio(tmp_path / "a.csv") == pytest.approx([expected], abs=1e-6)


def test_hdf5_columns_groups_and_records(tmp_path):
    columns = {"pt": [1.5, 2.25, 1e3], "eta": [-2, np.nan, 0.5], "kind": np.array([b"e", b"mu", b"e"])}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({f"run/events/{name}": column for name, column in columns.items()} | {"version": 3})
    assert_clean(ny.read(tmp_path / "a.h5"))
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.update({"records": np.rec.fromarrays(columns.values(), names=list(columns)), "matrix": np.eye(2)})
    assert_clean(ny.read(f"{tmp_path}/a.h5:/run/events"))
    assert_clean(ny.read(f"{tmp_path}/a.h5:records"))
    assert ny.read(f"{tmp_path}/a.h5:matrix")["x1"].tolist() == [0, 1]
    with pytest.raises(ny.NeymanError, match="'matrix', 'records', 'run/events'"):
        ny.read(tmp_path / "a.h5")


def test_hdf5_from_pandas(tmp_path):
    frame = pd.DataFrame({"n": [1, 2], "pt": [1.5, 2.5], "on": pd.to_datetime(["2026-01-01", "2026-01-02"]), "e": 0.5})
    frame.to_hdf(tmp_path / "a.h5", key="df")
    table = ny.read(tmp_path / "a.h5")
    assert list(table.columns) == list(frame) and all((table[name] == frame[name]).all() for name in frame)
    frame.assign(word="a").to_hdf(tmp_path / "b.h5", key="df")
    with pytest.raises(ny.NeymanError, match="pickled"):
        ny.read(tmp_path / "b.h5")
