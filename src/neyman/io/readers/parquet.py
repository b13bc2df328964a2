"""Parquet, through Arrow."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from neyman.data.table import Table, from_columns, require_width
from neyman.data.wanted import Wanted, rows_in_a_piece
from neyman.errors import NeymanError
from neyman.io.readers.arrow import to_numpy


def read_parquet(path: Path, wanted: Wanted) -> Iterator[Table]:
    try:
        # With a buffer, a row group of any size is read a page at a time.
        with pa.OSFile(str(path)) as source, pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False) as file:
            flat = [column.name for column in file.schema_arrow if not pa.types.is_nested(column.type)]
            names = wanted.among([name for name in flat if not name.startswith("__index_level_")])  # pandas' row labels
            require_width(len(names), str(path))
            batches = file.iter_batches(rows_in_a_piece(len(names)), columns=names)
            for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                yield from_columns(names, [to_numpy(batch[name]) for name in names], str(path), typed=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, KeyError) as error:
        raise NeymanError(f"Cannot read {path} as Parquet: {error}") from None
