"""ONNX's protobuf messages, without the rest of its package. That takes 0.4 s to import, as long as a small fit."""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

_ELEMENTS = {"f4": "FLOAT", "f8": "DOUBLE", "i4": "INT32", "i8": "INT64", "b1": "BOOL", "O8": "STRING"}
_ATTRIBUTES = {"i": ("INT", "i", "ints"), "f": ("FLOAT", "f", "floats"), "U": ("STRING", "s", "strings")}


def _module() -> Any:
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


onnx = _module()


def element_type(dtype: Any) -> int:
    return getattr(onnx.TensorProto, _ELEMENTS[f"{np.dtype(dtype).kind}{np.dtype(dtype).itemsize}"])


def constant(name: str, array: np.ndarray) -> Any:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype), raw_data=data)


def by_row(name: str, dtype: Any, width: int | None) -> Any:
    """The declaration of an input or output with any number of rows."""
    sizes = [{"dim_param": "rows"}, *([{"dim_value": width}] if width is not None else [])]
    return onnx.ValueInfoProto(
        name=name, type={"tensor_type": {"elem_type": element_type(dtype), "shape": {"dim": sizes}}}
    )


def node(operator: str, inputs: list[str], outputs: list[str], domain: str = "", **attributes: Any) -> Any:
    described = [_attribute(name, value) for name, value in sorted(attributes.items())]
    return onnx.NodeProto(op_type=operator, input=inputs, output=outputs, domain=domain, attribute=described)


def _attribute(name: str, value: Any) -> Any:
    value = element_type(value) if isinstance(value, np.dtype) else value
    items = value if isinstance(value, list) else [value]
    kind, one, several = _ATTRIBUTES[np.asarray(items[0]).dtype.kind]
    items = [item.encode() for item in items] if kind == "STRING" else items
    fields = {"type": f"{kind}S", several: items} if isinstance(value, list) else {"type": kind, one: items[0]}
    return onnx.AttributeProto(name=name, **fields)
