import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import neyman as ny

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def saved(shift_model, tmp_path):
    shift_model.save(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_a_model_comes_back_whole(shift_model, saved, rng):
    x = rng.normal(size=100)
    for loaded in (ny.load(saved), pickle.loads(pickle.dumps(shift_model))):
        np.testing.assert_array_equal(loaded.log_ratio(x), shift_model.log_ratio(x))
        assert loaded.record() == shift_model.record()


@pytest.mark.parametrize("learner", [None, ny.Network((8,), loss="hinge")], ids=["default", "calibrated"])
def test_onnx_runtime_alone_gives_the_same_log_ratio(learner, rng, tmp_path):
    def sample(shift):
        gappy = np.where(rng.random(800) < 0.2, -999, rng.normal(shift, 1, 800))
        return {"kind": rng.choice(["e", "μ"], 800), "pt": 4e4 * rng.lognormal(shift, 1, 800), "gappy": gappy}

    model, new = ny.fit(sample(0), sample(1), learner=learner, missing=-999), sample(0)
    model.save(tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    record = json.loads(session.get_modelmeta().custom_metadata_map["neyman"])
    assert (record["format"], record["columns"], record["text"]) == (8, ["kind", "pt", "gappy"], ["kind"])
    (alone,) = session.run(["log_ratio"], {"x": np.c_[new["pt"], new["gappy"]], "text": new["kind"][:, None]})
    np.testing.assert_allclose(alone, model.log_ratio(new), atol=1e-5)


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.onnx")), ids=lambda path: path.name)
def test_files_of_every_released_format_still_give_their_answers(path):
    expected, loaded = json.loads(path.with_suffix(".json").read_text(encoding="utf-8")), ny.load(path)
    if isinstance(loaded, ny.Detector):  # saved in the middle of a stream
        alarms, statistic = loaded.trace(expected["rows"])
        assert [[alarm.index, alarm.onset] for alarm in alarms] == expected["alarms"]
        np.testing.assert_allclose(statistic, expected["statistic"], atol=1e-4)
    if isinstance(loaded, ny.CalibratedGlrt):  # its toys are drawn anew
        assert [loaded.test(rows).rejects for rows in expected["samples"]] == expected["rejects"]
    if isinstance(loaded, ny.Analysis):
        result = loaded.measure_counts(expected["counts"])
        assert [result.value, result.z, result.limit()] == pytest.approx(expected["results"], rel=1e-3)
    if "replicas" in expected:
        np.testing.assert_allclose(
            ny.apply_weights(loaded, expected["rows"], replicas=True), expected["replicas"], 1e-4
        )
    for method, answers in expected.get("answers", {}).items():
        np.testing.assert_allclose(getattr(loaded, method)(expected["rows"]), answers, atol=1e-4)
    assert repr(loaded)


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for size in [*np.linspace(0, len(whole) - 1, 60).astype(int), *range(len(whole) - 100, len(whole))]:
        saved.write_bytes(whole[:size])
        with pytest.raises(ny.NeymanError, match="truncated"):
            ny.load(saved)


def test_a_flipped_bit_anywhere_is_refused(rng, tmp_path):
    path = tmp_path / "trees.onnx"
    ny.fit(rng.normal(0, 1, 300), rng.normal(1, 1, 300), learner="tree").save(path)
    whole = path.read_bytes()
    for place in [*rng.integers(len(whole), size=600), *range(len(whole) - 100, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :])
        with pytest.raises(ny.NeymanError, match=r"damaged|truncated|newer|outside"):
            ny.load(path)


def test_a_file_that_onnx_saves_again_unchanged_still_opens(shift_model, saved):
    onnx.save(onnx.load(saved), saved)
    assert ny.load(saved).record() == shift_model.record()


def strip_metadata(file):
    del file.metadata_props[:]


def raise_format(file):
    file.metadata_props[0].value = file.metadata_props[0].value.replace('"format": 8', '"format": 99')


def point_outside(file):
    onnx.external_data_helper.set_external_data(file.graph.initializer[0], "other.bin")


def point_outside_from_a_node(file):
    tensor = onnx.TensorProto(data_location=onnx.TensorProto.EXTERNAL)
    file.graph.node[0].attribute.add(name="value", tensors=[tensor])


def nest_a_graph(file):
    file.graph.node[0].attribute.add(name="body", g=onnx.GraphProto(name="inner"))


def add_a_function(file):
    file.functions.add(name="own")


def add_a_sparse_constant(file):
    file.graph.sparse_initializer.add(dims=[1])


def change_a_weight(file):
    file.graph.initializer[0].raw_data = b"\1" * len(file.graph.initializer[0].raw_data)


@pytest.mark.parametrize(
    "change, cause",
    [
        (strip_metadata, "not written by neyman"),
        (raise_format, "Upgrade neyman"),
        (point_outside, "outside itself"),
        (point_outside_from_a_node, "outside itself"),
        (nest_a_graph, "nests other graphs"),
        (add_a_function, "nests other graphs"),
        (add_a_sparse_constant, "outside itself"),
        (change_a_weight, "checksum"),
    ],
)
def test_other_files_are_refused(change, cause, saved):
    file = onnx.load(saved)
    change(file)
    saved.write_bytes(file.SerializeToString())
    with pytest.raises(ny.NeymanError, match=cause):
        ny.load(saved)


def test_a_failed_save_leaves_the_earlier_file(shift_model, saved, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    saved.write_bytes(b"earlier")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError):
        shift_model.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    "version, cut, group", [(1, None, None), (2, "pt > 2", ["subject"]), (3, "pt > 2", ["subject"])]
)
def test_every_format_opens_with_what_it_remembers(version, cut, group, rng, tmp_path):
    def rows(shift):
        columns = {"pt": rng.lognormal(3 + shift, 1, 500), "eta": rng.normal(size=500), "w": np.ones(500)}
        return columns | {"kind": rng.choice(["e", "μ"], 500)}

    ny.load(FORMATS / f"{version}_model.onnx").save(tmp_path / "again.onnx")
    model = ny.load(tmp_path / "again.onnx")
    assert (model.summary["description"]["cut"], model.summary["description"]["group"]) == (cut, group)
    report = ny.evaluate(model, rows(0), rows(1))
    assert report.auc > 0.6 and report.verdicts and ny.fit_test(rows(0), rows(1), model=model).power > 0
