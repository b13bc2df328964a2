"""Every public function gives a sound result or a NeymanError, whatever it is fed."""

import inspect
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
ROWS = 400
LONGEST_MESSAGE = 1000  # characters: it names the cause, and does not print a whole array
ODD = [
    *(None, True, 0, -1, 2, 0.5, 1e300, 10**30, np.nan, np.inf, 1j, np.float32(0.25), np.array(3), b"a", object(), len),
    *("", " ", "a", "a\0", "\ud800", "x" * 5000, Path("absent.csv"), [], (), {}, {1, 2}, [None], [[]], ["a", 1], [{}]),
    *([[1, 2], [3]], {"a": 1}, {"a": [1], "b": [1, 2]}, {1: [1.0]}, {"a": [[1], [1, 2]]}, range(3), np.zeros((0, 2))),
    *(np.zeros((ROWS, 0)), np.zeros((ROWS, 2)), np.zeros(ROWS), np.full((ROWS, 2), np.nan), np.full((ROWS, 2), np.inf)),
    *(np.full(ROWS, 1e308), np.full(ROWS, 5e-324), -np.ones(ROWS), np.ones((ROWS, 2), complex), np.ones((3, 2, 2, 2))),
    *(np.arange(2 * ROWS).reshape(ROWS, 2) * 2e305, np.arange(ROWS).astype("M8[s]"), np.full((ROWS, 2), "a")),
    *(np.ones((ROWS, 2), object), np.ma.masked_all((ROWS, 2)), np.ones((2, 30_000)), [10**400, 1]),
    *(pd.DataFrame(), pd.Series([1.0, None]), pl.DataFrame({"a": [[1], [2]]}), pl.Series(["a", None])),
]
NUMBERS = arrays.arrays(
    st.sampled_from(["f8", "f4", ">f8", "f2", "i8", "u8", "i1", "?", "U3"]),
    st.tuples(st.sampled_from([1, 2, 7, ROWS]), st.integers(1, 3)) | st.sampled_from([(2,), (ROWS,), (ROWS, 2)]),
)
SETTINGS = ("Stack Network Convolutional Fisher Quadratic GaussianMixture Neighbours Kernel Tree Bagging Forest "
            "AdaBoost Boosting Sklearn Decorrelated")  # fmt: skip


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("odd")
    h0, h1 = rng.normal(0, 1, (ROWS, 2)), rng.normal(1, 1, (ROWS, 2))
    pd.DataFrame(h0, columns=["a", "b"]).to_csv(folder / "rows.csv", index=False)
    model = ny.fit(h0, h1, learner="fisher")
    model.save(folder / "model.onnx")
    x, t = np.r_[h0, h1, h0 - 1, h1 + 1], rng.uniform(-1, 1, 4 * ROWS)
    processes = {"b": ny.Process(x * 2, expected=ROWS), "s": ny.Process(x + 0.1, expected=20)}
    scan = np.c_[rng.normal(2 * t[:, None], 1, x.shape), t]
    return SimpleNamespace(
        processes=processes,
        analysis=(analysis := ny.fit_analysis(processes, "s", learner="fisher")),
        measurement=analysis.measure(h0, toys=0),
        scan=scan,
        family=(family := ny.fit_family(scan, 2, effort="quick")),
        of_family=family.measure(h0),
        h0=h0,
        h1=h1,
        folder=folder,
        model=model,
        test=ny.fit_test(h0, h1, alpha=0.2, learner="fisher"),
        detector=ny.fit_detector(h0, order=0, false_alarm_period=20),
        report=ny.evaluate(model, h0 + 0.01, h1 + 0.01),
        many=ny.fit_many({"a": h0, "b": h1, "c": h1 + 1}, learner="fisher"),
        calibrated=ny.CalibratedGlrt(h0, 7, permutations=19),
    )


