"""A sheet of a workbook, through calamine. Its cells have the layout and the converter of text."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.readers import Request
from neyman.io.text.delimited import tables_of_rows
from neyman.text import listing


def read_workbook(request: Request) -> Iterator[Table]:
    place = request.place
    try:
        with Path(request.path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        every = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
        meant = (
            own
            for own in every
            if own.name == place.part or (not place.part and own.visible == SheetVisibleEnum.Visible)
        )
        sheets = {own.name: sheet for own in meant if (sheet := book.get_sheet_by_name(own.name)).height}
        if len(sheets) != 1:
            names = list(sheets) or [own.name for own in every]
            choice = f"Choose one of {listing(names)}, as in '{place}:{names[0]}'." if sheets or place.part else ""
            raise NeymanError(f"Which sheet of {place} is meant? {choice}" if choice else f"{place} has no rows.")
        (sheet,) = sheets.values()
        rows = [list(map(_text, row)) for row in sheet.to_python()]
    except CalamineError as error:
        raise NeymanError(f"Cannot read {place} as a workbook: {error}. If it is an archive, unpack it.") from None
    above = sheet.start[0] if sheet.start else 0
    # Its numbers are written here with points, whatever the mark of those that it holds as text.
    yield from tables_of_rows([[]] * above + rows, str(place), replace(request.dialect, decimal=None), request.wanted)


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell)
