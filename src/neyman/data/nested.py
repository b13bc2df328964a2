"""Any column as an Arrow array, and that as flat columns and lists."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.arrow import in_one_piece, strings, to_numpy
from neyman.data.jagged import Lists
from neyman.data.spellings import spelled

type Leaf = np.ndarray | pa.Array | Lists | None  # an Arrow array holds text; None cannot be read
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType


def as_arrow(values: object) -> pa.Array | None:
    """None for what is no column. Values of several types are spelled out, for the converter to judge."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return in_one_piece(values)
    if isinstance(values, str | bytes | set | Mapping) or not hasattr(values, "__len__"):
        return None
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "cV" or not values.ndim:
            return None
        values = values.astype(values.dtype.newbyteorder("=")) if not values.dtype.isnative else values
        values = list(values) if values.ndim > 1 else values
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        streams = hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc")
        array = in_one_piece(pa.chunked_array(values) if streams else pa.array(values, from_pandas=True))
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not getattr(kind, "extension_name", "").startswith("pandas."):  # periods and intervals are categories
            return array
    items = list(cast(Iterable[object], values))  # it may have no __iter__, but positions alone
    return None if any(isinstance(own, complex | list | np.ndarray) for own in items) else strings(map(spelled, items))


def leaves(name: str, array: pa.Array) -> Iterator[tuple[str, Leaf]]:
    """A field is `name.field`."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from leaves(name, array.storage)
    elif pa.types.is_dictionary(kind):
        words = array.dictionary
        yield from leaves(name, (words.cast(pa.large_string()) if _is_text(words.type) else words).take(array.indices))
    elif pa.types.is_struct(kind):
        for field, own in zip(kind, array.flatten()):
            yield from leaves(f"{name}.{field.name}", own)
    elif isinstance(kind, _LISTS) and not pa.types.is_map(kind):
        counts = np.nan_to_num(to_numpy(pc.list_value_length(array))).astype(int)
        for inner, own in leaves(name, array.flatten()):
            yield inner, Lists(counts, own) if isinstance(own, np.ndarray) and own.dtype.kind in "fiub" else None
    elif pa.types.is_nested(kind):
        yield name, None
    elif _is_text(kind):
        yield name, array.cast(pa.large_string()) if pa.types.is_string_view(kind) else array
    elif pa.types.is_decimal(kind):
        yield name, to_numpy(array.cast(pa.float64())) if kind.scale else array.cast(pa.string())
    else:
        column = to_numpy(array)
        yield name, strings(column) if column.dtype == object else column


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
