"""Output files, which appear whole or not at all."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from neyman.data.sources import locate
from neyman.errors import NeymanError

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy", ".root")


def check_output(path: str | os.PathLike[str], inputs: Iterable[str | Path], suffixes: tuple[str, ...]) -> None:
    """Refuse, before any work is done, an output that could not be written or would replace an input."""
    target = Path(path)
    if target.exists() and any(target.samefile(file) for source in inputs for file in locate(source)[0]):
        raise NeymanError(f"The output {target} is also an input. Choose another name.")
    if target.suffix.lower() not in suffixes:
        raise NeymanError(f"The name of the output {target} must end in {' or '.join(suffixes)}.")
    _check_place(target)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` if the block completes."""
    target = Path(path).expanduser().resolve()
    _check_place(target)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".neyman-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


def write_table(path: str | os.PathLike[str], columns: Mapping[str, np.ndarray]) -> None:
    """Write columns in the format that the file's name ends in."""
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".npy":
            plain = [c.astype(str) if c.dtype == object else c for c in columns.values()]
            fields = [(name, column.dtype) for name, column in zip(columns, plain)]
            with scratch.open("wb") as file:
                np.save(file, plain[0] if len(plain) == 1 else np.rec.fromarrays(plain, fields))
        elif suffix == ".root":
            _write_root(scratch, columns)
        else:
            _write_with_duckdb(scratch, columns, suffix)


def print_table(columns: Mapping[str, np.ndarray], stream: TextIO) -> None:
    columns = _inert(columns)
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    for start in range(0, len(next(iter(columns.values()))), 65_536):
        writer.writerows(zip(*(column[start : start + 65_536].tolist() for column in columns.values())))


def json_columns(columns: Mapping[str, np.ndarray]) -> dict[str, list]:
    """Plain lists, with null for a missing number."""
    spelled = {name: c.astype(str) if c.dtype.kind in "mM" else c for name, c in columns.items()}
    return {name: [value if value == value else None for value in c.tolist()] for name, c in spelled.items()}


def _check_place(target: Path) -> None:
    if not target.parent.is_dir():
        raise NeymanError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise NeymanError(f"Cannot write {target}: it is a folder or a device.")


def _write_root(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    import awkward as ak
    import uproot

    branches = {name: ak.Array(c.astype(str)) if c.dtype.kind in "OmM" else c for name, c in columns.items()}
    with uproot.recreate(path) as file:
        file.mktree("neyman", branches)


def _write_with_duckdb(path: Path, columns: Mapping[str, np.ndarray], suffix: str) -> None:
    from neyman.data.duck import connection

    columns = columns if suffix == ".parquet" else _inert(columns)
    with connection(f"Cannot write {path.name}") as database:
        database.register("output", {k: v.astype(str) if v.dtype == object else v.copy() for k, v in columns.items()})
        if suffix == ".parquet":
            database.table("output").write_parquet(str(path))
        else:
            database.table("output").write_csv(str(path), sep="\t" if suffix == ".tsv" else ",")


def _inert(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def quoted(text: str) -> str:
        return "'" + text if len(text) > 1 and text[0] in "=+-@" else text

    return {quoted(k): np.array([quoted(t) for t in v], object) if v.dtype == object else v for k, v in columns.items()}
