"""Parquet and Feather, with the columns that a folder's name holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from neyman.data.arrow import strings
from neyman.data.columns import from_arrow, from_columns, require_width
from neyman.data.table import Table
from neyman.data.wanted import rows_in_a_piece
from neyman.errors import NeymanError
from neyman.io.readers import Request


def read_parquet(request: Request) -> Iterator[Table]:
    import pyarrow.parquet as pq

    # With a buffer, a row group of any size is read a page at a time.
    with _opened(request, "Parquet") as source, pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False) as file:
        names, partitions = _chosen(file.schema_arrow, request)
        batches = file.iter_batches(rows_in_a_piece(len(names)), columns=names)
        yield from _tables(batches, file.schema_arrow, names, partitions, request)


def read_feather(request: Request) -> Iterator[Table]:
    """Arrow's file format, or its stream format."""
    with _opened(request, "Feather") as source:
        start = source.read(5)
        source.seek(0)
        if start == b"ARROW":
            reader = pa.ipc.open_file(source)
            whole = map(reader.get_batch, range(reader.num_record_batches))
        else:
            whole = reader = pa.ipc.open_stream(source)
        names, partitions = _chosen(reader.schema, request)
        size = rows_in_a_piece(len(names))
        batches = (batch.slice(start, size) for batch in whole for start in range(0, len(batch), size))
        yield from _tables(map(_validated, batches), reader.schema, names, partitions, request)


@contextmanager
def _opened(request: Request, kind: str) -> Iterator[pa.NativeFile]:
    try:
        with pa.OSFile(str(request.path)) as source:
            yield source
    except (pa.ArrowException, OSError, KeyError) as error:
        raise NeymanError(f"Cannot read {request.place} as {kind}: {error}") from None


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow trusts the offsets in a file
    return batch


def _chosen(schema: pa.Schema, request: Request) -> tuple[list[str], dict[str, str]]:
    """A folder that the user has named gives a column only if a job needs it."""
    place, wanted = request.place, request.wanted
    needed = {
        k: own for k, own in place.partitions(len(place.address)).items() if k.casefold() in (wanted.needed or ())
    }
    partitions = {k: own for k, own in (needed | place.partitions(place.depth)).items() if k not in schema.names}
    chosen = wanted.among([*schema.names, *partitions])
    require_width(len(chosen), str(place))
    names = [name for name in chosen if name not in partitions] or schema.names[:1]
    return names, {name: own for name, own in partitions.items() if name in chosen}


def _tables(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, names: list[str], partitions: dict[str, str], request: Request
) -> Iterator[Table]:
    origin, is_text, batches = str(request.place), request.wanted.as_text, iter(batches)
    values = [strings([own]) for own in partitions.values()]
    one = from_columns(list(partitions), values, origin, True, is_text, decimals={})
    first = next(batches, None) or pa.Table.from_batches([], schema)
    for batch in chain([first], batches):
        table = from_arrow(batch.select(names).replace_schema_metadata(schema.metadata), origin, is_text)
        same = one.take(np.zeros(len(batch), int)) if partitions else one
        yield replace(table, columns={**table.columns, **same.columns}, written={**table.written, **same.written})