def calls(s):
    """For each public name, a function and sound arguments for it."""
    samples, fast = {"h0": s.h0, "h1": s.h1}, {"learner": "fisher"}
    rows, files = {"x": s.h0}, {"model": s.model, "files": s.folder / "rows.csv", "output": s.folder / "out.parquet"}
    table = {"source": {"x": s.h0[:, 0], "y": s.h0[:, 1] > 0}, "label": "y"}

    def on_cluster(scheduler):
        if not isinstance(scheduler, str):  # text could be an address
            with ny.on_cluster(scheduler):
                pass

    def varied(up, down=None):
        return ny.fit_analysis(s.processes, "s", {"v": ny.Variation(up, down)}, **fast)

    def limit_threads(count):
        with ny.limit_threads(count):
            pass

    return {
        "describe": (ny.describe, samples),
        "fit": (ny.fit, samples | fast),
        "fit by default": (lambda h0, h1, weights0=None: ny.fit(h0, h1, weights0).log_ratio(s.h0), samples),
        "fit_many": (ny.fit_many, {"samples": {"a": s.h0, "b": s.h1, "c": s.h1 + 1}} | fast),
        "evaluate many": (ny.evaluate, {"model": s.many, "h0": {"a": s.h0 - 1, "b": s.h1 - 1, "c": s.h1 + 2}}),
        "ManyModel.log_ratio": (s.many.log_ratio, rows | {"numerator": "a", "denominator": "c"}),
        "ManyModel.posterior": (s.many.posterior, rows),
        "Model.explain": (s.model.explain, rows),
        "compare": (ny.compare, samples | {"learners": ["fisher"]}),
        "evaluate": (ny.evaluate, samples | {"model": s.model}),
        "fit_test": (ny.fit_test, samples | fast | {"alpha": 0.2}),
        "glrt": (ny.glrt, {"reference": s.h0, "sample": s.h0[:30] + 0.1, "permutations": 19}),
        "CalibratedGlrt": (ny.CalibratedGlrt, {"reference": s.h0, "size": 7, "permutations": 19}),
        "CalibratedGlrt.test": (s.calibrated.test, {"sample": s.h1[:7]}),
        "reweight": (ny.reweight, {"source": s.h0, "target": s.h1} | fast),
        "apply_weights": (ny.apply_weights, {"model": s.model, "rows": s.h0}),
        "fit_detector": (ny.fit_detector, {"before": s.h0, "order": 0, "false_alarm_period": 20}),
        "fit_analysis": (ny.fit_analysis, {"processes": s.processes, "signal": "s"} | fast),
        "Variation": (varied, {"up": 1.1}),
        "Analysis.measure": (s.analysis.measure, {"data": s.h0, "toys": 0}),
        "Analysis.measure_counts": (s.analysis.measure_counts, {"counts": s.measurement.counts}),
        **{f"Measurement.{name}": (getattr(s.measurement, name), {}) for name in ("interval", "limit")},
        "Measurement.scan": (s.measurement.scan, {"strengths": [1]}),
        "fit_family": (ny.fit_family, {"simulated": s.scan, "parameters": 2, "effort": "quick"}),
        "Family.log_ratio": (s.family.log_ratio, rows | {"numerator": 0, "denominator": 0.5}),
        "Family.measure": (s.family.measure, {"data": s.h0}),
        "FamilyMeasurement.pvalue": (s.of_family.pvalue, {"point": 0}),
        "split_by_label": (ny.split_by_label, table),
        "read": (ny.read, {"path": s.folder / "rows.csv"}),
        "Files": (_reading(ny.Files), {"paths": s.folder / "rows.csv"}),
        "Process": (_joining(ny.Process, s), {"rows": s.h0, "expected": 5}),
        "Process by cross-section": (_joining(ny.Process, s), {"rows": s.h0, "cross_section": 5, "luminosity": 2}),
        "load": (ny.load, {"path": s.folder / "model.onnx"}),
        "score_files": (ny.score_files, files),
        "reweight_files": (ny.reweight_files, files),
        "save_report": (ny.save_report, {"result": s.report, "path": s.folder / "r.html"}),
        "on_cluster": (on_cluster, {"scheduler": None}),
        "limit_threads": (limit_threads, {"count": 1}),
        **{f"Model.{name}": (getattr(s.model, name), rows) for name in ("log_ratio", "ratio", "posterior")},
        "Model.save": (s.model.save, {"path": s.folder / "m.onnx"}),
        **{f"Test.{name}": (getattr(s.test, name), rows) for name in ("pvalue", "rejects")},
        "Detector.update": (s.detector.update, {"row": [0, 0]}),
        "Detector.scan": (s.detector.scan, {"rows": s.h1}),
        "Detector.false_alarm_chance": (s.detector.false_alarm_chance, {"horizon": 5}),
        "Report.efficiency": (s.report.efficiency, {"false_positive_rate": 0.1}),
        "Loss.power": (ny.Loss.power, {"alpha": 1}),
        "Loss.exponential": (ny.Loss.exponential, {}),
        "Loss.design": (ny.Loss.design, {"omega": np.arctan, "rho": lambda z: -1}),
        **{name: _learning(getattr(ny, name), s) for name in SETTINGS.split()},
    }


