"""Between Arrow's arrays and NumPy's. By their buffers, since Arrow's own ways import pandas, for half a second."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from neyman.data.joining import fits_floats
from neyman.data.spellings import spelled


def strings(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def from_numpy(column: np.ndarray, nan_is_null: bool = True) -> pa.Array:
    if column.dtype == object:
        return strings(column).cast(pa.string())
    column = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
    if column.dtype.kind in "mM":
        return pa.array(column, from_pandas=True)
    present = np.packbits(column == column, bitorder="little") if nan_is_null else None
    data = np.packbits(column, bitorder="little") if column.dtype == bool else column
    buffers = [None if own is None else pa.py_buffer(own) for own in (present, data)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers)


def to_numpy(array: pa.Array | pa.ChunkedArray, spell: Callable[[str | None], str] = spelled) -> np.ndarray:
    """A flat array, as a column of a Table. Whole numbers with gaps become floats, if floats can hold them."""
    array, kind = in_one_piece(array), array.type
    if pa.types.is_boolean(kind):
        digits = to_numpy(array.cast(pa.uint8()))
        return digits if array.null_count else digits.view(bool)
    if pa.types.is_null(kind):
        return np.full(len(array), np.nan)
    if not pa.types.is_primitive(kind) or pa.types.is_time(kind) or pa.types.is_interval(kind):
        codes = array.dictionary_encode(null_encoding="encode")  # each distinct text is spelled once
        return np.array([spell(text) for text in codes.dictionary.to_pylist()], object)[to_numpy(codes.indices)]
    values = _values(array)
    if not array.null_count:
        return values
    gaps = to_numpy(array.is_null())
    if values.dtype.kind in "iu" and not fits_floats(values[~gaps]):
        return to_numpy(array.cast(pa.string()))
    return np.where(gaps, np.array("NaT", values.dtype) if values.dtype.kind in "mM" else np.nan, values)


def bytes_of(texts: pa.Array) -> bytes:
    """End to end, and for a slice with those around it."""
    return (texts.buffers()[2] or pa.py_buffer(b"")).to_pybytes()


def in_one_piece(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays([*array.chunks, pa.nulls(0, array.type)])


def _values(array: pa.Array) -> np.ndarray:
    """With anything in the places of nulls."""
    kind = array.type
    if pa.types.is_date(kind):
        own = np.dtype("i4" if pa.types.is_date32(kind) else "M8[ms]")
    elif pa.types.is_temporal(kind):
        own = np.dtype(f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    else:
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        own = np.dtype(f"{letter}{kind.byte_width}")
    values = np.frombuffer(array.buffers()[1] or b"", own, len(array), array.offset * own.itemsize)
    return values.astype("M8[D]") if pa.types.is_date(kind) else values
