"""Text as people and spreadsheets save it, from a file and from a stream."""

import csv
import io
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import neyman as ny
from neyman.data.schema import Schema
from neyman.io.sources import as_table

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
ROWS = 240


def sample(mixed, shift, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"flow": rng.normal(1000 + 40 * shift, 40, ROWS).round(2), "tilt": rng.normal(size=ROWS).round(3)}
    )
    frame["count"] = rng.poisson(4, ROWS)
    if mixed:
        frame.insert(0, "when", pd.date_range("2026-03-01", periods=ROWS, freq="h"))
        frame["open"] = rng.random(ROWS) < 0.5
        frame["maker"] = rng.choice(["'t Hooft", "Jones'", 'Müller, "M"', "a;b"], ROWS)
    return frame


def lines_of(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options).splitlines(keepends=True)


def text_of(frame, **options):
    return "".join(lines_of(frame, **options))


def with_units(frame):
    header, *rows = lines_of(frame)
    return "".join(
        [header, ",".join({"flow": "l/s", "tilt": "°", "count": "1"}.get(k, "") for k in frame) + "\n", *rows]
    )


def grouped(frame, thousands, decimal, sep):
    flow = [f"{own:,.2f}".translate({ord(","): thousands, ord("."): decimal}) for own in frame["flow"]]
    return text_of(frame.assign(flow=flow), sep=sep, decimal=decimal)


def aligned(frame):
    quoted = {k: '"' + frame[k].astype(str).str.replace('"', '""') + '"' for k in ("when", "maker") if k in frame}
    return frame.assign(**quoted).to_string(index=False)


def as_workbook(frame, title=0):
    frame.to_excel(file := io.BytesIO(), index=False, startrow=title, startcol=0)
    return file.getvalue()


WAYS = {
    "semicolons and decimal commas": lambda f: text_of(f, sep=";", decimal=","),
    "tabs and decimal commas": lambda f: text_of(f, sep="\t", decimal=","),
    "quoted decimal commas": lambda f: text_of(f, decimal=","),
    "bars": lambda f: text_of(f, sep="|"),
    "aligned": aligned,
    "all in quotes": lambda f: text_of(f, quoting=csv.QUOTE_ALL),
    "quotes after spaces": lambda f: text_of(f, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "as Excel's UTF-8": lambda f: "\ufeffsep=;\r\n" + text_of(f, sep=";").replace("\n", "\r\n").replace("True", "TRUE"),
    "empty lines": lambda f: "\n" + text_of(f).replace("\n", "\r\r\n"),
    "a title": lambda f: "Pump 7, hall 2\nRate: 1 Hz\n\n" + text_of(f, sep=";", decimal=","),
    "a padded title and rows": lambda f: f"Pump 7{(pad := ',' * (f.shape[1] - 1))}\n{pad}\n{text_of(f)}{pad}\n",
    "comments": lambda f: "# made by the logger\n# version 2\n" + text_of(f),
    "names above the names": lambda f: "Sensors,Other" + "," * (f.shape[1] - 2) + "\n" + text_of(f),
    "units": with_units,
    "totals": lambda f: text_of(f) + "Total" + ",12345" * (f.shape[1] - 1) + "\n",
    "separators at the ends of rows": lambda f: "".join(own[:-1] + ",\n" for own in lines_of(f)).replace(
        ",\n", "\n", 1
    ),
    "capitals": lambda f: text_of(f.rename(columns=lambda name: f" {name.upper()} ")),
    "thousands in commas": lambda f: grouped(f, ",", ".", ","),
    "thousands in points": lambda f: grouped(f, ".", ",", ";"),
    "thousands in spaces": lambda f: grouped(f, "\u00a0", ",", ";"),
    "other dates": lambda f: text_of(f, date_format="%d.%m.%Y %H:%M"),
    "JSON Lines": lambda f: f.to_json(orient="records", lines=True, date_format="iso"),
    "a workbook": lambda f: as_workbook(f, title=2),
}


def save(name, contents):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())


