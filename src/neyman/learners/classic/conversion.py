"""A fitted classifier's score, in NumPy and as a graph."""

import json
from typing import Any

import numpy as np

from neyman.learners.boosters import trees_of
from neyman.learners.classic.fitted_trees import log_odds
from neyman.learners.task import Forward
from neyman.model import symbolic
from neyman.model.graph import OPSETS, inlined
from neyman.model.trees import Nodes, sum_of_trees


def score_of(classifier: Any, x: np.ndarray) -> np.ndarray:
    if hasattr(classifier, "get_booster"):
        return classifier.predict(x, output_margin=True)
    if hasattr(classifier, "booster_"):
        return classifier.booster_.predict(x, raw_score=True)
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(x)
    return log_odds(classifier.predict_proba(x)[:, 1])


def converted(classifier: Any, x: np.ndarray) -> Forward:
    """XGBoost and LightGBM by their trees, and the rest by skl2onnx. The caller checks the result."""
    if hasattr(classifier, "get_booster"):
        trees = _xgboost_trees(classifier.get_booster())
        base = float(score_of(classifier, x[:1])[0] - sum(_leaf_value(tree, x[0]) for tree in trees))
        return lambda z: sum_of_trees(z, trees) + base
    if hasattr(classifier, "booster_"):
        trees = list(trees_of(classifier.booster_.model_to_string()))
        return lambda z: sum_of_trees(z, trees)
    try:
        import skl2onnx
    except ImportError:
        raise ImportError("Install skl2onnx, which converts most of scikit-learn.") from None
    raw = hasattr(classifier, "decision_function")
    options = {"zipmap": False} | ({"raw_scores": True} if raw else {})
    try:
        graph = skl2onnx.to_onnx(classifier, x[:1], options=options, target_opset=OPSETS).graph
    except NameError:  # its word for an option that this classifier lacks
        graph = skl2onnx.to_onnx(classifier, x[:1], options={"raw_scores": raw}, target_opset=OPSETS).graph

    def forward(z: Any) -> Any:
        of_h1 = symbolic.take(inlined(graph, z, result=1), 1, axis=1)
        return of_h1 if raw else log_odds(of_h1)

    return forward


def _xgboost_trees(booster: Any) -> list[Nodes]:
    """XGBoost goes left below the threshold, not at it, and keeps a leaf's value in place of its threshold."""
    trees = []
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
        cuts = np.array(tree["split_conditions"], np.float32)
        feature, left, right = (np.array(tree[name]) for name in ("split_indices", "left_children", "right_children"))
        trees.append(Nodes(feature, np.nextafter(cuts, np.float32(-np.inf)), left, right, cuts))
    return trees


def _leaf_value(tree: Nodes, row: np.ndarray) -> float:
    node = 0
    while tree.left[node] >= 0:
        node = (tree.left if row[tree.feature[node]] <= tree.threshold[node] else tree.right)[node]
    return float(tree.value[node])
