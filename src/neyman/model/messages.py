"""The fields of the ONNX format that neyman reads or writes, as protobuf messages.

The package `onnx` has them all, but importing it takes as long as all the rest of a cold `neyman score`. The format
never renumbers a field, and protobuf carries along those that are not declared here.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from numpy.typing import DTypeLike

# Each field is "type name number", as in onnx.proto, with * if it is repeated. An enum is an int32 in the file.
FIELDS = {
    "ModelProto": "int64 ir_version 1, string producer_name 2, GraphProto graph 7, OperatorSetIdProto* opset_import 8, "
    "StringStringEntryProto* metadata_props 14, FunctionProto* functions 25",
    "OperatorSetIdProto": "string domain 1, int64 version 2",
    "StringStringEntryProto": "string key 1, string value 2",
    "FunctionProto": "string name 1",
    "GraphProto": "NodeProto* node 1, string name 2, TensorProto* initializer 5, ValueInfoProto* input 11, "
    "ValueInfoProto* output 12, SparseTensorProto* sparse_initializer 15",
    "NodeProto": "string* input 1, string* output 2, string op_type 4, AttributeProto* attribute 5, string domain 7",
    "AttributeProto": "string name 1, float f 2, int64 i 3, bytes s 4, TensorProto t 5, GraphProto g 6, "
    "float* floats 7, int64* ints 8, bytes* strings 9, TensorProto* tensors 10, GraphProto* graphs 11, int32 type 20, "
    "SparseTensorProto sparse_tensor 22, SparseTensorProto* sparse_tensors 23",
    "TensorProto": "int64* dims 1, int32 data_type 2, string name 8, bytes raw_data 9, "
    "StringStringEntryProto* external_data 13, int32 data_location 14",
    "SparseTensorProto": "TensorProto values 1",
    "ValueInfoProto": "string name 1, TypeProto type 2",
    "TypeProto": "Tensor tensor_type 1",
    "Tensor": "int32 elem_type 1, TensorShapeProto shape 2",
    "TensorShapeProto": "Dimension* dim 1",
    "Dimension": "int64 dim_value 1, string dim_param 2",
}
_ELEMENT_TYPES = {"f4": 1, "i4": 6, "i8": 7, "O8": 8, "b1": 9, "f8": 11}
# By NumPy's kind: the field of an attribute and its type, for one value and for a list.
_ATTRIBUTES = {"f": (("f", 1), ("floats", 6)), "i": (("i", 2), ("ints", 7)), "U": (("s", 3), ("strings", 8))}


def _declared() -> FileDescriptorProto:
    file = FileDescriptorProto(name="onnx_subset.proto")
    for message, fields in FIELDS.items():
        declared = file.message_type.add(name=message)
        for kind, name, number in map(str.split, fields.split(",")):
            label = FieldDescriptorProto.LABEL_REPEATED if kind.endswith("*") else FieldDescriptorProto.LABEL_OPTIONAL
            kind = kind.removesuffix("*")
            typed = {"type": "TYPE_MESSAGE", "type_name": kind} if kind in FIELDS else {"type": f"TYPE_{kind.upper()}"}
            declared.field.add(name=name, number=int(number), label=label, **typed)
    return file


if TYPE_CHECKING:
    from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
else:
    _CLASSES = message_factory.GetMessages([_declared()], descriptor_pool.DescriptorPool())
    AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto = (
        _CLASSES[f"{name}Proto"] for name in ("Attribute", "Graph", "Model", "Node", "Tensor", "ValueInfo")
    )


def element_type(dtype: DTypeLike) -> int:
    return _ELEMENT_TYPES[f"{np.dtype(dtype).kind}{np.dtype(dtype).itemsize}"]


def constant(name: str, array: np.ndarray) -> TensorProto:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype), raw_data=data)


def by_row(name: str, dtype: DTypeLike, width: int | None) -> ValueInfoProto:
    """The declaration of an input or output with any number of rows."""
    sizes = [{"dim_param": "rows"}, *([{"dim_value": width}] if width is not None else [])]
    return ValueInfoProto(name=name, type={"tensor_type": {"elem_type": element_type(dtype), "shape": {"dim": sizes}}})


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], domain: str = "", **attributes: object
) -> NodeProto:
    described = [_attribute(name, value) for name, value in sorted(attributes.items())]
    return NodeProto(op_type=operator, input=inputs, output=outputs, domain=domain, attribute=described)


def _attribute(name: str, value: object) -> AttributeProto:
    value = element_type(value) if isinstance(value, np.dtype) else value
    items = value if isinstance(value, list) else [value]
    field, kind = _ATTRIBUTES[np.asarray(items[0]).dtype.kind][isinstance(value, list)]
    items = [str(item).encode() for item in items] if isinstance(items[0], str) else items
    fields = {"name": name, "type": kind, field: items if isinstance(value, list) else items[0]}
    return AttributeProto(**fields)  # type: ignore[arg-type]
