"""Layout of the plain-text summaries."""

from collections.abc import Iterable, Sequence


def printable(value: object) -> str:
    """Users' text, with control characters spelled out so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(str(name)) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """Rows of equal length as an indented table."""
    cells = [[_cell(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else printable(value)
