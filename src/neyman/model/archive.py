"""The file format: an ONNX graph whose metadata holds one JSON record. docs/format.md describes it."""

import hashlib
import json
import os
from typing import Any

from google.protobuf.message import DecodeError

from neyman.data.files import as_path
from neyman.data.outputs import replacing
from neyman.errors import NeymanError
from neyman.model.messages import onnx
from neyman.model.migration import migrated

FORMAT_VERSION = 2
_RECORD, _CHECKSUM = "neyman", "neyman_sha256"


def write_archive(path: str | os.PathLike[str], graph: bytes, record: dict[str, Any]) -> None:
    file = onnx.ModelProto.FromString(graph)
    text = json.dumps({"format": FORMAT_VERSION, **record}, ensure_ascii=False, allow_nan=False)
    file.metadata_props.add(key=_RECORD, value=text)
    file.metadata_props.add(key=_CHECKSUM, value=_checksum(file, text))
    with replacing(path) as output:
        output.write(file.SerializeToString())


def read_archive(path: str | os.PathLike[str]) -> tuple[bytes, dict[str, Any]]:
    try:
        # Parsing the bytes, unlike onnx.load, never opens another file.
        file = onnx.ModelProto.FromString(as_path(path).read_bytes())
    except OSError as error:
        raise NeymanError(f"Cannot read {path}: {error.strerror}.") from None
    except DecodeError:
        raise NeymanError(f"{path} is truncated, or is not an ONNX file.") from None
    metadata = {entry.key: entry.value for entry in file.metadata_props}
    if _RECORD not in metadata:
        raise NeymanError(f"{path} was not written by neyman, or is truncated: it has no neyman metadata.")
    try:
        record = json.loads(metadata[_RECORD])
        newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise NeymanError(f"{path} is damaged: its metadata cannot be read.") from None
    if newer:
        raise NeymanError(f"{path} has format {record['format']}, newer than {FORMAT_VERSION}. Upgrade neyman.")
    if not _self_contained(file):
        raise NeymanError(f"{path} refers to data outside itself, or nests other graphs, which neyman never writes.")
    if metadata.get(_CHECKSUM) != _checksum(file, metadata[_RECORD]):
        raise NeymanError(f"{path} is truncated or was changed after it was saved: its checksum does not match.")
    del file.metadata_props[:]
    return file.SerializeToString(), migrated(record)


def _self_contained(file: Any) -> bool:
    attributes = [attribute for node in file.graph.node for attribute in node.attribute]
    tensors = [*file.graph.initializer, *(tensor for a in attributes for tensor in (a.t, *a.tensors))]
    nested = any(a.HasField("g") or a.graphs or a.HasField("sparse_tensor") or a.sparse_tensors for a in attributes)
    external = any(tensor.external_data or tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in tensors)
    return not (nested or external or file.functions or file.graph.sparse_initializer)


def _checksum(file: Any, text: str) -> str:
    """Of the record and the constants, whose bytes do not depend on the release of protobuf."""
    digest = hashlib.sha256(text.encode())
    for tensor in file.graph.initializer:
        digest.update(tensor.raw_data)
    return digest.hexdigest()
