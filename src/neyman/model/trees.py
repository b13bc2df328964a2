"""Decision trees as one operator of the graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray
from neyman.model.symbolic import Tensor


@dataclass(frozen=True)
class Nodes:
    """One tree, with the root first. A row goes left if its feature is at most the threshold; a leaf's left is -1.

    A node has one value, or one for each class.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


def sum_of_trees(x: AnyArray, trees: Sequence[Nodes]) -> AnyArray:
    """A forward pass for the graph alone. `graph.evaluated` runs it on numbers."""
    assert isinstance(x, Tensor)
    feature, exact, left, right, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "left", "right", "value")
    )
    sizes, leaf = [len(tree.left) for tree in trees], left < 0
    tree, node = np.repeat(np.arange(len(trees)), sizes), np.concatenate([np.arange(size) for size in sizes])
    # Rounded down, so that each float32 feature falls on the side that it did in training.
    threshold = np.clip(exact, -1e30, 1e30).astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    value = value.reshape(len(value), -1)
    (width,) = value.shape[1:]
    at, target = np.nonzero(leaf[:, None] & ((value != 0) | (np.arange(width) == 0)))
    arrays = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": np.where(leaf, 0, feature),
        "nodes_values": np.where(leaf, 0, threshold),
        "nodes_truenodeids": np.where(leaf, 0, left),
        "nodes_falsenodeids": np.where(leaf, 0, right),
        "target_treeids": tree[at],
        "target_nodeids": node[at],
        "target_ids": target,
        "target_weights": value[at, target].astype(float),
    }
    attributes = {name: array.tolist() for name, array in arrays.items()} | {"n_targets": width}
    sums = Tensor("TreeEnsembleRegressor", (x,), attributes, np.float32, "ai.onnx.ml")
    return x.__array_namespace__().reshape(sums, (-1,) if width == 1 else (-1, width))
