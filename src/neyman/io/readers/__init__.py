"""A reader for each binary format. `FORMATS` in io/formats.py lists them.

A reader takes a `Request`, and yields the file's rows as one `Table` or more, all with the same columns; a file with
no rows gives an empty one. It raises `NeymanError` for a damaged file. Cuts, globs and URLs are handled around it.
"""

from pathlib import Path
from typing import NamedTuple

from neyman.data.column_subset import ColumnSubset
from neyman.io.places import Place
from neyman.io.text.dialect import Dialect


class Request(NamedTuple):
    place: Place  # as the user named it, for messages; with any part after a colon
    path: Path | str  # a file on this machine; for a ROOT file, perhaps a URL
    dialect: Dialect
    subset: ColumnSubset  # the columns that the job needs; a reader may give more
