"""A fitted classifier's score, in NumPy and as a graph."""

import json
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from types import ModuleType

import numpy as np
from sklearn.base import BaseEstimator

from neyman.errors import NeymanError
from neyman.hints import AnyArray, Forward
from neyman.learners.linear.line import Line
from neyman.learners.trees.boosters import trees_of
from neyman.learners.trees.fitted_trees import log_odds
from neyman.model.graph import OPSETS, inlined
from neyman.model.trees import Nodes, sum_of_trees


def score_of(classifier: BaseEstimator, x: np.ndarray) -> np.ndarray:
    if hasattr(classifier, "get_booster"):
        return classifier.predict(x, output_margin=True)
    if hasattr(classifier, "booster_"):
        return classifier.booster_.predict(x, raw_score=True, num_threads=1)
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(x)
    return log_odds(classifier.predict_proba(x)[:, 1])


def converted(classifier: BaseEstimator, x: np.ndarray) -> Forward:
    """XGBoost and LightGBM by their trees, linear models by their slopes, and the rest by skl2onnx.

    The caller checks the result."""
    if hasattr(classifier, "get_booster"):
        if not np.isnan(classifier.missing):
            raise NeymanError(f"Its trees treat {classifier.missing} as missing.")
        trees = _xgboost_trees(classifier.get_booster().save_raw("json"))
        base = float(score_of(classifier, x[:1])[0] - sum(_leaf_value(tree, x[0]) for tree in trees))
        return lambda z: sum_of_trees(z, trees) + base
    if hasattr(classifier, "booster_"):
        trees = list(trees_of(classifier.booster_.model_to_string()))
        return lambda z: sum_of_trees(z, trees)
    if hasattr(classifier, "coef_") and hasattr(classifier, "decision_function"):
        return Line(np.ravel(classifier.coef_), float(np.ravel(classifier.intercept_)[0]), np.arange(x.shape[1]))
    skl2onnx, raw = _skl2onnx(), hasattr(classifier, "decision_function")
    options = {"zipmap": False} | ({"raw_scores": True} if raw else {})
    try:
        graph = skl2onnx.to_onnx(classifier, x[:1], options=options, target_opset=OPSETS).graph
    except NameError:  # its word for an option that this classifier lacks
        graph = skl2onnx.to_onnx(classifier, x[:1], options={"raw_scores": raw}, target_opset=OPSETS).graph

    def forward(z: AnyArray) -> AnyArray:
        of_h1 = z.__array_namespace__().take(inlined(graph, z, result=1), 1, axis=1)
        return of_h1 if raw else log_odds(of_h1)

    return forward


def _skl2onnx() -> ModuleType:
    if not find_spec("skl2onnx"):
        raise NeymanError("skl2onnx converts most of scikit-learn: install neyman with its extra, 'neyman[convert]'.")
    try:
        return import_module("skl2onnx")
    except Exception as error:  # it imports classes and private names that releases of scikit-learn remove
        raise NeymanError(
            f"skl2onnx is installed, but fails to import beside scikit-learn {version('scikit-learn')}. "
            f"Installing 'neyman[convert]' gives releases that work together. The failure: {error}"
        ) from error


def _xgboost_trees(saved: bytes) -> list[Nodes]:
    """XGBoost goes left below the threshold, not at it, and keeps a leaf's value in place of its threshold."""
    trees = []
    for tree in json.loads(saved)["learner"]["gradient_booster"]["model"]["trees"]:
        cuts = np.array(tree["split_conditions"], np.float32)
        feature, left, right = (np.array(tree[name]) for name in ("split_indices", "left_children", "right_children"))
        trees.append(Nodes(feature, np.nextafter(cuts, np.float32(-np.inf)), left, right, cuts))
    return trees


def _leaf_value(tree: Nodes, row: np.ndarray) -> float:
    node = 0
    while tree.left[node] >= 0:
        node = (tree.left if row[tree.feature[node]] <= tree.threshold[node] else tree.right)[node]
    return float(tree.value[node])
