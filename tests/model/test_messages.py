"""Our declaration of the ONNX format, against the one that onnx publishes."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from neyman.model import messages


def same(ours, theirs):
    return type(theirs).FromString(ours.SerializeToString()) == theirs


def test_every_declared_field_is_the_published_one():
    seen, waiting = set(), [(messages.ModelProto.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)]
    while waiting:
        ours, theirs = waiting.pop()
        assert ours.name == theirs.name
        for field in ours.fields if ours.name not in seen else ():
            published = theirs.fields_by_name[field.name]
            assert field.number == published.number
            assert field.type == (field.TYPE_INT32 if published.type == field.TYPE_ENUM else published.type)
            assert (field.default_value == []) == (published.default_value == [])  # whether it is repeated
            waiting += [(field.message_type, published.message_type)] if field.message_type else []
        seen.add(ours.name)
    assert seen == set(messages.FIELDS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, bool])
def test_a_constant_is_as_onnx_writes_it(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    assert same(messages.constant("c", array), numpy_helper.from_array(array, "c"))


def test_nodes_and_inputs_are_as_onnx_writes_them():
    attributes = {"f": 0.5, "i": 3, "s": "μ", "floats": [0.5, 2.0], "ints": [1, -2], "strings": ["a", "b"]}
    ours = messages.node("Op", ["a"], ["b"], "ai.onnx.ml", **attributes)
    assert same(ours, helper.make_node("Op", ["a"], ["b"], domain="ai.onnx.ml", **attributes))
    text = helper.make_tensor_value_info("text", onnx.TensorProto.STRING, ["rows", 2])
    assert same(messages.by_row("text", object, 2), text)


def test_fields_that_are_not_declared_are_carried_along():
    values = helper.make_tensor("c", onnx.TensorProto.FLOAT, [2], [1.0, 2.0])
    graph = helper.make_graph([helper.make_node("Neg", ["c"], ["y"], name="named")], "g", [], [], [values], "notes")
    assert same(messages.GraphProto.FromString(graph.SerializeToString()), graph)
