"""Each feature three ways: through Python, through the command line, and by its fastest peer.

A function's arguments are named after the arrays that it takes. It imports its own libraries, which a cold start
counts, as it does loading a model. All run in a folder that `prepare` has filled.
"""

import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import neyman as ny
from benchmarks.speed.inputs import COLUMNS, samples

_ROWS_FOR_MODELS = 40_000


class Job(NamedTuple):
    ours: Callable
    command: str
    peer_name: str
    peer: Callable


def prepare_models():
    h0, h1 = samples(_ROWS_FOR_MODELS, np.random.default_rng(1))
    named0, named1 = (dict(zip(COLUMNS, side.T)) for side in (h0, h1))
    ny.reweight(named0, named1).model.save("model.onnx")
    ny.fit_test(named0, named1).save("test.onnx")
    ny.fit_detector(named0, false_alarm_period=10_000).save("detector.onnx")
    Path("peers.pickle").write_bytes(pickle.dumps(_lightgbm(h0, h1)))
    Path("reweighter.pickle").write_bytes(pickle.dumps(_reweighter(h0, h1)))


def prepare(rows):
    import polars as pl

    h0, h1 = samples(rows, np.random.default_rng(rows))
    stream = samples(2 * rows, np.random.default_rng(2))[0]
    for name, x in {"h0": h0, "h1": h1, "rows": stream, "few": stream[: rows // 10]}.items():
        np.save(f"{name}.npy", x)
        pl.DataFrame(x, COLUMNS, orient="row").write_parquet(f"{name}.parquet")
    pl.read_parquet("rows.parquet").write_csv("rows.csv")


@cache
def _loaded(name):
    return ny.load(f"{name}.onnx")


@cache
def _saved(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def _labelled(h0, h1):
    order = np.random.default_rng(0).permutation(len(h0) + len(h1))
    return np.r_[h0, h1][order], (order >= len(h0)).astype(int)


def _lightgbm(h0, h1):
    import lightgbm

    return lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(*_labelled(h0, h1)))


def _perceptron(h0, h1):
    from sklearn.neural_network import MLPClassifier

    x, y = _labelled(h0, h1)
    return MLPClassifier((64, 64), early_stopping=True, random_state=0).fit((x - x.mean(axis=0)) / x.std(axis=0), y)


def _reweighter(h0, h1):
    from hep_ml.reweight import GBReweighter

    return GBReweighter().fit(h0, h1)


def _auc(h0, h1):
    from sklearn.metrics import roc_auc_score, roc_curve

    x, y = _labelled(h0, h1)
    scores = _saved("peers").predict(x)
    return roc_auc_score(y, scores), roc_curve(y, scores)


def _pvalues(rows):
    return np.searchsorted(np.linspace(0, 1, 10_000), _saved("peers").predict(rows))


def _classifier_test(h0, few):
    from scipy.stats import mannwhitneyu

    trees = _lightgbm(h0[::2], few[::2])
    return mannwhitneyu(trees.predict(h0[1::2]), trees.predict(few[1::2])).pvalue


def _page_hinkley(rows):
    from river.drift import PageHinkley

    detectors = [PageHinkley() for _ in COLUMNS]
    for row in rows.tolist():
        for detector, value in zip(detectors, row):
            detector.update(value)


def _polars_csv():
    import polars as pl

    return pl.read_csv("rows.csv")


def _read_and_predict():
    return _saved("peers").predict(_polars_csv().to_numpy())


TWO = "h0.parquet h1.parquet"
JOBS = {
    "fit": Job(lambda h0, h1: ny.fit(h0, h1), f"fit {TWO} -o out.onnx", "LightGBM", _lightgbm),
    "fit, quick": Job(
        lambda h0, h1: ny.fit(h0, h1, effort="quick"), f"fit {TWO} --effort quick -o out.onnx", "LightGBM", _lightgbm
    ),
    "fit, network": Job(
        lambda h0, h1: ny.fit(h0, h1, learner="network"),
        f"fit {TWO} --learner network -o out.onnx",
        "scikit-learn",
        _perceptron,
    ),
    "score": Job(
        lambda rows: _loaded("model").log_ratio(rows),
        "score model.onnx rows.parquet -o out.parquet",
        "LightGBM",
        lambda rows: _saved("peers").predict(rows),
    ),
    "score a CSV": Job(
        lambda: _loaded("model").log_ratio("rows.csv"),
        "score model.onnx rows.csv -o out.csv",
        "Polars, LightGBM",
        _read_and_predict,
    ),
    "evaluate": Job(
        lambda h0, h1: ny.evaluate(_loaded("model"), h0, h1).auc,
        f"evaluate model.onnx {TWO}",
        "LightGBM, scikit-learn",
        _auc,
    ),
    "test": Job(
        lambda rows: _loaded("test").pvalue(rows),
        "test test.onnx rows.parquet -o out.parquet",
        "LightGBM",
        _pvalues,
    ),
    "glrt": Job(
        lambda h0, few: ny.glrt(h0, few).pvalue,
        "glrt h0.parquet few.parquet",
        "LightGBM test",
        _classifier_test,
    ),
    "reweight": Job(
        lambda h0, h1: ny.reweight(h0, h1).weights,
        f"reweight {TWO} -o out.parquet",
        "hep_ml",
        lambda h0, h1: _reweighter(h0, h1).predict_weights(h0),
    ),
    "apply weights": Job(
        lambda rows: ny.apply_weights(_loaded("model"), rows),
        "reweight model.onnx rows.parquet -o out.parquet",
        "hep_ml",
        lambda rows: _saved("reweighter").predict_weights(rows),
    ),
    "watch": Job(lambda rows: _loaded("detector").scan(rows), "watch detector.onnx rows.csv", "river", _page_hinkley),
}