def _reading(kind):
    def read(**options):
        return kind(**options).table()

    read.__signature__ = inspect.signature(kind)
    return read


def _joining(kind, s):
    def join(**options):
        return ny.describe({"a": kind(**options), "b": kind(s.h0 - 1)}, s.h1)

    join.__signature__ = inspect.signature(kind)
    return join


def _learning(kind, s):
    from sklearn.linear_model import LogisticRegression

    small = {"epochs": 1, "trees": 5, "effort": "quick", "hidden": 4, "landmarks": 20, "protected": "x0"}
    small |= {"learner": "fisher", "estimator": LogisticRegression(), "shape": (8, 8), "filters": (2,), "dense": 4}
    h0, h1 = (np.tile(side, 32) if kind is ny.Convolutional else side for side in (s.h0, s.h1))

    def fit(**options):
        return ny.fit(h0, h1, learner=kind(**options), effort="quick").log_ratio(h0)

    fit.__signature__ = inspect.signature(kind)
    return fit, {name: value for name, value in small.items() if name in fit.__signature__.parameters}


def parameters_of(function):
    return [name for name, own in inspect.signature(function).parameters.items() if own.kind != own.VAR_KEYWORD]


def check(function, arguments):
    result = function(**arguments)
    numbers = getattr(result, "weights", getattr(result, "pvalue", result))
    if isinstance(numbers, np.ndarray | float):
        assert np.isfinite(numbers).all()


def test_every_plain_call_succeeds(sound):
    """Else an odd argument would never get past the fault in the others."""
    for function, arguments in calls(sound).values():
        check(function, arguments)


def test_every_public_name_is_fed(sound):
    results = {"Alarm", "Description", "GlrtResult", "ManyReport", "Reweighting", "NeymanError", "NeymanWarning"}
    assert {name.partition(".")[0] for name in calls(sound)} >= set(ny.__all__) - results


@pytest.mark.long
@pytest.mark.parametrize("part", range(4))
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(data=st.data())
def test_one_odd_argument_gives_a_result_or_a_clear_error(part, sound, monkeypatch, data):
    monkeypatch.chdir(sound.folder)
    every = calls(sound)
    function, arguments = every[data.draw(st.sampled_from(list(every)[part::4]))]
    name = data.draw(st.sampled_from(parameters_of(function)))
    try:
        check(function, arguments | {name: data.draw(st.sampled_from(ODD) | NUMBERS)})
    except ny.NeymanError as error:
        message = str(error)
        assert len(message.split()) > 2 and len(message) < LONGEST_MESSAGE, message
        assert "Traceback" not in message
