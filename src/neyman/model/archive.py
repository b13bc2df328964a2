"""The file format: an ONNX graph whose metadata holds one JSON record. docs/format.md describes it."""

import hashlib
import json
import os

from google.protobuf.message import DecodeError

from neyman.errors import NeymanError
from neyman.io.outputs import replacing
from neyman.io.places import as_path
from neyman.model.messages import ModelProto
from neyman.model.migration import migrate
from neyman.model.records import Saved

FORMAT_VERSION = 8
_RECORD, _CHECKSUM = "neyman", "neyman_sha256"


def write_archive(path: str | os.PathLike[str], graph: bytes, record: Saved) -> None:
    file = ModelProto.FromString(graph)
    text = json.dumps({"format": FORMAT_VERSION, **record}, ensure_ascii=False, allow_nan=False)
    file.metadata_props.add(key=_RECORD, value=text)
    body = file.SerializeToString()
    with replacing(path) as output:
        output.write(body + _seal(body))


def read_archive(path: str | os.PathLike[str]) -> tuple[bytes, Saved]:
    try:
        # Parsing the bytes, unlike onnx.load, never opens another file.
        file = ModelProto.FromString(contents := as_path(path).read_bytes())
    except OSError as error:
        raise NeymanError(f"Cannot read {path}: {error.strerror}.") from None
    except DecodeError:
        raise NeymanError(f"{path} is damaged or truncated, or is not an ONNX file.") from None
    metadata = {entry.key: entry.value for entry in file.metadata_props}
    if _RECORD not in metadata:
        raise NeymanError(f"{path} was not written by neyman, or is truncated: it has no neyman metadata.")
    try:
        record = json.loads(metadata[_RECORD])
        newer = record["format"] > FORMAT_VERSION
    except ValueError, KeyError, TypeError:
        raise NeymanError(f"{path} is damaged: its metadata cannot be read.") from None
    if newer:
        raise NeymanError(f"{path} has format {record['format']}, newer than {FORMAT_VERSION}. Upgrade neyman.")
    if not _self_contained(file):
        raise NeymanError(f"{path} refers to data outside itself, or nests other graphs, which neyman never writes.")
    body = contents[: -len(_seal(b""))]
    sealed = contents == body + _seal(body)
    if not (sealed if record["format"] >= 3 else metadata.get(_CHECKSUM) == _of_constants(file, metadata[_RECORD])):
        raise NeymanError(
            f"{path} is damaged or truncated, or was changed after it was saved: its checksum does not match."
        )
    del file.metadata_props[:]
    migrate(record)
    return file.SerializeToString(), record


def _self_contained(file: ModelProto) -> bool:
    attributes = [attribute for node in file.graph.node for attribute in node.attribute]
    tensors = [*file.graph.initializer, *(tensor for a in attributes for tensor in (a.t, *a.tensors))]
    nested = any(a.HasField("g") or a.graphs or a.HasField("sparse_tensor") or a.sparse_tensors for a in attributes)
    external = any(tensor.external_data or tensor.data_location for tensor in tensors)
    return not (nested or external or file.functions or file.graph.sparse_initializer)


def _seal(body: bytes) -> bytes:
    """A last entry of metadata, with the checksum of every byte before it. Protobuf merges joined messages."""
    seal = ModelProto()
    seal.metadata_props.add(key=_CHECKSUM, value=hashlib.sha256(body).hexdigest())
    return seal.SerializeToString()


def _of_constants(file: ModelProto, text: str) -> str:
    """The checksum of formats 1 and 2, which left the graph's nodes out."""
    digest = hashlib.sha256(text.encode())
    for tensor in file.graph.initializer:
        digest.update(tensor.raw_data)
    return digest.hexdigest()
