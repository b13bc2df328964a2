"""Layout of the plain-text summaries."""

from collections.abc import Iterable, Sequence
from typing import Any


def printable(value: object) -> str:
    """Users' text, with control characters spelled out so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(str(name)) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def how_drawn(source: dict[str, int]) -> str:
    files = f" in {source['files']:,} files" if source["files"] > 1 else ""
    return f"drawn at random from {source['rows']:,}{files}"


def sample_in_words(sample: dict[str, Any]) -> str:
    """From the record that a description makes of it."""
    rows, units, unit = sample["rows"], sample["units"], sample["unit"]
    weighted = sample["effective_rows"] < 0.999 * rows and not sample["changes"]
    parts = [f"{rows:,} rows" + f" (effectively {sample['effective_rows']:,.0f})" * weighted]
    parts += [how_drawn(sample["drawn_from"])] if sample.get("drawn_from") else []
    parts += [f"where {sample['label_column']} is {sample['label']!r}"] if sample["label"] else []
    parts += [sample["changes"], f"in {units:,} {unit}" if unit.startswith(("groups", "stretches")) else unit]
    return ", ".join(filter(None, parts))


def columns_by_role(numeric: Sequence[str], text: Sequence[str], description: dict[str, Any]) -> list[tuple[str, str]]:
    roles = {"numbers": list(numeric), "categories": list(text)}
    for name, role in description["roles"].items():
        roles.setdefault(role, []).append(name)
    rows = [(role, listing(names)) for role, names in roles.items() if names]
    holdout = description["holdout"]
    whole = f"equal {listing(holdout['columns'], 3)}" if holdout["columns"] else f"{holdout['rows']:,} adjacent rows"
    rows += [("cut", description["cut"])] * bool(description["cut"])
    rows += [("holdout", f"takes {whole} together")] * bool(holdout["columns"] or holdout["rows"] > 1)
    return rows + [("paired", "H0 and H1 share rows, and with them their noise")] * description["paired"]


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """Rows of equal length as an indented table."""
    cells = [[_cell(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else printable(value)
