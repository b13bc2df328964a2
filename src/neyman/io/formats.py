"""Which format a file has, by its first bytes. Each reader is imported when its format is met, for a quick start."""

import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import NamedTuple, cast

from neyman.data.column_subset import ColumnSubset
from neyman.data.schema import Schema
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.growing import Growing
from neyman.io.places import Place, reaching
from neyman.io.readers import Request
from neyman.io.text.dialect import Dialect


class Format(NamedTuple):
    reader: str  # as "module:function", from a `Request` to its tables
    start: bytes | None  # a pattern for the first bytes, long enough that no text starts alike
    endings: tuple[str, ...]  # of the name, which count only where no format knows the first bytes


_ROOT = Format("neyman.io.readers.root:read_root", b"root\0", (".root",))
# The first that fits is taken, and a file that fits none is text.
FORMATS = [
    _ROOT,
    Format("neyman.io.readers.columnar:read_parquet", b"PAR1\x15", (".parquet", ".pq")),
    Format("neyman.io.readers.columnar:read_feather", b"ARROW1\0|\xff{4}", (".feather", ".arrow", ".arrows")),
    Format("neyman.io.readers.arrays:read_hdf5", b"\x89HDF", (".h5", ".hdf5", ".hdf")),
    Format("neyman.io.readers.arrays:read_numpy", b"\x93NUMPY|PK.*[.]npy", (".npy", ".npz")),
    Format("neyman.io.readers.sheets:read_workbook", b"PK\x03\x04|\xd0\xcf\x11\xe0", (".xlsx", ".ods")),
]
_PACKINGS = {"gzip": (b"\x1f\x8b",), "zstd": (b"\x28\xb5\x2f\xfd",), "bz2": tuple(b"BZh%d1AY" % k for k in range(10))}
_FIRST_BYTES = 512  # a zip archive names its first member within these


def read_pieces(place: Place, dialect: Dialect, subset: ColumnSubset, watched: Schema | None = None) -> Iterator[Table]:
    """Text that is `watched` is given as it arrives."""
    subset = subset.with_text(watched.text if watched else ())
    if place.is_pipe:
        with place.path.open("rb") if place.path else nullcontext(cast(BufferedReader, sys.stdin.buffer)) as stream:
            yield from _of_text(stream, Request(place, "", dialect, subset), watched)
    elif place.growing:
        with BufferedReader(Growing(place.address)) as stream:
            yield from _of_text(stream, Request(place, "", dialect, subset), watched)
    elif _is_served_in_parts(place):
        yield from _read(_ROOT, Request(place, place.address, dialect, subset))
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
    by_bytes = (own for own in FORMATS if own.start and re.match(own.start, start, re.DOTALL))
    by_name = (own for own in FORMATS if str(place).lower().endswith(own.endings))
    if known := next(by_bytes, None) or next(by_name, None):
        yield from _read(known, request)
        return
    import pyarrow as pa

    packing = next((name for name, starts in _PACKINGS.items() if start.startswith(starts)), None)
    with BufferedReader(pa.input_stream(path, compression=packing)) as stream:
        yield from _of_text(stream, request, watched)


def _read(known: Format, request: Request) -> Iterator[Table]:
    return pkgutil.resolve_name(known.reader)(request)


def _of_text(stream: BufferedIOBase, request: Request, watched: Schema | None) -> Iterator[Table]:
    from neyman.io.text.reading import read_text

    if request.place.part:
        raise NeymanError(f"{request.place} is text, and has no part {request.place.part!r}.")
    return read_text(stream, str(request.place), request.dialect, request.subset, watched)


def _is_served_in_parts(place: Place) -> bool:
    """Of a ROOT file, uproot can then fetch the wanted branches alone."""
    if place.path or ".root" not in str(place):
        return False
    # fsspec raises ValueError for a read past the start, if the server can only send the whole file.
    with reaching(place.address) as (system, path), suppress(ValueError), system.open(path, cache_type="none") as file:
        file.seek(1)
        return b"r" + file.read(4) == _ROOT.start
    return False
