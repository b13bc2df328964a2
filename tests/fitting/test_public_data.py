import pytest

import neyman as ny


@pytest.mark.long
def test_magic_sorted_by_class_and_without_a_header(data, cli):
    rows = (data / "magic/magic04.data", "--holdout", 3)
    fitted = cli.json("fit", *rows, "--label", -1, "--signal", "g", "-o", "m.onnx")
    report = cli.json("evaluate", "m.onnx", *rows)
    assert sum(side["rows"] for side in fitted["summary"]["samples"]) + sum(report["rows"]) == 19_020
    assert report["auc"] >= 0.935
    assert cli.json("score", "m.onnx", *rows, "-o", "s.csv")["rows"] == 6340
    assert cli.json("test", "m.onnx", *rows, "--alpha", 0.05)["power"] > 0.55


@pytest.mark.long
def test_higgs_to_four_leptons_from_root_files(data, cli):
    rows = (data / "cms_h4l/ZZ*.root", data / "cms_h4l/SMHiggs*.root", "--holdout", 3)
    assert not {"Weight", "run"} & set(cli.json("fit", *rows, "--weight", "Weight", "-o", "m.onnx")["columns"])
    assert cli.json("evaluate", "m.onnx", *rows)["auc"] > 0.99
    assert cli.json("test", "m.onnx", *rows, "-o", "t.onnx")["power"] > 0.75
    assert cli.json("test", "t.onnx", data / "cms_h4l/Run*.root")["tested"] == 142


@pytest.mark.parametrize(
    "name, rows",
    [
        ("uproot-Zmumu.root", 2304),
        ("uproot-HZZ-zstd.root", 2421),
        ("nanoAOD_2015_CMS_Open_Data_ttbar.root", 200),
        ("uproot-nesteddirs.root:one/two/tree", 100),
        ("uproot-from-geant4.root:HitStrips", 4808),
        ("ntpl001_staff_rntuple_v1-0-0-0.root", 3354),
        ("Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root", 1000),
    ],
)
def test_root_files_keep_their_event_count(name, rows, data):
    assert len(ny.read(data / "root_samples" / name)) == rows