class Trickle(io.BytesIO):
    """A live feed, which gives a line at a time at first."""

    def read1(self, size):
        return self.readline() if self.tell() < 1500 else self.read(size)


def watched(cli, monkeypatch, contents, *arguments):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(contents.encode())))
    return [json.loads(line)["index"] for line in cli("watch", *arguments).splitlines()]


def results(cli, mixed, way):
    for name, shift in (("a.dat", 0), ("b.dat", 1), ("c.dat", 5)):
        save(name, way(sample(mixed, shift, shift)))
    both, quick = ("a.dat", "b.dat"), ("--learner", "fisher")
    cli("fit", *both, *quick, "-o", "m.onnx")
    cli("watch", "--before", "a.dat", "--order", 0, "--period", 50, "-o", "d.onnx")
    return [
        *cli.json("score", "m.onnx", "c.dat")["columns"]["log_ratio"],
        cli.json("evaluate", "m.onnx", "a.dat", "c.dat")["auc"],
        cli.json("test", *both, *quick, "--alpha", 0.2, "-o", "t.onnx")["threshold"],
        cli.json("glrt", *both, "--permutations", 19)["statistic"],
        *cli.json("reweight", *both, *quick)["columns"]["new_weight"],
        *(json.loads(line)["statistic"] for line in cli("watch", "d.onnx", "c.dat").splitlines()),
    ]


CLEAN = {}


@pytest.mark.parametrize("mixed", [False, True], ids=["numbers", "mixed"])
@pytest.mark.parametrize(
    "way",
    [way if way == "semicolons and decimal commas" else pytest.param(way, marks=pytest.mark.long) for way in WAYS],
)
def test_every_command_gives_the_clean_files_result(way, mixed, cli, monkeypatch):
    if mixed not in CLEAN:
        CLEAN[mixed] = results(cli, mixed, text_of)
    np.testing.assert_allclose(results(cli, mixed, WAYS[way]), CLEAN[mixed], atol=1e-4)
    stream = pd.concat([sample(mixed, 0, 9), sample(mixed, 5, 10)[:20]])
    if isinstance(contents := WAYS[way](stream), str):
        expected = [alarm.index for alarm in ny.load("d.onnx").scan(stream)]
        assert expected and watched(cli, monkeypatch, contents, "d.onnx", "--checkpoint", "s.onnx") == expected
        assert ny.load("s.onnx").rows_seen == len(stream)


