"""One sample from those of several processes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.process_rows import ProcessRows
from neyman.data.sample import DrawnFrom, Sample
from neyman.data.table import Table, concatenate
from neyman.errors import NeymanError
from neyman.text import listing


def joined_processes(samples: Mapping[str, Sample], subset: ColumnSubset) -> Sample:
    """Each of the samples is one process already. The table has the columns that all of them have."""
    parts = list(samples.values())
    known = [own.processes for own in parts if own.processes]
    weights = tuple(dict.fromkeys(name for own in known for name in own.weight_columns))
    tables = {name: own.table for name, own in samples.items()}
    odd = _odd_columns(tables, subset, weights)
    processes = ProcessRows(
        tuple(samples),
        np.repeat(np.arange(len(parts), dtype=np.int32), [len(own) for own in parts]),
        weights,
        tuple(cut for cut in known[0].cuts if all(cut in own.cuts for own in known)),
        tuple(name for name in odd if name not in weights),
        sum(own.variance for own in known),
    )
    origin = listing(samples, 3) if len(parts) > 1 else parts[0].table.origin
    table = concatenate([_without(odd, own, list(tables.values())) for own in tables.values()], origin)
    shared = parts[0].weight_column if len({own.weight_column for own in parts}) == 1 else None
    return Sample(
        table, np.concatenate([own.weights for own in parts]), shared, drawn_from=_drawn(parts), processes=processes
    )


def _odd_columns(tables: Mapping[str, Table], subset: ColumnSubset, weights: Sequence[str]) -> list[str]:
    """Those that some process lacks. That is an error if the job needs one, or if columns go by position."""
    (first_name, first), *others = tables.items()
    for name, table in others:
        if table.named != first.named or (not table.named and len(table.columns) != len(first.columns)):
            raise NeymanError(
                f"The processes {first_name!r} and {name!r} need the same columns, "
                f"but have {listing(first.columns)} and {listing(table.columns)}."
            )
    every = dict.fromkeys(column for table in tables.values() for column in table.columns)
    lacking = {column: [name for name, table in tables.items() if not table.find(column)] for column in every}
    odd = [column for column in every if lacking[column]]
    for column in odd:
        if subset.requires(column) and column not in weights:
            raise NeymanError(f"The process {listing(lacking[column])} lacks the column {column!r}.")
    return odd


def _without(odd: Sequence[str], table: Table, every: Sequence[Table]) -> Table:
    """A derived column keeps its expression only if that is the same in all."""
    alike = {k: text for k, text in table.definitions.items() if all(own.definitions.get(k) == text for own in every)}
    if not odd:
        return replace(table, definitions=alike)
    columns, written = ({k: v for k, v in own.items() if k not in odd} for own in (table.columns, table.written))
    if not columns:
        raise NeymanError(f"The processes have no column in common. {table.origin} has {listing(table.columns)}.")
    return replace(table, columns=columns, written=written, matrix=None, definitions=alike)


def _drawn(parts: Sequence[Sample]) -> DrawnFrom | None:
    if not any(own.drawn_from for own in parts):
        return None
    each = [own.drawn_from or {"rows": len(own), "files": max(len(own.table.source_files), 1)} for own in parts]
    return {"rows": sum(own["rows"] for own in each), "files": sum(own["files"] for own in each)}
