"""A generator of tables for each binary format."""

from pathlib import Path
from typing import NamedTuple

from neyman.data.column_subset import ColumnSubset
from neyman.io.places import Place
from neyman.io.text.dialect import Dialect


class Request(NamedTuple):
    place: Place
    path: Path | str  # a file on this machine; for a ROOT file, perhaps a URL
    dialect: Dialect
    subset: ColumnSubset
