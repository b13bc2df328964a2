"""The layout of delimited text. DuckDB's sniffer finds it, and what the sniffer could only guess is refused."""

import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neyman.data.spellings import MISSING, are_times, as_number, has_decimal_comma, is_blank
from neyman.data.table import require_width
from neyman.errors import NeymanError, require_choice, require_count, require_switch

ALIGNED = " "
_TYPES = ["BOOLEAN", "DOUBLE", "VARCHAR"]
_WORDS = re.compile(r'(?:"[^"]*")+|\S+')
_SEPARATED_NUMBERS = re.compile(r"\d[,;\t| ]+[-+.]?\d")


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a text file."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            if not (isinstance(self.delimiter, str) and re.fullmatch(r"[\t -!#-~]{1,4}", self.delimiter)):
                raise NeymanError(f"The delimiter must be one to four ASCII characters, not {self.delimiter!r:.80}.")
            object.__setattr__(self, "delimiter", self.delimiter.replace("\\t", "\t"))  # as typed in a shell
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (".", ","))
        if self.skip is not None:
            require_count("skip", self.skip, least=0)
        require_switch("header", self.header)
        try:
            "".encode(self.codec)
        except (LookupError, TypeError, ValueError):
            raise NeymanError(f"There is no encoding {self.encoding!r:.80}. Try cp1252 or utf-16.") from None

    @property
    def codec(self) -> str:
        return "utf-8-sig" if self.encoding is None else self.encoding


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quote: str
    escape: str
    names: list[str]
    truths: list[bool]  # for each column: whether it holds true and false
    named: bool
    title: int  # the lines above the header
    first_row: int  # the lines above the data
    decimal: str | None  # None where only a plain point is read


def tabbed(lines: list[str]) -> list[str]:
    """Aligned columns with one tab between them. As for numpy.loadtxt, # starts a comment."""
    return ["\t".join(_WORDS.findall(line) if '"' in line else line.partition("#")[0].split()) for line in lines]


def layout_of(lines: list[str], given: Dialect, path: Path) -> Layout:
    """From a file's first lines, less those that the user skips."""
    layout = _sniffed(lines, given, path)
    if given.delimiter is None and _look_aligned(lines, layout, path):
        layout = _sniffed(lines, replace(given, delimiter=ALIGNED), path)
    rows = lines[layout.first_row :][:100]
    if (
        len(layout.names) == 1
        and given.decimal is None
        and not are_times(rows)
        and any(map(_SEPARATED_NUMBERS.search, rows))
    ):
        raise NeymanError(
            f"The rows of {path} do not split into equal numbers of fields. Look for an odd row, "
            "or give --delimiter (' ' for aligned spaces), --decimal or --skip."
        )
    if given.decimal is None and _has_decimal_commas(lines[layout.first_row :], layout):
        layout = _sniffed(lines, replace(given, delimiter=layout.delimiter, decimal=","), path)
    title = [line for line in lines[: layout.title] if not is_blank(line) and not line.startswith("#")]
    separator = None if layout.delimiter == ALIGNED else layout.delimiter
    if given.skip is None and any(not layout.named or _are_numbers(line.split(separator)) for line in title):
        raise NeymanError(
            f"The first {layout.title} lines of {path} do not have the fields of the rest. "
            f"If they hold no data, give --skip {layout.title}."
        )
    if given.header is None and rows and not layout.named and _counts_columns(rows, separator):
        raise NeymanError(f"The first row of {path} may number the columns. Give --header, or else --no-header.")
    return layout


def _sniffed(lines: list[str], given: Dialect, path: Path) -> Layout:
    aligned = given.delimiter == ALIGNED
    lines = tabbed(lines) if aligned else lines
    filled = [number for number, line in enumerate(lines) if not is_blank(line)]
    if not filled:
        raise NeymanError(f"{path} has no rows.")
    require_width(max(map(lines[filled[-1]].count, ",;\t|")) + 1, str(path))
    options: dict[str, Any] = {"delim": "\t" if aligned else given.delimiter, "decimal_separator": given.decimal}
    options |= {"header": given.header, "skip": None if given.skip is None else 0}
    delimiter, quote, escape, title, named, columns = _ask_duckdb([lines[k] for k in filled], options, path)
    names = [column["name"] for column in columns]
    if named and given.header is None and _are_numbers(names):
        return _sniffed(lines, replace(given, header=False), path)
    first = lines[filled[0]]
    if title == 1 and first.startswith('"') and first.count('"') == 2 * len(names) - 2:  # R gives its row names no name
        return _sniffed([*lines[: filled[0]], f'""{delimiter}{first}', *lines[filled[0] + 1 :]], given, path)
    padded = len(names) > 1 and all(re.fullmatch(r"column\d+", name) for name in names[1:])
    if named and padded and given.skip is None and len(filled) > title + 2:  # a title, padded with separators
        return _sniffed([""] * (filled[title] + 1) + lines[filled[title] + 1 :], given, path)
    return Layout(
        ALIGNED if aligned else delimiter,
        "'" if quote == "'" else '"',
        escape if escape == "\\" else "",
        names,
        [column["type"] == "BOOLEAN" for column in columns],
        named,
        filled[title],
        filled[title] + named + sum(name.count("\n") for name in names),
        given.decimal,
    )


def _ask_duckdb(lines: list[str], given: dict[str, Any], path: Path) -> tuple:
    import duckdb

    options = {"nullstr": sorted(MISSING), "auto_type_candidates": _TYPES, "comment": ""}
    options |= {name: value for name, value in given.items() if value is not None}
    # Literals, since bound parameters make DuckDB import pandas.
    arguments = ", ".join(f"{name} = {_literal(value)}" for name, value in options.items())
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        (head := Path(folder, "head.csv")).write_text("\n".join(lines) + "\n", encoding="utf-8")
        wanted = "Delimiter, Quote, Escape, SkipRows, HasHeader, Columns"
        try:
            return db.execute(f"SELECT {wanted} FROM sniff_csv({_literal(str(head))}, {arguments})").fetchall()[0]
        except duckdb.Error:
            raise NeymanError(
                f"The rows of {path} do not split into equal numbers of fields. Look for an odd row or an open "
                "quote, or give --delimiter or --skip."
            ) from None


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(int(value))


def _look_aligned(lines: list[str], layout: Layout, path: Path) -> bool:
    """DuckDB takes aligned columns for one column, or splits them at their decimal commas."""
    rows = [line.split() for line in lines[layout.first_row :][-20:] if line.strip()]
    split = bool(rows) and all(len(row) > 1 and any(_are_numbers([field]) for field in row) for row in rows)
    if len(layout.names) == 1:
        return split or path.suffix.lower() == ".dat"
    commas = [field for row in rows for field in row if "," in field]
    return split and layout.delimiter == "," and all(re.fullmatch(r"[-+]?\d+,\d[-+\deE]*", own) for own in commas)


def _has_decimal_commas(rows: list[str], layout: Layout) -> bool:
    text = "\n".join(rows)
    return has_decimal_comma(" ".join(re.findall(r'"[^"]*"', text)) if layout.delimiter == "," else text)


def _are_numbers(fields: list[str]) -> bool:
    return all(as_number(field.replace(",", ".")) is not None for field in fields)


def _counts_columns(rows: list[str], separator: str | None) -> bool:
    """As pandas heads a frame with no names."""
    first, *rest = ([field.strip() for field in row.split(separator)] for row in rows)
    fractions = any("." in field for row in rest for field in row)
    return len(first) > 1 and first == [str(k) for k in range(len(first))] and fractions
