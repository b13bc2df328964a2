"""Tables of results, written a piece at a time."""

import csv
import io
import os
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, TextIO

import numpy as np

from neyman.data.joining import as_type, common_type
from neyman.errors import NeymanError
from neyman.hints import Json
from neyman.io.outputs import replacing
from neyman.io.places import PathLike, as_path
from neyman.text import listing

if TYPE_CHECKING:
    import pyarrow as pa

Columns = Mapping[str, np.ndarray]


def write_table(path: PathLike, pieces: Iterable[Columns]) -> None:
    """In the format that the file's name ends in."""
    suffix, pieces = as_path(path).suffix.lower(), map(_widened, pieces)
    with replacing(path) as file:
        if suffix in _DELIMITERS:
            _write_text(file, pieces, _DELIMITERS[suffix])
            return
        with tempfile.TemporaryFile(dir=as_path(path).parent) as spool:
            _WRITERS[suffix](file, _Spooled.of(pieces, spool))


def print_table(pieces: Iterable[Columns], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    for number, columns in enumerate(map(_for_csv, pieces)):
        writer.writerows([columns] * (number == 0))
        writer.writerows(zip(*(_times_as_text(column).tolist() for column in columns.values())))


def json_columns(pieces: Iterable[Columns]) -> dict[str, list[Json]]:
    """Plain lists, with null for a missing number."""
    lists: dict[str, list[Json]] = {}
    for columns in pieces:
        for name, column in columns.items():
            lists.setdefault(name, []).extend(v if v == v else None for v in _times_as_text(column).tolist())
    return lists


@dataclass(frozen=True)
class _Spooled:
    """Pieces that wait on disk until each column's type is known: a late gap turns whole numbers into floats."""

    spool: IO[bytes]
    sizes: list[int]
    types: dict[str, np.dtype]

    @classmethod
    def of(cls, pieces: Iterable[Columns], spool: IO[bytes]) -> _Spooled:
        sizes, seen = [], dict[str, list[np.ndarray]]()
        for columns in pieces:
            sizes.append(len(next(iter(columns.values()))))
            for name, column in columns.items():
                whole = column.dtype.kind in "iu" and len(column)
                seen.setdefault(name, []).append(
                    column[[column.argmin(), column.argmax()]] if whole else column[:1].copy()
                )
            pickle.dump(list(columns.values()), spool, pickle.HIGHEST_PROTOCOL)
        return cls(spool, sizes, {name: common_type(own) for name, own in seen.items()})

    def __iter__(self) -> Iterator[Columns]:
        self.spool.seek(0)
        for _ in self.sizes:
            yield {name: as_type(own, kind) for (name, kind), own in zip(self.types.items(), pickle.load(self.spool))}


def _write_text(file: IO[bytes], pieces: Iterable[Columns], delimiter: str) -> None:
    from pyarrow.csv import WriteOptions, write_csv

    for number, columns in enumerate(map(_for_csv, pieces)):
        if not number:
            csv.writer(header := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerow(columns)
            file.write(header.getvalue().encode())
        # Alone on its line, a missing value is spelled nan, since readers pass over empty lines.
        table = _arrow_table(columns, nan_is_null=len(columns) > 1)
        write_csv(table, file, WriteOptions(include_header=False, delimiter=delimiter, batch_size=2**14))


def _write_parquet(file: IO[bytes], pieces: _Spooled) -> None:
    from pyarrow.parquet import ParquetWriter

    schema = _arrow_table(next(iter(pieces))).schema
    texts = [name for name, kind in pieces.types.items() if kind.kind == "O"]
    with ParquetWriter(file, schema, use_dictionary=texts) as writer:
        for columns in pieces:
            writer.write_table(_arrow_table(columns))


def _write_numpy(file: IO[bytes], pieces: _Spooled) -> None:
    def longest(name: str) -> int:
        return max(max(map(len, columns[name]), default=1) for columns in pieces)

    fields = [(name, f"U{longest(name)}" if kind.kind == "O" else kind) for name, kind in pieces.types.items()]
    kind = np.dtype(fields if len(fields) > 1 else fields[0][1])
    header = {"descr": np.lib.format.dtype_to_descr(kind), "fortran_order": False, "shape": (sum(pieces.sizes),)}
    # numpy.save would need all rows at once, and its header writers take only Latin names.
    text = ascii(header).encode()
    text += b" " * (-(len(text) + 13) % 64) + b"\n"
    file.write(np.lib.format.magic(2, 0) + len(text).to_bytes(4, "little") + text)
    for columns in pieces:
        file.write(np.rec.fromarrays(list(columns.values()), fields).tobytes())


def _write_root(file: IO[bytes], pieces: _Spooled) -> None:
    import awkward as ak
    import uproot

    def branches(columns: Columns) -> dict[str, np.ndarray | ak.Array]:
        return {
            name: ak.Array(c.astype(str)) if c.dtype.kind in "OmM" else c for name, c in zip(types, columns.values())
        }

    # A branch's title is its name and type, in which ROOT gives these marks a meaning.
    types = {
        re.sub(r"[\[/:]", "_", name).replace("]", ""): "string" if kind.kind in "OmM" else kind
        for name, kind in pieces.types.items()
    }
    if len(types) < len(pieces.types):
        raise NeymanError(f"Two of the columns {listing(pieces.types)} would have one name in a tree, as a[0] and a_0.")
    # uproot closes the file that it is given.
    with os.fdopen(os.dup(file.fileno()), "r+b") as twin, uproot.recreate(twin, compression=uproot.LZ4(1)) as folder:
        tree = folder.mktree("neyman", types)
        for size, columns in zip(pieces.sizes, pieces):
            if size:
                tree.extend(branches(columns))


_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_WRITERS = {".parquet": _write_parquet, ".npy": _write_numpy, ".root": _write_root}
TABLE_SUFFIXES = (*_DELIMITERS, *_WRITERS)


def _arrow_table(columns: Columns, nan_is_null: bool = True) -> pa.Table:
    import pyarrow as pa

    from neyman.data.arrow import from_numpy

    return pa.Table.from_arrays([from_numpy(column, nan_is_null) for column in columns.values()], list(columns))


def _widened(columns: Columns) -> Columns:
    """Few formats know float16."""
    return {name: own.astype("f4") if own.dtype.str[1:] == "f2" else own for name, own in columns.items()}


def _times_as_text(column: np.ndarray) -> np.ndarray:
    return column.astype(str) if column.dtype.kind in "mM" else column


def _for_csv(columns: Columns) -> dict[str, np.ndarray]:
    """Durations are in seconds, and text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(text: str) -> str:
        return "'" + text if len(text) > 1 and text[0] in "=+-@" and not text[1:].isdecimal() else text

    def plain(column: np.ndarray) -> np.ndarray:
        if column.dtype.kind == "m":
            return column / np.timedelta64(1, "s")
        return np.array([inert(text) for text in column], object) if column.dtype == object else column

    return {inert(name): plain(column) for name, column in columns.items()}
