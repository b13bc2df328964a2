"""Where another library's settings, formats or failures reach us."""

import os
import re
import sys

import jax
import lightgbm
import numpy as np
import pytest
from sklearn.svm import SVC

import neyman as ny
from neyman.learners.neural import backend, training
from neyman.learners.trees.boosters import trees_of
from neyman.model.graph import evaluated
from neyman.model.trees import sum_of_trees

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


@pytest.fixture
def samples(rng):
    return rng.normal(0, 1, (300, 2)), rng.normal(1, 1, (300, 2))


@pytest.fixture
def broken(monkeypatch, tmp_path):
    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return install


def test_a_converter_that_fails_to_import_is_told_from_a_missing_one(samples, broken, monkeypatch):
    broken("skl2onnx", "from sklearn.linear_model import RemovedClassifier")
    with pytest.raises(ny.NeymanError, match=r"installed, but fails to import.*RemovedClassifier"):
        ny.fit(*samples, learner=SVC()).saveable_graph()
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(ny.NeymanError, match="install neyman with its extra"):
        ny.fit(*samples, learner=SVC()).saveable_graph()


@pytest.mark.parametrize(
    "platform, library, remedy",
    [("darwin", "libomp", "brew install libomp"), ("linux", "libgomp", "libgomp1")],
)
def test_a_missing_openmp_is_named(platform, library, remedy, samples, broken, monkeypatch):
    broken("lightgbm", f"raise OSError('Library not loaded: {library}')")
    monkeypatch.setattr("neyman.learners.trees.boosters.sys", type("sys", (), {"platform": platform}))
    with pytest.raises(ny.NeymanError, match=remedy):
        ny.fit(*samples)


@pytest.mark.parametrize(
    "settings, hole, refusal",
    [
        ({}, 0, None),
        ({"zero_as_missing": True}, 0, "as missing"),
        ({}, np.nan, "as missing"),
        ({"categorical_feature": [0]}, 0, "categorical splits"),
        ({"linear_tree": True}, 0, "linear leaves"),
    ],
)
def test_lightgbms_trees_convert_exactly_or_not_at_all(settings, hole, refusal, rng):
    x = np.c_[rng.integers(0, 6, 2000), rng.normal(size=2000)].astype(np.float32)
    y = rng.random(2000) < 0.2 + 0.6 * np.isin(x[:, 0], (0, 3, 5))
    x[x == 0] = hole
    settings = settings | {"objective": "binary", "verbose": -1, "num_threads": 1}
    rows = lightgbm.Dataset(x, y, categorical_feature=settings.pop("categorical_feature", "auto"))
    booster = lightgbm.train(settings, rows, 5)
    if refusal:
        with pytest.raises(ny.NeymanError, match=refusal):
            list(trees_of(booster.model_to_string()))
    else:
        trees = list(trees_of(booster.model_to_string()))
        scores = evaluated(lambda z: sum_of_trees(z, trees), x)
        np.testing.assert_allclose(scores, booster.predict(x, raw_score=True), atol=1e-6)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_trees_that_take_zero_as_missing_score_but_are_not_saved(library, samples):
    if library == "lightgbm":
        classifier = lightgbm.LGBMClassifier(n_estimators=9, zero_as_missing=True, verbose=-1)
    else:
        classifier = pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, missing=0)
    model = ny.fit(*samples, learner=classifier)
    assert model.log_ratio(samples[1]).mean() > 0 > model.log_ratio(samples[0]).mean()
    with pytest.raises(ny.NeymanError, match="as missing"):
        model.saveable_graph()


@pytest.mark.parametrize("name", ["convolutional", "adversarial", "refits"])
@pytest.mark.long
def test_the_users_jax_settings_change_no_answer_and_stay(name, rng):
    images = rng.normal(size=(2, 100, 6, 6))
    h0, h1 = rng.normal([[[0]], [[1]]], size=(2, 600, 2))
    adversary = ny.Decorrelated("x0", method="adversarial")
    answer = {
        "convolutional": lambda: ny.fit(*images, learner=ny.Convolutional(2, jitter=1, epochs=2)).log_ratio(images[0]),
        "adversarial": lambda: ny.fit(h0, h1, learner=adversary, effort="quick").log_ratio(h0),
        "refits": lambda: ny.glrt(h0[:99], h1[:50], permutations=9, learner=ny.Network(4, epochs=5)).null,
    }[name]
    usual = answer()
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        np.testing.assert_array_equal(answer(), usual)
        assert jax.config.jax_enable_x64


def test_every_product_in_training_asks_for_full_precision(samples, monkeypatch):
    products = []

    def recorded(function):
        def call(*arguments):
            products.extend(re.findall(r"dot_general.*", function.lower(*arguments).as_text()))
            return function(*arguments)

        return call

    for name in ("descend", "outputs_of"):
        monkeypatch.setattr(training, name, recorded(getattr(training, name)))
    ny.fit(*samples, learner=ny.Network(4, epochs=1))
    assert products and all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert jax.config.jax_default_matmul_precision is None


@pytest.mark.parametrize("own", [None, "true"])
def test_jax_starts_without_preallocation_unless_the_user_has_chosen(own, monkeypatch):
    name, seen = "XLA_PYTHON_CLIENT_PREALLOCATE", []
    monkeypatch.setenv(name, own) if own else monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(jax, "devices", lambda: seen.append(os.environ.get(name)))
    monkeypatch.setattr(backend, "_start", backend._start.__wrapped__)  # as on the first call
    backend.on_jax(lambda: None)()
    assert seen == [own or "false"] and os.environ.get(name) == own
