"""Which format a file has, by its first bytes. Each reader is imported when its format is met, for a quick start."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from io import BufferedReader
from pathlib import Path
from typing import IO

from neyman.data.column_subset import ColumnSubset
from neyman.data.schema import Schema
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.growing import Growing
from neyman.io.places import Place, reaching
from neyman.io.readers import Request
from neyman.io.text.dialect import Dialect

# Long enough that no header of a text file starts alike. The name's ending only tells what a damaged file was.
_FORMATS = {
    "root:read_root": ((b"root\0",), (".root",)),
    "columnar:read_parquet": ((b"PAR1\x15",), (".parquet", ".pq")),
    "columnar:read_feather": ((b"ARROW1\0", b"\xff\xff\xff\xff"), (".feather", ".arrow", ".arrows")),
    "arrays:read_hdf5": ((b"\x89HDF",), (".h5", ".hdf5", ".hdf")),
    "arrays:read_numpy": ((b"\x93NUMPY",), (".npy", ".npz")),
    "sheets:read_workbook": ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx", ".ods")),
}
_PACKINGS = {"gzip": (b"\x1f\x8b",), "zstd": (b"\x28\xb5\x2f\xfd",), "bz2": tuple(b"BZh%d1AY" % k for k in range(10))}
_FIRST_BYTES = 512  # a zip archive names its first member within these


def read_pieces(place: Place, dialect: Dialect, subset: ColumnSubset, watched: Schema | None = None) -> Iterator[Table]:
    """Text that is `watched` is given as it arrives."""
    subset = subset.with_text(watched.text if watched else ())
    if place.is_pipe:
        with place.path.open("rb") if place.path else nullcontext(sys.stdin.buffer) as stream:
            yield from _of_text(stream, Request(place, "", dialect, subset), watched)
    elif place.growing:
        with BufferedReader(Growing(place.address)) as stream:
            yield from _of_text(stream, Request(place, "", dialect, subset), watched)
    elif _is_served_in_parts(place):
        yield from _read("root:read_root", Request(place, place.address, dialect, subset))
    else:
        with place.local() as path:
            yield from _of_file(Request(place, path, dialect, subset), watched)


def _of_file(request: Request, watched: Schema | None) -> Iterator[Table]:
    place, path = request.place, Path(request.path)
    if not path.is_file():
        raise NeymanError(f"{place} is not a regular file. Save its contents to one first.")
    try:
        with path.open("rb") as file:
            start = file.read(_FIRST_BYTES)
    except OSError as error:
        raise NeymanError(f"Cannot read {place}: {error.strerror}.") from None
    if not start:
        raise NeymanError(f"{place} is empty.")
    by_bytes = (name for name, (starts, _) in _FORMATS.items() if start.startswith(starts))
    by_name = (name for name, (_, endings) in _FORMATS.items() if str(place).lower().endswith(endings))
    is_npz = start.startswith(b"PK") and b".npy" in start
    if reader := "arrays:read_numpy" if is_npz else next(by_bytes, None) or next(by_name, None):
        yield from _read(reader, request)
        return
    import pyarrow as pa

    packing = next((name for name, starts in _PACKINGS.items() if start.startswith(starts)), None)
    with BufferedReader(pa.input_stream(path, compression=packing)) as stream:
        yield from _of_text(stream, request, watched)


def _read(reader: str, request: Request) -> Iterator[Table]:
    return pkgutil.resolve_name(f"neyman.io.readers.{reader}")(request)


def _of_text(stream: IO[bytes], request: Request, watched: Schema | None) -> Iterator[Table]:
    from neyman.io.text.reading import read_text

    if request.place.part:
        raise NeymanError(f"{request.place} is text, and has no part {request.place.part!r}.")
    return read_text(stream, str(request.place), request.dialect, request.subset, watched)


def _is_served_in_parts(place: Place) -> bool:
    """Of a ROOT file, uproot can then fetch the wanted branches alone."""
    if place.path or ".root" not in str(place):
        return False
    with reaching(place.address) as (system, path):
        return system.cat_file(path, 0, 5) == b"root\0"
