"""Parquet and Feather, with the columns that a folder's name holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from neyman.data.arrow import strings
from neyman.data.column_subset import rows_in_a_piece
from neyman.data.columns import from_arrow, from_columns, require_width
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.readers import Request


def read_parquet(request: Request) -> Iterator[Table]:
    import pyarrow.parquet as pq

    # With a buffer, a row group of any size is read a page at a time.
    with _opened(request, "Parquet") as source, pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False) as file:
        yield from _tables(file.schema_arrow, lambda names, size: file.iter_batches(size, columns=names), request)


def read_feather(request: Request) -> Iterator[Table]:
    """Arrow's file format, or its stream format."""

    def batches(names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # Arrow trusts the offsets in a file
            yield from (batch.slice(start, size) for start in range(0, len(batch), size))

    with _opened(request, "Feather") as source:
        is_file = source.read_at(5, 0) == b"ARROW"
        source.seek(0)
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source)
        yield from _tables(reader.schema, batches, request)


@contextmanager
def _opened(request: Request, kind: str) -> Iterator[pa.NativeFile]:
    try:
        with pa.OSFile(str(request.path)) as source:
            yield source
    except (pa.ArrowException, OSError, KeyError) as error:
        raise NeymanError(f"Cannot read {request.place} as {kind}: {error}") from None


def _tables(
    schema: pa.Schema, read: Callable[[list[str], int], Iterator[pa.RecordBatch]], request: Request
) -> Iterator[Table]:
    """`read` gives batches of the named columns, with so many rows at most."""
    place, subset = request.place, request.subset
    partitions = {k: own for k, own in place.partitions(subset.needed or ()).items() if k not in schema.names}
    chosen = subset.among([*schema.names, *partitions])
    require_width(len(chosen), str(place))
    names = [name for name in chosen if name not in partitions] or schema.names[:1]
    folders = {name: strings([own]) for name, own in partitions.items() if name in chosen}
    one = from_columns(list(folders), list(folders.values()), str(place), True, subset.as_text, decimals={})
    batches = read(names, rows_in_a_piece(len(names)))
    for batch in chain([next(batches, None) or pa.Table.from_batches([], schema)], batches):
        table = from_arrow(batch.select(names).replace_schema_metadata(schema.metadata), str(place), subset.as_text)
        same = one.take(np.zeros(len(batch), int)) if folders else one
        yield replace(table, columns={**table.columns, **same.columns}, written={**table.written, **same.written})
