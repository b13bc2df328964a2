"""A generator of tables for each binary format."""

from pathlib import Path
from typing import NamedTuple

from neyman.data.wanted import Wanted
from neyman.io.places import Place
from neyman.io.text.dialect import Dialect


class Request(NamedTuple):
    place: Place
    path: Path | str  # a file on this machine; for a ROOT file, perhaps a URL
    dialect: Dialect
    wanted: Wanted
