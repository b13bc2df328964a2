"""A reference sample as part of a saved test."""

import base64
import io
from dataclasses import replace
from typing import TypedDict

import numpy as np

from neyman.data.expressions import Typed
from neyman.data.process_rows import ProcessRows
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import NeymanError


class _Processes(TypedDict):
    names: list[str]
    weight_columns: list[str]
    left_out: list[str]


class ReferenceRecord(TypedDict):
    columns: list[str]
    written: list[str]  # those that also keep their text
    named: bool
    index: list[str]
    row_shape: list[int]
    weight_column: str | None
    label_column: str | None
    processes: _Processes | None
    cuts: list[str]
    arrays: str  # a NumPy archive in Base64: the columns, the texts, the weights and each row's process, in this order


def record_of(sample: Sample, further: list[str]) -> ReferenceRecord:
    """`further` may name elements of lists, which are then kept as columns."""
    table, own, archive = sample.table, sample.processes, io.BytesIO()
    names = list(dict.fromkeys([*table.columns, *filter(None, map(table.find, table.listed(further)))]))
    arrays = [*(table[name] for name in names), *table.written.values(), sample.weights, *([own.of_row] if own else ())]
    np.savez_compressed(archive, *(array.astype(str) if array.dtype == object else array for array in arrays))
    processes: _Processes | None = None
    if own:
        processes = {"names": [*own.names], "weight_columns": [*own.weight_columns], "left_out": [*own.left_out]}
    return {
        "columns": names,
        "written": list(table.written),
        "named": table.named,
        "index": sorted(table.index),
        "row_shape": list(table.row_shape),
        "weight_column": sample.weight_column,
        "label_column": sample.label_column,
        "processes": processes,
        "cuts": list(sample.cuts),
        "arrays": base64.b64encode(archive.getvalue()).decode(),
    }


def sample_from(record: ReferenceRecord, origin: str) -> Sample:
    try:
        with np.load(io.BytesIO(base64.b64decode(record["arrays"])), allow_pickle=False) as archive:
            arrays = iter([own.astype(object) if own.dtype.kind == "U" else own for own in archive.values()])
    except ValueError, OSError, EOFError:
        raise NeymanError(f"{origin} is damaged: its reference cannot be read.") from None
    columns, written = (dict(zip(names, arrays)) for names in (record["columns"], record["written"]))
    shape, index = tuple(record["row_shape"]), frozenset(record["index"])
    table, weights = Table(columns, origin, record["named"], None, shape, written=written, index=index), next(arrays)
    processes, cuts = None, tuple(map(Typed, record["cuts"]))
    if own := record["processes"]:
        processes = ProcessRows(
            tuple(own["names"]), next(arrays), tuple(own["weight_columns"]), cuts, tuple(own["left_out"])
        )
    elif cuts:
        table = replace(table, cut=cuts[0])
    return Sample(table, weights, record["weight_column"], record["label_column"], processes=processes)
