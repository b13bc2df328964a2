import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import uproot

import neyman as ny
from neyman.data.writers import write_table

CLEAN = "pt,eta,kind\n1.5,-2,e\n2.25,,mu\n1e3,0.5,e\n"


def assert_clean(table):
    np.testing.assert_array_equal(table.numbers([table.resolve("pt"), "eta"]), [[1.5, -2], [2.25, np.nan], [1e3, 0.5]])
    assert table["kind"].tolist() == ["e", "mu", "e"]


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
    write_table(tmp_path / f"b{suffix}", ny.read(tmp_path / "a.csv.gz").columns)
    assert_clean(ny.read(tmp_path / f"b{suffix}"))


def test_frames_with_nulls():
    columns = {"pt": [1.5, 2.25, 1e3], "eta": [-2.0, None, 0.5], "kind": ["e", "mu", "e"]}
    from neyman.data.sources import as_table

    for frame in (pl.DataFrame(columns), pl.LazyFrame(columns), pd.DataFrame(columns).convert_dtypes()):
        assert_clean(as_table(frame))


def test_text_is_never_a_spreadsheet_formula(tmp_path):
    write_table(tmp_path / "a.csv", {"=name": np.array(["=1+1", "plain"], object), "x": np.array([-1.0, 2])})
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'=name,x", "'=1+1,-1.0", "plain,2.0"]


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


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.npy", "a.npz", "a.csv"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(bytes(range(128, 256)) * 9)
    with pytest.raises(ny.NeymanError, match=name):
        ny.read(tmp_path / name)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(ny.NeymanError, match="pickled"):
        ny.read(tmp_path / "a.npy")
