"""A sheet of a workbook, through calamine. It is read as the CSV file that it would be saved as."""

import csv
import io
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.readers import Request
from neyman.io.text.dialect import Dialect
from neyman.io.text.reading import read_text
from neyman.text import listing


def read_workbook(request: Request) -> Iterator[Table]:
    place = request.place
    try:
        with Path(request.path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        every = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
        visible = [own.name for own in every if own.visible == SheetVisibleEnum.Visible]
        meant = [own.name for own in every if own.name == place.part] if place.part else visible
        sheets = {name: sheet for name in meant if (sheet := book.get_sheet_by_name(name)).height}
        if len(sheets) != 1:
            names = list(sheets) or [own.name for own in every]
            choice = f"Choose one of {listing(names)}, as in '{place}:{names[0]}'." if sheets or place.part else ""
            raise NeymanError(f"Which sheet of {place} is meant? {choice}" if choice else f"{place} has no rows.")
        (sheet,) = sheets.values()
        rows = [list(map(_text, row)) for row in sheet.to_python()]
    except CalamineError as error:
        raise NeymanError(f"Cannot read {place} as a workbook: {error}. If it is an archive, unpack it.") from None
    (text := io.StringIO()).write("\n" * (sheet.start[0] if sheet.start else 0))
    csv.writer(text).writerows(row if any(row) else () for row in rows)
    # Its numbers are written here with points, whatever the mark of those that it holds as text.
    dialect = Dialect(delimiter=",", header=request.dialect.header, skip=request.dialect.skip)
    yield from read_text(io.BytesIO(text.getvalue().encode()), str(place), dialect, request.subset, None)


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell)