@pytest.mark.parametrize(
    "text, columns",
    [
        ("1,5;2,25\n3,5;4,75\n", {"x0": [1.5, 3.5], "x1": [2.25, 4.75]}),
        ("p, bar;T, °C\n1,5;2,25\n", {"p, bar": [1.5], "T, °C": [2.25]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("a,b\n1,5\n2,25\n", {"a": [1, 2], "b": [5, 25]}),
        ("a,a,\n1,2,3\n", {"a": [1], "a_1": [2], "column2": [3]}),
        ('size,n\n5" pipe,1\n6,2\n7" pipe,3\n', {"size": ['5" pipe', "6", '7" pipe'], "n": [1, 2, 3]}),
        ("name,score\nAnn,absent\nBo,1.5\nCy,2\n", {"name": ["Ann", "Bo", "Cy"], "score": ["absent", "1.5", "2"]}),
        ("kids\nmore\n1\n2\nmore\n0\n1\n", {"kids": ["more", "1", "2", "more", "0", "1"]}),
        ("sex,n\ntotal,3\nmale,1\ntotal,2\n", {"sex": ["total", "male", "total"], "n": [3, 1, 2]}),
        ("region,n\nnorth,1\nsouth,2\nTotal,3\n", {"region": ["north", "south"], "n": [1, 2]}),
        ("a,x\nb,y\na,y\nb,x\n", {"x0": ["a", "b", "a", "b"], "x1": ["x", "y", "y", "x"]}),
        ("Rate,100\nt,x\n1,2.5\n2,3.5\n", {"t": [1, 2], "x": [2.5, 3.5]}),
        ("A,M,2\nA,F,14\nN,M,7\nN,F,9\nN,F,4\n", {"x0": [*"AANNN"], "x1": [*"MFMFF"], "x2": [2, 14, 7, 9, 4]}),
        ("Pump 7, hall B\n\nflow,temp\n1.5,2\n2.5,3\n", {"flow": [1.5, 2.5], "temp": [2, 3]}),
        ("Device,Logger A\nSerial,12345\n\nt,T\ns,K\n1.5,2\n2.5,3\n", {"t": [1.5, 2.5], "T": [2, 3]}),
        ("Report\n\nflow\n1.5\n2.5\n", {"flow": [1.5, 2.5]}),
        ("a,b\nERR,ERR\n1.5,2\n2.5,3\n", {"a": ["ERR", "1.5", "2.5"], "b": ["ERR", "2", "3"]}),
        (",a,b\n0,u,v\n1,w,x\n", {"column0": [0, 1], "a": ["u", "w"], "b": ["v", "x"]}),
        ('"a" "b"\n"u v" "w"\n"x" "y"\n', {"a": ["u v", "x"], "b": ["w", "y"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a\tb\n1.500\t1.234\n950.000\t12\n", {"a": [1.5, 950], "b": [1.234, 12]}),
        ("a\tb\n1.500\t0.5\n950\t12\n", {"a": [1.5, 950], "b": [0.5, 12]}),
        ("a;b\n1.500;0.125\n2.250;3.125\n", {"a": [1.5, 2.25], "b": [0.125, 3.125]}),
        ("x,sex\n1,m\n2,f\n3,f\n", {"x": [1, 2, 3], "sex": [*"mff"]}),
        ("ok,x\nT,1\nF,2\nF,3\n", {"ok": [True, False, False], "x": [1, 2, 3]}),
        ("k,x\nT,1\nF,1\nX,1\ntrue,1\n", {"k": [*"TFX", "true"], "x": [1] * 4}),
        ("name,x\n,kg\nBob,1\nAl,2\nCy,3\n", {"name": ["Bob", "Al", "Cy"], "x": [1, 2, 3]}),
        ("n,x\n1,kg\nSmp,Avg\n4,2\n5,3\n6,4\n", {"n": [4, 5, 6], "x": [2, 3, 4]}),
        ("# a,b\n1.5,2\n2.5,3\n", {"a": [1.5, 2.5], "b": [2, 3]}),
        ("# signal events\n1.5 2\n2.5 3\n", {"x0": [1.5, 2.5], "x1": [2, 3]}),
    ],
)
def test_what_the_rows_settle_needs_no_option(text, columns, cli):
    save("a.csv", text)
    assert {name: own.tolist() for name, own in ny.read("a.csv").columns.items()} == columns


@pytest.mark.parametrize("block", [4, 2**22])
@pytest.mark.parametrize(
    "ending, kept",
    [
        ("Total,,6\nAverage,,2\n", 0),
        (",Total,6\n", 0),
        ("Summe,,6\n", 0),
        ("Mean,,2\nGesamt:,,6\n", 0),
        ("sum,u,6\nmean,u,2\n", 2),
        ("total,u,6\ntotal,v,6\n", 2),
        ("Total,u,6\nShell,u,2\n", 2),
    ],
)
def test_only_the_last_rows_are_totals_among_words(ending, kept, block, cli, monkeypatch):
    monkeypatch.setattr("neyman.io.text.reading._BLOCK", block)
    save("a.csv", text := "name,kind,v\n" + "A,u,1\nB,v,2\n" * 20 + ending)
    assert ny.read("a.csv")["name"].tolist() == [own.partition(",")[0] for own in text.split()[1 : 41 + kept]]


@pytest.mark.parametrize(
    "text, names",
    [
        ("a\tb\nGene1\t0.5\t2\nGene2\t1.5\t3\nGene3\t2.5\t4\n", ["column0", "a", "b"]),
        ("a b\nGene1 0.5 2\nGene2 1.5 3\nGene3 2.5 4\n", ["column0", "a", "b"]),
        ("Report, 2027\nland,2019,2020\nu,0.5,2\nv,1.5,3\nw,2.5,4\n", ["land", "2019", "2020"]),
    ],
)
def test_the_header_option_finds_names_that_lack_the_first(text, names, cli):
    save("a.txt", text)
    table = ny.read("a.txt", header=True)
    assert list(table.columns) == names and table[1].tolist() == [0.5, 1.5, 2.5]


def test_a_model_still_finds_a_column_that_it_knows_with_a_comment_mark(cli):
    save("a.csv", "# a,b\n1.5,2\n2.5,3\n")
    schema = Schema(["# a"], [], None)
    assert schema.raw(as_table("a.csv", subset=schema.subset))["# a"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("codes", [["NA", "None", "?", "EU", ""], ["NA", "01"]], ids=str)
def test_kept_text_keeps_its_spellings_of_missing(codes, shift_model, cli):
    frame = pd.DataFrame({"x0": 0.5, "code": codes})
    frame.to_parquet("a.parquet"), frame.to_csv("a.csv", index=False)
    for source in ("a.parquet", "a.csv"):
        ny.score_files(shift_model, source, "o.parquet", keep="code")
        assert pd.read_parquet("o.parquet")["code"].tolist() == codes and ny.read(source).text("code")[0] == ""


class LineByLine(io.BytesIO):
    def read1(self, size):
        return self.readline()


@pytest.mark.parametrize("columns", [["x", "machine", "ok"], ["machine", "ok"]])
@pytest.mark.parametrize("way", ["semicolons and decimal commas", "a title", "JSON Lines"])
def test_watched_categories_arrive_at_once_and_as_from_a_file(way, columns, cli, monkeypatch):
    frame = pd.DataFrame({"x": [1.5, 2.5, 0.5], "machine": ["01", "1E5", "2A"], "ok": ["yes", None, "t"]})
    save("a.txt", text := WAYS[way](frame))
    schema = Schema(columns, ["machine", "ok"], None)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(LineByLine(text.encode())))
    pieces = [table for table, _ in ny.Files("-").live(schema).pieces()]
    assert list(map(len, pieces)) == [1, 1, 1]
    for name in columns:
        expected = as_table("a.txt", subset=schema.subset)[name].tolist()
        assert [own[name][0] for own in pieces] == expected == frame[name].fillna("").tolist()


def test_apostrophes_are_no_quotes_unless_an_option_says_so(cli):
    names = ["'t Hooft" if k == 100 else "Jones'" if k == 300 else "Wu" for k in range(500)]
    pd.DataFrame({"name": names, "x": range(500)}).to_csv("a.csv", index=False)
    assert ny.read("a.csv")["name"].tolist() == names
    save("b.csv", "name,x\n'Wu, C.',1\n")
    assert ny.read("b.csv", quote="'")["name"].tolist() == ["Wu, C."]


def test_a_watch_sees_a_fault_in_true_and_false_as_a_scan_does(cli, monkeypatch, rng):
    def log(rows, chance):
        return pd.DataFrame({"x": rng.normal(size=rows), "tripped": rng.random(rows) < chance})

    ny.fit_detector(log(2000, 0.05), order=0, false_alarm_period=2000).save("d.onnx")
    save("s.csv", text := text_of(pd.concat([log(100, 0.05), log(50, 1)])))
    expected = [alarm.index for alarm in ny.load("d.onnx").scan("s.csv")]
    assert 100 <= expected[-1] < 115 and watched(cli, monkeypatch, text, "d.onnx") == expected
    assert watched(cli, monkeypatch, text + "0.5,ERR\n", "d.onnx") == expected


def test_a_late_decimal_comma_cannot_change_what_a_point_means(cli, monkeypatch):
    monkeypatch.setattr("neyman.io.text.reading._BLOCK", 500)
    save("a.csv", "x;b\n" + "750;1\n" * 2000 + "1.250;1\n" * 500 + "2,5;2\n")
    with pytest.raises(ny.NeymanError, match="--decimal"):
        ny.read("a.csv")
    assert set(ny.read("a.csv", decimal=",")["x"]) == {750, 1250, 2.5}


def test_a_stream_of_json_may_be_joined_in_the_middle_of_a_line(cli, monkeypatch, rng):
    ny.fit_detector({"v": rng.normal(size=500)}, order=0).save("d.onnx")
    assert watched(cli, monkeypatch, ": 0.5}\n" + '{"v": 0.4}\n' * 3 + '{"v": 40}\n' * 20, "d.onnx")[0] >= 4


def test_a_models_derived_column_can_be_kept(cli, rng):
    save(
        "a.csv", text_of(pd.DataFrame({"x": np.arange(1, 401) % 37 + rng.random(400), "y": rng.integers(2, size=400)}))
    )
    cli("fit", "a.csv", "--label", "y", "--define", "twice=2*x", "--learner", "fisher", "-o", "m.onnx")
    kept = cli.json("score", "m.onnx", "a.csv", "--keep", "twice,x")["columns"]
    np.testing.assert_allclose(kept["twice"], np.multiply(2, kept["x"]))
    with pytest.raises(ny.NeymanError, match="no column 'x'"):
        ny.load("m.onnx").log_ratio({"y": [1]})


@pytest.mark.parametrize("fault", ["1.5\n", "1.5,oops\n", '1.5,"2\n', "1,2,3\n"])
def test_a_bad_line_of_a_stream_is_reported_and_keeps_its_place(fault, cli, monkeypatch, capsys, rng):
    ny.fit_detector({"a": rng.normal(size=500), "b": rng.normal(size=500)}, order=0).save("d.onnx")
    text = "a,b\n" + "0.1,-0.2\n0.9,1.1\n-1.2,0.3\n" * 3 + fault + "50,0.5\n" * 40
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(text.encode())))
    ny.cli.main(["watch", "d.onnx", "--checkpoint", "s.onnx"])
    out, err = capsys.readouterr()
    assert "Line 11 " in err and json.loads(out.splitlines()[0])["onset"] >= 9 and ny.load("s.onnx").rows_seen == 50


@pytest.mark.parametrize("codes", [["01", "02", "2A"], ["f", "t", "m"], ["-", "1", "x"]])
def test_a_rows_score_never_depends_on_its_batch(codes, cli, rng):
    """Nor its category on its sample: the first has no value that is a word."""
    for name, chances in (("a.csv", [0.7, 0.3, 0]), ("b.csv", [0.2, 0.6, 0.2])):
        pd.DataFrame({"code": rng.choice(codes, 3000, p=chances), "x": rng.normal(size=3000)}).to_csv(name, index=False)
    model = ny.fit(ny.read("a.csv"), "b.csv", columns=["code"], effort="quick")
    whole = model.log_ratio({"code": codes})
    np.testing.assert_allclose(whole[:2], np.log([0.2 / 0.7, 0.6 / 0.3]), atol=0.2)
    for rows in ([0], [1], [0, 1]):
        frame = pd.DataFrame({"code": np.array(codes)[rows], "x": 0.5})
        frame.to_csv("c.csv", index=False), frame.to_parquet("c.parquet")
        for source in (frame, "c.csv", "c.parquet", ny.read("c.csv")):
            np.testing.assert_allclose(model.log_ratio(source), whole[rows], atol=1e-6)


@pytest.mark.parametrize("output", ["o.csv", "o.parquet", "o.root", "o.npy"])
@pytest.mark.parametrize(
    "numbers",
    [[2**63 + 1, 2**63 + 2, 2**63 + 3], [5, 2**64 - 1], [2**60 + 1, ""], [-1, 2**63 + 1], [2**70 + 1, 2], ["007", 12]],
    ids=str,
)
def test_kept_integers_stay_exact(numbers, output, shift_model, cli, monkeypatch):
    monkeypatch.setattr("neyman.io.text.reading._BLOCK", 300)
    save("a.csv", "event,x0\n" + "".join(f"{own},0.5\n" * 200 for own in numbers))
    ny.score_files(shift_model, ny.Files("a.csv"), output, keep="event")
    assert ny.read(output).text("event")[::200].tolist() == list(map(str, numbers))


@pytest.mark.parametrize(
    "codes",
    [["1E5", "2e3", "12"], ["+44", "49", ""], ["007", ""], ["F", "F"], [f"+44{k}" for k in range(5000)]],
    ids=lambda own: own[0],
)
def test_kept_codes_come_out_as_written(codes, shift_model, cli):
    shift_model.save("m.onnx")
    save("a.csv", "code,x0,n\n" + "".join(f"{own},0.5,2.0\n" for own in codes))
    arguments = "score", "m.onnx", "a.csv", "--keep", "code,n"
    cli(*arguments, "-o", "o.csv"), cli(*arguments, "-o", "o.parquet")
    for text in (cli(*arguments), Path("o.csv").read_text()):
        assert [row["code"] for row in csv.DictReader(io.StringIO(text))] == codes
    kept = pd.read_parquet("o.parquet")
    assert kept["code"].tolist() == codes and (kept["n"] == 2).all()


def test_durations_are_seconds_in_a_file_and_on_standard_output(shift_model, cli):
    shift_model.save("m.onnx")
    pd.DataFrame({"x0": [0.5, 1], "wait": pd.to_timedelta([90.5, None], "s")}).to_parquet("a.parquet")
    cli("score", "m.onnx", "a.parquet", "--keep", "wait", "-o", "o.csv")
    for source in ("o.csv", io.StringIO(cli("score", "m.onnx", "a.parquet", "--keep", "wait"))):
        np.testing.assert_array_equal(pd.read_csv(source)["wait"], [90.5, np.nan])


@pytest.mark.parametrize(
    "contents, remedy",
    [
        ('x,y\n"1,500",2\n"2,250",3\n', {"--decimal .": [1500, 2250], "--decimal ,": [1.5, 2.25]}),
        ("x;y\n1.500;2,5\n2.250;1,25\n", {"--decimal ,": [1500, 2250]}),
        ("n;Ort\n1.500;A\n12.300;B\n950;C\n", {"--decimal ,": [1500, 12300, 950], "--decimal .": [1.5, 12.3, 950]}),
        ("n\tOrt\n1.500\tA\n2.345\tB\n950\tC\n", {"--decimal ,": [1500, 2345, 950], "--decimal .": [1.5, 2.345, 950]}),
        ("pop;age\n4.040;50\n", {"--decimal ,": [4040]}),
        ("Pump 7, hall B\nflow,temp\nl/s,K\n1.5,2\n2.5,3\n", {"--skip 1": [1.5, 2.5]}),
        ("Pump 7, hall B\nWeek one, day two\nflow,temp\n1.5,2\n2.5,3\n3.5,4\n", {"--skip 2": [1.5, 2.5, 3.5]}),
        ("age,income\nunknown,refused\n30,2000\n40,3000\n", {"--header": None}),
        ("1940,1945\n22.2,44.5\n10.5,15.5\n3.53,5.76\n", {"--header": [22.2, 10.5, 3.53]}),
        ("1940;1945;1950\n22,2;44,5;59,6\n10,5;15,5;29,0\n", {"--header": [22.2, 10.5]}),
        ("0;1\n0,5;0,25\n1,5;2,5\n", {"--header": [0.5, 1.5]}),
        ("a\tb\nGene1\t0.5\t2\nGene2\t1.5\t3\nGene3\t2.5\t4\n", {"--header": None}),
        ("0,1\n0.5,0.25\n1.5,2.5\n", {"--header": [0.5, 1.5], "--no-header": [0, 0.5, 1.5]}),
        ("id,400.5,401.0\n" + "s,0.1,0.2\nt,0.3,0.1\n" * 4, {"--header": None}),
        ("land,2019,2020\nu,3000,15\nv,7,6000\n", {"--header": None}),
        ("Month\n1960 Jan\n1960 Feb\n1961 Jan\n", {"--delimiter ,": None}),
        ("Pump 7\n1.5,2\n2.5,3\n3.5,4\n", {"--skip 1": [1.5, 2.5, 3.5]}),
        ("10,20,30\nx,y\n1.5,2\n2.5,3\n3.5,4\n", {"--skip 1": [1.5, 2.5, 3.5]}),
        ("x,µ\n1.5,2\n".encode("cp1252"), {"--encoding cp1252": [1.5]}),
        ("x\ty\n1.5\t2\n".encode("utf-16"), {"--encoding utf-16": [1.5]}),
        ('x,y\n1.5,a\n2.5,"b\n3.5,c\n', {"--quote none": [1.5, 2.5, 3.5]}),
    ],
)  # fmt: skip
def test_each_remedy_works_when_it_is_followed(contents, remedy, cli):
    save("a.csv", contents)
    message = cli.error("glrt", "a.csv", "a.csv", "--columns", 0)
    for advice, values in remedy.items():
        option, *value = shlex.split(advice)
        assert option in message and all(own in message for own in value)
        name = option.removeprefix("--").removeprefix("no-")
        setting = (int(value[0]) if value[0].isdecimal() else value[0]) if value else "no-" not in option
        table = ny.read("a.csv", **{name: setting})
        assert table.numeric(table.resolve(0)).tolist() == values if values else table.named and len(table) > 1


TEXTS = st.text(st.sampled_from("ab'\",;\t|\n é#1"), max_size=6).map(lambda own: f"w{own}z")
KINDS = st.sampled_from([TEXTS, st.integers(-(2**63), 2**63 - 1), st.integers(0, 9), st.floats(-1e6, 1e6, width=32)])


@pytest.mark.long
@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    kinds=st.lists(KINDS, min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Run 7\n", "# a note\n\n"]),
    block=st.sampled_from([7, 64, 2**22]),
    data=st.data(),
)
def test_any_table_reads_back_or_is_refused(
    kinds, separator, decimal, quoting, ending, title, block, data, cli, monkeypatch
):
    monkeypatch.setattr("neyman.io.text.reading._BLOCK", block)
    rows = data.draw(st.lists(st.tuples(*kinds), min_size=1, max_size=40))
    assume(len(kinds) > 1 or title != "Run 7\n")  # nothing tells that title from a lone column's name
    names = [f"c{k}" for k in range(len(kinds))]
    spelled = [[str(own).replace(".", decimal) if isinstance(own, float) else own for own in row] for row in rows]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n").writerows(
        [names, *spelled]
    )
    save("a.csv", (title + text.getvalue()).replace("\n", ending))
    try:
        table = ny.read("a.csv")
        assert list(table.columns) == names
        columns = [table.text(k) if isinstance(own, str) else table.numeric(k) for k, own in zip(names, rows[0])]
    except ny.NeymanError as error:
        in_doubt = decimal == "," and "--decimal" in str(error)  # as 1,125 is, which may be over a thousand
        assert in_doubt or (set(kinds) == {TEXTS} and (title == "Run 7\n" or len(kinds) == 1))
        return
    assert list(zip(*(own.tolist() for own in columns))) == rows
