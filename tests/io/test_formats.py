"""Binary formats, frames and URLs give the table that a clean file does."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import awkward as ak
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from pyarrow import feather

import neyman as ny
from neyman.data.column_subset import ColumnSubset
from neyman.data.columns import from_columns
from neyman.io import formats
from neyman.io.places import split_part
from neyman.io.sources import as_table

FRAME = pd.DataFrame({"pt": [1.5, np.nan, 1e3], "n": [1, 2, 3], "ok": [True, False, True], "kind": ["e", "mu", "e"]})
JETS = ak.Array([[40.0, 20.0], [], [35.0]])


def assert_frame(table, frame=FRAME):
    assert list(table.columns) == list(frame)
    for name in frame:
        np.testing.assert_array_equal(table[name], frame[name].to_numpy())


def to_root(name, columns):
    with uproot.recreate(name) as file:
        file.mktree("dir/t", {k: ak.Array(list(own)) if k == "kind" else own for k, own in columns.items()})


def to_stream(name):
    with pa.ipc.new_stream(name, (table := pa.table(FRAME)).schema) as writer:
        writer.write_table(table, max_chunksize=2)


WRITERS = {
    "a.xlsx": lambda name: FRAME.to_excel(name, index=False),
    "a.jsonl": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "a.jsonl.gz": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "a.feather": lambda name: feather.write_feather(FRAME, name, chunksize=2),
    "polars.arrow": lambda name: pl.from_pandas(FRAME).write_ipc(name),
    "a.arrows": to_stream,
    "a.parquet.gzip": lambda name: FRAME.to_parquet(name, compression="gzip"),
    "a.root.1": lambda name: to_root(name, {k: FRAME[k].to_numpy() for k in FRAME}),
    "a.csv": lambda name: FRAME.to_csv(name, index=False),
    "a.gz": lambda name: Path(name).write_bytes(gzip.compress(FRAME.to_csv(index=False).encode())),
    "a.bz2": lambda name: Path(name).write_bytes(bz2.compress(FRAME.to_csv(index=False).encode())),
    "a.npz": lambda name: np.savez(name, **{k: np.array(list(FRAME[k])) for k in FRAME}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_is_known_by_its_first_bytes(name, cli):
    WRITERS[name](name)
    assert_frame(ny.read(name))
    assert_frame(ny.read(Path(name).rename("download")))


@pytest.mark.parametrize("name", [own for own in WRITERS if own not in ("a.csv", "a.jsonl", "a.root.1")])
def test_half_of_a_file_is_refused(name, cli):
    WRITERS[name](name)
    Path(name).write_bytes((whole := Path(name).read_bytes())[: len(whole) // 2])
    with pytest.raises(ny.NeymanError, match=name):
        ny.read(name)


class InParts(SimpleHTTPRequestHandler):
    sent = 0

    def do_GET(self):
        path, span = (
            Path(self.translate_path(self.path)),
            re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""),
        )
        if not (span and path.is_file()):
            return super().do_GET()
        part = path.read_bytes()[int(span[1]) : int(span[2]) + 1]
        InParts.sent += len(part)
        self.send_response(206)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)


@pytest.fixture(params=[SimpleHTTPRequestHandler, InParts], ids=["whole", "in parts"])
def server(request, cli, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(request.param, directory=Path.cwd())) as own:
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{own.server_port}", request.param
        own.shutdown()


def test_urls(server, rng):
    url, handler = server
    for name, write in WRITERS.items():
        write(name)
        assert_frame(ny.read(f"{url}/{name}?token=1"))
    to_root("b.root", {"n": np.arange(3), "jet": JETS, "image": rng.normal(size=(3, 50_000))})
    InParts.sent = 0
    assert as_table([f"{url}/b.root:dir/t"])["jet[0]"].tolist()[::2] == [40, 35]
    assert handler is not InParts or 0 < InParts.sent < Path("b.root").stat().st_size / 10
    with pytest.raises(ny.NeymanError, match="a web page"):
        ny.read(f"{url}/")
    with pytest.raises(ny.NeymanError, match=r"no file at http://127.0.0.1:\d+/absent.csv\.$"):
        ny.read(url.replace("//", "//me:secret@") + "/absent.csv?token=secret")


def test_a_glob_in_a_url(cli):
    FRAME[:2].to_parquet("1.parquet"), FRAME[2:].to_parquet("2.parquet")
    assert_frame(ny.read(Path.cwd().as_uri() + "/*.parquet"))


def test_a_folder_of_parts_has_its_partition_columns(cli):
    frame = FRAME.assign(kind=["a/b", "a/b", "c"], run=[7, 8, 9])
    frame.to_parquet("year=2026", partition_cols=["kind", "run"])
    Path("year=2026/_SUCCESS").touch()
    for source in ("year=2026", "year=2026/**/*.parquet", sorted(Path().rglob("*.parquet"))):
        assert_frame(ny.read(source), frame)
    assert list(ny.read("year=2026/kind=c").columns) == ["pt", "n", "ok", "run"]


def test_a_named_index_is_no_feature_but_can_be_named(cli, rng):
    for k in (0, 1):
        index = pd.Index(rng.normal(5 * k, 1, 300), name="stamp")
        pd.DataFrame({"x": rng.normal(k, 1, 300)}, index).to_parquet(f"{k}.parquet")
    with pytest.warns(ny.NeymanWarning, match="'stamp'"):
        assert ny.fit("0.parquet", "1.parquet", learner="fisher").columns == ["x"]
    assert ny.describe("0.parquet", "1.parquet", include="stamp").schema.columns == ["x", "stamp"]


@pytest.mark.parametrize(
    "container", [pa.table, lambda own: pa.table(own).to_pandas(), lambda own: pl.DataFrame(pa.table(own))]
)
def test_nulls_are_missing_in_every_frame(container):
    columns = {"kind": pa.array(["e", None, "mu"]).dictionary_encode(), "ok": [True, None, False], "n": [1, None, 3]}
    table = as_table(container(columns))
    assert table["kind"].tolist() == ["e", "", "mu"]
    np.testing.assert_array_equal(table.numbers(["ok", "n"]).T, [[1, np.nan, 0], [1, np.nan, 3]])


def test_odd_columns_of_pandas():
    frame = pd.DataFrame({"band": pd.cut([1, 5], [0, 2, 6]), "mixed": [1.5, "2.5"], "big": pd.array([2**60 + 1, None])})
    table = as_table(frame.assign(day=pd.to_datetime(["2026-01-01", None], utc=True)))
    assert [table[name].tolist() for name in frame] == [["(0, 2]", "(2, 6]"], [1.5, 2.5], [str(2**60 + 1), ""]]
    assert table["day"].astype("M8[D]").astype(str).tolist() == ["2026-01-01", "NaT"]


def test_hdf5_links_truths_and_blosc(cli):
    frame = FRAME[["pt", "n", "ok"]]
    frame.to_hdf("pandas.h5", key="df", complib="blosc", complevel=5)
    assert_frame(ny.read("pandas.h5"), frame)
    with h5py.File("other.h5", "w") as file:
        file["ok"] = frame["ok"]
    with h5py.File("a.h5", "w", track_order=True) as file:
        file.create_dataset("raw/p", data=frame["pt"], **hdf5plugin.Blosc())
        file["raw/n"] = frame["n"]
        events = file.create_group("events", track_order=True)
        events.update(pt=h5py.SoftLink("/raw/p"), n=file["raw/n"], ok=h5py.ExternalLink("other.h5", "/ok"))
        file["raw/up"] = file
    assert_frame(ny.read("a.h5:events"), frame)


def test_lists_from_any_source_are_as_from_the_file(cli):
    to_root("a.root", events := {"n": np.arange(3), "jet": JETS})
    ak.to_parquet(ak.Array(events), "a.parquet")
    Path("a.jsonl").write_text("\n".join(map(json.dumps, ak.Array(events).tolist())))
    with uproot.open("a.root:dir/t") as tree:
        arrays = tree.arrays(), tree.arrays(library="np"), tree.arrays(how=dict)
        for source in ("a.root", "a.parquet", "a.jsonl", tree, *arrays, pl.read_parquet("a.parquet")):
            table = as_table(source)
            assert "jet" not in table.columns and table["n"].tolist() == [0, 1, 2]
            np.testing.assert_array_equal(table.take(np.array([2, 0]))["jet[1]"], [np.nan, 20])


def test_records_become_columns_and_nothing_else_vanishes_unannounced(cli):
    rows = [
        {"pump": {"flow": 1.5}, "jets": [{"pt": 4.0}], "tags": ["a"]},
        {"pump": {"flow": 2.5}, "jets": [], "tags": []},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for source in ("a.jsonl", pa.Table.from_pylist(rows), ak.Array(rows)):
        with pytest.warns(ny.NeymanWarning, match="Left out.*'tags'"):
            table = as_table(source)
        assert table["pump.flow"].tolist() == [1.5, 2.5] and table["jets.pt[0]"][0] == 4


def test_an_element_and_a_half_float_can_be_kept_in_a_tree(cli, rng):
    ny.fit(*({"x": rng.normal(k, 1, 200)} for k in (0, 1)), learner="fisher").save("m.onnx")
    ak.to_parquet(ak.Array({"x": [1.0, 2, 3], "Jet_pt": JETS, "h": np.float16([0.5, 1, 2])}), "a.parquet")
    cli("score", "m.onnx", "a.parquet", "--keep", "Jet_pt[1],h", "--output", "f.root")
    with uproot.open("f.root:neyman") as tree:
        arrays = tree.arrays(library="np")
    np.testing.assert_array_equal([arrays["Jet_pt_1"], arrays["h"]], [[20, np.nan, np.nan], [0.5, 1, 2]])


def test_the_file_of_a_glob_that_has_no_tree_is_named(cli):
    to_root("1.root", {"n": np.arange(3)})
    uproot.recreate("2.root").close()
    with pytest.raises(ny.NeymanError, match=r"^2\.root holds no tree"):
        ny.read("*.root")


@pytest.mark.parametrize(
    "text, expected",
    [
        (r"C:\data\a.root:dir/tree", (r"C:\data\a.root", "dir/tree")),
        (r"C:\data\a.root:dir\tree", (r"C:\data\a.root", "dir/tree")),
        (r"C:\data.v2\a.root", (r"C:\data.v2\a.root", None)),
        ("root://eos.example:1094//a.root.1:t", ("root://eos.example:1094//a.root.1", "t")),
        ("https://files.example:8443/a.csv", ("https://files.example:8443/a.csv", None)),
    ],
)
def test_a_tree_keeps_its_slashes_on_any_system(text, expected):
    assert split_part(text) == expected


def test_the_remedies_for_sheets_and_json_work(cli):
    with pd.ExcelWriter("a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="run 1", index=False), FRAME[:1].to_excel(book, sheet_name="notes")
    with pytest.raises(ny.NeymanError, match="Which sheet") as refusal:
        ny.read("a.xlsx")
    assert_frame(ny.read(re.search("as in '(.*)'", str(refusal.value))[1]))
    for orient in ("records", "columns"):
        FRAME.to_json("a.json", orient=orient)
        with pytest.raises(ny.NeymanError, match="orient='records', lines=True"):
            ny.read("a.json")


def test_truncated_floats_are_read_and_objects_are_named():
    """The file is from rdataframe/truncated_floats.C."""
    with pytest.warns(ny.NeymanWarning, match="Left out.*'words'"):
        table = ny.read(Path(__file__).parents[1] / "rdataframe" / "truncated_floats.root")
    np.testing.assert_allclose(table.numbers(["d32", "f16", "pair[1]"]), np.outer([0, 1, 2], [1.5, 0.25, 2]), atol=0.01)


def test_a_comparison_means_the_same_in_every_batch(cli):
    for rows in ("01,yes,5\n02,no,\n", "01,yes,1152921504606846977\n2A,maybe,\n"):
        Path("a.csv").write_text("code,ok,event\n" + rows)
        for cut in ('code == "01"', 'ok == "yes"', "event % 2 == 1"):
            assert ny.read("a.csv", cut=cut).text("code").tolist() == ["01"]


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xlsx", "a.parquet.gzip", "a.feather", "a.root.1", "a.csv.xz"])
def test_no_encoding_is_advised_for_what_is_no_text(name, cli, monkeypatch):
    WRITERS.get(name, lambda own: Path(own).write_bytes(lzma.compress(b"a,b\n1,2\n")))(name)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    with pytest.raises(ny.NeymanError, match="unpack it; give any other format as a file"):
        ny.read("-")


def test_the_records_of_an_ntuple_become_columns(cli):
    rows = [{"n": 1, "pump": {"flow": 1.5}, "jet": [{"pt": 4.0, "id": 1}]}, {"n": 2, "pump": {"flow": 2.5}, "jet": []}]
    with uproot.recreate("a.root") as file:
        file.mkrntuple("t", ak.Array(rows))
    table = ny.read("a.root", define={"ht": "Sum(jet.pt[jet.id == 1])"})
    assert {k: own.tolist() for k, own in table.columns.items()} == {"n": [1, 2], "pump.flow": [1.5, 2.5], "ht": [4, 0]}


def test_a_batch_of_empty_lists_has_their_fields(cli):
    Path("a.jsonl").write_text('{"n": 1, "jet": []}\n' * 2)
    table = as_table(
        ny.Files("a.jsonl", define={"k": "Sum(jet.id == 1)"}), subset=ColumnSubset.only(["k", "jet.pt[0]"])
    )
    assert table["k"].tolist() == [0, 0] and np.isnan(table["jet.pt[0]"]).all()


def read_pairs(request):
    """A format of the tests' own: PAIRS, a zero byte, and then two float64 for each row."""
    rows = np.frombuffer(Path(request.path).read_bytes(), "<f8", offset=6).reshape(-1, 2)
    yield from_columns(["a", "b"], list(rows.T), str(request.place))


def test_a_new_format_takes_a_reader_and_one_line(cli, rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "pairs", SimpleNamespace(read_pairs=read_pairs))
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, formats.Format("pairs:read_pairs", b"PAIRS\0", ())])
    h0, h1 = rng.normal(0, 1, (300, 2)), rng.normal(1, 1, (300, 2))
    for name, rows in (("h0.dat", h0), ("h1.dat", h1)):
        Path(name).write_bytes(b"PAIRS\0" + rows.astype("<f8").tobytes())
    np.testing.assert_array_equal(ny.read("h*.dat", cut="a > 0")["b"], np.r_[h0[h0[:, 0] > 0, 1], h1[h1[:, 0] > 0, 1]])
    cli("fit", "h0.dat", "h1.dat", "--learner", "fisher", "-o", "m.onnx")
    scores = cli.json("score", "m.onnx", "h1.dat")["columns"]["log_ratio"]
    np.testing.assert_allclose(scores, ny.load("m.onnx").log_ratio(h1))
