"""NumPy and HDF5 files: named arrays, of which one holds the rows or several hold a column each."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neyman.data.column_subset import rows_in_a_piece
from neyman.data.columns import from_array, from_columns, require_width
from neyman.data.table import Table
from neyman.errors import NeymanError, warn
from neyman.io.readers import Request
from neyman.text import listing

if TYPE_CHECKING:
    import h5py


def read_numpy(request: Request) -> Iterator[Table]:
    path, part = Path(request.path), request.place.part
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays: dict[str, np.ndarray | _Mapped] = {"": _Mapped(path, loaded.shape)}
        else:
            with loaded:
                arrays = {name: loaded[name] for name in loaded if part not in loaded or name == part}
    except ValueError, EOFError, zipfile.BadZipFile:
        raise NeymanError(f"{request.place} is damaged, or holds pickled objects, which are never loaded.") from None
    yield from _pieces(arrays, request)


def read_hdf5(request: Request) -> Iterator[Table]:
    import h5py
    import hdf5plugin  # noqa: F401  (it registers Blosc, LZ4, Zstandard and other filters)

    try:
        with h5py.File(request.path, "r") as file:
            items, part = dict(_items(file, "", ())), (request.place.part or "").strip("/")
            frames = [name for name, item in items.items() if "pandas_type" in item.attrs and part in ("", name)]
            if len(frames) == 1:
                yield from _frame_pieces(items[frames[0]], str(request.place))
            else:
                datasets = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
                yield from _pieces(datasets, request)
    except (OSError, KeyError, RuntimeError, TypeError) as error:
        raise NeymanError(f"Cannot read {request.place} as HDF5: {error}") from None


def _items(item: h5py.HLObject, name: str, above: tuple[h5py.HLObject, ...]) -> Iterator[tuple[str, h5py.HLObject]]:
    """Under each of its names, which h5py's own walk does not give for what is linked."""
    yield name, item
    for key, own in item.items() if hasattr(item, "items") and item not in above else ():
        if own is None:
            warn(f"Left out: {key!r}, whose link in {item.file.filename} leads nowhere.")
        else:
            yield from _items(own, f"{name}/{key}".lstrip("/"), (*above, item))


class _Mapped:
    """Maps the file anew for each slice, since the pages of a lasting map would pile up in memory."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self._path, self.shape = path, shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.array(np.load(self._path, mmap_mode="r")[rows])


def _pieces(arrays: Mapping[str, np.ndarray | _Mapped | h5py.Dataset], request: Request) -> Iterator[Table]:
    path, part, subset = request.place, (request.place.part or "").strip("/"), request.subset
    inside = {name: array for name, array in arrays.items() if not part or f"{name}/".startswith(f"{part}/")}
    chosen = {name: array for name, array in inside.items() if array.shape}  # a lone number is a note, not a column
    groups = {name.rpartition("/")[0] for name in chosen}
    if len(chosen) == 1:
        (array,) = chosen.values()
        for rows in _slices(array.shape[0], int(np.prod(array.shape[1:])) * len(array[:0].dtype.names or "1")):
            yield from_array(array[rows], str(path), subset.as_text)
    elif len(groups) == 1 and all(len(array.shape) == 1 for array in chosen.values()):
        columns = {name.rpartition("/")[2]: array for name, array in chosen.items()}
        names = subset.among(list(columns))
        if len(lengths := {columns[name].shape[0] for name in names}) > 1:
            raise NeymanError(
                f"The arrays of {path} differ in length. Choose one of {listing(chosen)}, as in {path}:NAME."
            )
        for rows in _slices(lengths.pop(), len(names)):
            yield from_columns(names, [columns[name][rows] for name in names], str(path), True, subset.as_text)
    elif choices := sorted({*arrays, *(name.rpartition("/")[0] for name in arrays)} - {""}):
        raise NeymanError(
            f"Which array or group of {path} is meant? Choose one of {listing(choices)}, as in {path}:NAME."
        )
    else:
        raise NeymanError(f"{path} holds no array of rows.")


def _frame_pieces(group: h5py.Group, path: str) -> Iterator[Table]:
    """As `DataFrame.to_hdf` writes it by default: a 2-D block of columns for each type."""
    blocks = [name.removesuffix("_items") for name in group if name.endswith("_items")]
    values = [group[f"{block}_values"] for block in blocks]
    if not blocks or any(own.ndim != 2 or own.dtype.kind not in "fiub" for own in values):
        raise NeymanError(
            f"{path} holds a pandas table with pickled parts, which are never loaded. Save it as Parquet."
        )
    order, *items = ([_name(raw) for raw in group[key][:]] for key in ("axis0", *(f"{b}_items" for b in blocks)))
    require_width(len(order), path)
    for rows in _slices(len(values[0]), len(order)):
        columns = {
            name: column for names, own in zip(items, values) for name, column in zip(names, _typed(own, rows).T)
        }
        yield from_columns(order, [columns[name] for name in order], path, order != list(range(len(order))))


def _typed(block: h5py.Dataset, rows: slice) -> np.ndarray:
    """pandas stores times as whole numbers, and truths as bit fields, which HDF5 does not convert."""
    import h5py

    if isinstance(stored := block.id.get_type(), h5py.h5t.TypeBitfieldID):
        truths, space = np.empty((len(range(len(block))[rows]), block.shape[1]), np.uint8), block.id.get_space()
        space.select_hyperslab((rows.start, 0), truths.shape)
        block.id.read(h5py.h5s.create_simple(truths.shape), space, truths, stored)
        return truths.astype(bool)
    kind = str(_name(block.attrs.get("value_type", "")))
    return (
        block[rows].view("M8[ns]") if kind == "datetime64" else block[rows].view(kind) if "64[" in kind else block[rows]
    )


def _name(raw: object) -> object:
    return raw.decode() if isinstance(raw, bytes) else raw


def _slices(rows: int, width: int) -> Iterator[slice]:
    size = rows_in_a_piece(width)
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))
