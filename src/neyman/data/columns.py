"""Columns from anywhere, as a Table. Plain NumPy numbers stay as they are, and all else goes through Arrow."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from neyman.data.jagged import Jagged, Lists
from neyman.data.table import Table
from neyman.errors import NeymanError, warn
from neyman.parallel import in_threads
from neyman.text import listing

if TYPE_CHECKING:
    import pyarrow as pa

    from neyman.data.nested import Leaf

MAX_COLUMNS = 20_000
_ROWS_FOR_THREADS = 5000
IsText = Callable[[str], bool]


def from_columns(
    names: Sequence[object],
    columns: Sequence[object],
    origin: str,
    named: bool = True,
    is_text: IsText = lambda name: False,
    decimals: Mapping[str, str | None] | None = None,
) -> Table:
    """Text becomes numbers or times where it can, unless `is_text`. A text file gives its columns' `decimals` marks."""
    require_width(len(names), origin)
    cleaned = [str(name).strip() for name in names] if named else positional_names(len(names), origin)
    leaves = [leaf for name, own in zip(cleaned, columns) for leaf in _leaves(name, own, origin)]
    if repeated := [name for name, count in Counter(name for name, _ in leaves).items() if count > 1]:
        raise NeymanError(f"{origin} has more than one column named {listing(repeated)}.")
    lists = {name: own for name, own in leaves if isinstance(own, Lists)}
    if len(lengths := {len(own.counts if isinstance(own, Lists) else own) for _, own in leaves if own is not None}) > 1:
        raise NeymanError(f"The columns of {origin} differ in length.")
    warn_of_unread([name for name, own in leaves if own is None], origin)
    flat = {name: own for name, own in leaves if own is not None and not isinstance(own, Lists)}
    rows, written = max(lengths, default=0), {}

    def column(name: str) -> np.ndarray:
        if isinstance(flat[name], np.ndarray):
            return flat[name]
        from neyman.data.arrow import to_numpy
        from neyman.data.conversion import as_written, converted, is_respelled

        values = to_numpy(flat[name]) if is_text(name) else converted(flat[name], (decimals or {}).get(name))
        if (values == "").any() if values.dtype == object else decimals is None or is_respelled(flat[name], values):
            written[name] = as_written(flat[name])
        return values

    heavy = rows > _ROWS_FOR_THREADS and not all(isinstance(own, np.ndarray) for own in flat.values())
    values = dict(zip(flat, (in_threads if heavy else map)(column, flat)))
    table = Table(values, origin, named, written=written, typed=decimals is None)
    return with_lists(table, Jagged(frozenset(lists), lists.__getitem__), rows) if lists else table


def from_arrow(source: pa.Table | pa.RecordBatch, origin: str, is_text: IsText) -> Table:
    """An Arrow table or batch. A pandas index that has a name is no feature, and one that has none is no column."""
    index = [own for own in (source.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(own, str)]
    kept = [(name, own) for name, own in zip(source.schema.names, source.columns) if name[:14] != "__index_level_"]
    table = from_columns([name for name, _ in kept], [own for _, own in kept], origin, True, is_text)
    return replace(table, index=frozenset(index))


def from_array(array: np.ndarray, origin: str, is_text: IsText = lambda name: False) -> Table:
    if array.dtype.names:
        return from_columns(array.dtype.names, [array[name] for name in array.dtype.names], origin, True, is_text)
    if array.ndim == 0:
        raise NeymanError(f"{origin} must be an array of rows, a frame or a path, not {array.item()!r:.80}.")
    matrix = array.reshape(len(array), int(np.prod(array.shape[1:])))
    names = positional_names(matrix.shape[1], origin)
    if matrix.dtype.kind not in "fiub" or np.ma.isMaskedArray(matrix):
        return from_columns(names, list(matrix.T), origin, False, is_text)
    matrix = np.asarray(matrix)
    return Table(dict(zip(names, matrix.T)), origin, False, matrix, array.shape[1:] if array.ndim > 2 else ())


def with_lists(table: Table, lists: Jagged, rows: int, first: int = 0) -> Table:
    """A table takes its length from a flat column, so one with none gets the numbers of its entries."""
    return replace(table, columns=table.columns or {"entry": np.arange(first, first + rows)}, jagged=lists)


def warn_of_unread(names: Sequence[str], origin: str) -> None:
    if names:
        warn(f"Left out of {origin}: {listing(names, 6)}, which hold neither numbers, text nor lists of numbers.")


def require_width(count: int, origin: str) -> None:
    if count > MAX_COLUMNS:
        raise NeymanError(f"{origin} has {count:,} columns and the limit is {MAX_COLUMNS:,}. Is it transposed?")


def positional_names(count: int, origin: str) -> list[str]:
    require_width(count, origin)
    return [f"x{position}" for position in range(count)]


def _leaves(name: str, values: object, origin: str) -> Iterator[tuple[str, Leaf]]:
    if (
        isinstance(values, np.ndarray)
        and values.ndim == 1
        and values.dtype.kind in "fiubmM"
        and not np.ma.is_masked(values)
    ):
        yield name, np.ma.getdata(values)
        return
    from neyman.data.nested import as_arrow, leaves

    if (array := as_arrow(values)) is None:
        raise NeymanError(f"Column {name!r} of {origin} must hold one real number, one text or one list in each row.")
    yield from leaves(name, array)
