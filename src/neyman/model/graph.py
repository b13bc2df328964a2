"""Symbolic arrays, written out as an ONNX graph."""

from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, cast

import numpy as np

from neyman.data.schema import Schema
from neyman.hints import AnyArray
from neyman.model.messages import GraphProto, ModelProto, by_row, constant, node
from neyman.model.model import Model
from neyman.model.runtime import Runtime
from neyman.model.symbolic import Tensor, astype

if TYPE_CHECKING:
    import onnx

# Fixed, so that the file does not depend on the release of onnx that wrote it.
OPSETS = {"": 18, "ai.onnx.ml": 3}
IR_VERSION = 8


def argument(name: str, dtype: type, width: int) -> Tensor:
    """An input of the graph, with any number of rows."""
    return Tensor("Input", attributes={"name": name, "width": width}, dtype=dtype)


def inputs_of(schema: Schema) -> dict[str, Tensor]:
    return {"x": argument("x", np.float64, len(schema.numeric)), "text": argument("text", object, len(schema.text))}


def inlined(graph: onnx.GraphProto, x: AnyArray, result: int) -> AnyArray:
    """One output of another ONNX graph, whose only input is x. It is a forward pass for the graph alone."""
    assert isinstance(x, Tensor)
    return cast(AnyArray, Tensor("Result", (Tensor("Inline", (x,), {"graph": graph}),), result=result))


def evaluated(forward: Callable[[Tensor], Tensor], x: np.ndarray) -> np.ndarray:
    """A forward pass on float32 rows, through ONNX Runtime."""
    graph = serialize({"y": forward(astype(argument("x", np.float64, x.shape[1]), np.float32))})
    return Runtime(graph).run("y", x, x[:, :0])


def outputs_of(model: Model, inputs: Mapping[str, Tensor], names: Sequence[str]) -> list[Tensor]:
    """Some outputs of a model, as part of a larger graph."""
    import onnx  # slow to import, and needed only to join graphs

    whole = onnx.ModelProto.FromString(model.saveable_graph()).graph
    needed, nodes = set(names), []
    for own in reversed(whole.node):
        if needed.intersection(own.output):
            nodes.append(own)
            needed.update(own.input)
    constants = [tensor for tensor in whole.initializer if tensor.name in needed]
    outputs = [next(output for output in whole.output if output.name == name) for name in names]
    graph = onnx.GraphProto(node=nodes[::-1], name="part", input=whole.input, output=outputs, initializer=constants)
    part = Tensor("Inline", tuple(inputs[own.name] for own in whole.input), {"graph": graph})
    return [Tensor("Result", (part,), dtype=np.float64, result=k) for k in range(len(names))]


def serialize(outputs: Mapping[str, Tensor], width: int | None = None) -> bytes:
    """The graph that computes the outputs, each of which has one float64 for each row, or `width` of them."""
    names: dict[int, str] = {}
    results_of: dict[int, list[str]] = {}
    known: dict[tuple[str, tuple[int, ...], bytes], str] = {}
    inputs, constants, nodes, operations = [], [], [], 0
    for value in _in_order(list(outputs.values())):
        names[id(value)] = name = f"v{len(known)}_{operations}"
        operations += isinstance(value, Tensor)
        if isinstance(value, np.ndarray):
            # Equal constants are one, so that the file does not depend on which arrays were copied on the way.
            names[id(value)] = known.setdefault((value.dtype.str, value.shape, value.tobytes()), name)
            if names[id(value)] == name:
                constants.append(constant(name, value))
        elif value.operator == "Input":
            names[id(value)] = name = str(value.attributes["name"])
            inputs.append(by_row(name, value.dtype, cast(int, value.attributes["width"])))
        elif value.operator == "Inline":
            inner = _prefixed(cast("onnx.GraphProto", value.attributes["graph"]), f"{name}_")
            nodes += [node("Identity", [names[id(v)]], [own.name]) for v, own in zip(value.inputs, inner.input)]
            nodes += inner.node
            constants += inner.initializer
            results_of[id(value)] = [output.name for output in inner.output]
        elif value.operator == "Result":
            names[id(value)] = results_of[id(value.inputs[0])][value.result]
        else:
            operands = [names[id(operand)] for operand in value.inputs]
            produced = [*(f"{name}_{unused}" for unused in range(value.result)), name]
            nodes.append(node(value.operator, operands, produced, value.domain, **value.attributes))
    nodes += [node("Cast", [names[id(v)]], [name], to=np.dtype(float)) for name, v in outputs.items()]
    graph = GraphProto(
        name="log_ratio",
        node=nodes,
        input=sorted(inputs, key=lambda own: own.name != "x"),
        output=[by_row(name, float, width) for name in outputs],
        initializer=constants,
    )
    opsets = [{"domain": domain, "version": version} for domain, version in OPSETS.items()]
    return ModelProto(
        graph=graph, opset_import=opsets, ir_version=IR_VERSION, producer_name="neyman"
    ).SerializeToString()


def _prefixed(graph: onnx.GraphProto, prefix: str) -> GraphProto:
    from onnx.compose import add_prefix_graph

    return GraphProto.FromString(add_prefix_graph(graph, prefix).SerializeToString())


def _in_order(outputs: list[Tensor]) -> list[Tensor | np.ndarray]:
    """Everything that the outputs depend on, operands first."""
    found: dict[int, Tensor | np.ndarray] = {}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    pending: list[Tensor | np.ndarray] = list(outputs)
    while pending:
        value = pending.pop()
        if id(value) not in found:
            found[id(value)] = value
            operands = value.inputs if isinstance(value, Tensor) else ()
            sorter.add(id(value), *map(id, operands))
            pending.extend(operands)
    return [found[key] for key in sorter.static_order()]
