"""Arrow arrays as columns of a Table."""

import numpy as np
import pyarrow as pa

from neyman.data.spellings import spelled


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode())
    if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and not array.null_count:
        return np.from_dlpack(array)  # Arrow's to_numpy would import pandas
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or (pa.types.is_boolean(kind) and array.null_count):
        array = array.cast(pa.float64())
    if pa.types.is_primitive(array.type) and not pa.types.is_time(kind):
        return array.to_numpy(zero_copy_only=False)
    if isinstance(kind, pa.BaseExtensionType):
        return to_numpy(array.storage)
    codes = array.dictionary_encode(null_encoding="encode")  # each distinct text is spelled once
    return np.array([spelled(text) for text in codes.dictionary.to_pylist()], object)[to_numpy(codes.indices)]
