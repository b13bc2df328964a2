"""For commands that give each input row an answer, and for the files that commands write."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from neyman.cli.option_groups import show

if TYPE_CHECKING:
    import numpy as np

    from neyman.io.files import Files
    from neyman.io.places import PathLike, Place
    from neyman.io.processes import Processes
    from neyman.io.row_results import RowResults

_MOST_DRAWN = 500_000


def check_outputs(
    inputs: Sequence[PathLike | Place],
    table: Path | None = None,
    saved: Path | None = None,
    report: Path | None = None,
) -> list[PathLike | Place]:
    """Returns the inputs, with the files that TOML files name."""
    from neyman.io.outputs import check_output
    from neyman.io.places import Place, names_processes
    from neyman.io.process_file import ProcessFile
    from neyman.io.writers import TABLE_SUFFIXES

    described = [ProcessFile.read(own) for own in inputs if not isinstance(own, Place) and names_processes(own)]
    inputs = [*inputs, *(place for own in described for files in own.files for place in files.paths)]
    for path, suffixes in ((table, TABLE_SUFFIXES), (saved, (".onnx",)), (report, (".html", ".htm"))):
        if path:
            check_output(path, inputs, suffixes)
    return inputs


@dataclass
class Tally:
    """Of one result as it streams past: its rows, its sum, and evenly spaced values for a plot."""

    name: str
    rows: int = 0
    total: float = 0.0
    drawn: list[np.ndarray] = field(default_factory=list)
    _stride: int = 1

    def counting(self, pieces: Iterable[RowResults]) -> Iterator[RowResults]:
        for piece in pieces:
            values = piece.results[self.name]
            self.rows, self.total = self.rows + len(values), self.total + float(values.sum())
            self.drawn.append(values[:: self._stride].copy())
            while sum(map(len, self.drawn)) > _MOST_DRAWN:
                self.drawn, self._stride = [part[::2].copy() for part in self.drawn], 2 * self._stride
            yield piece


def deliver(
    pieces: Iterable[RowResults],
    files: Files | Processes,
    output: Path | None,
    as_json: bool,
    ending: Callable[[], tuple[Mapping[str, object], object]],
    by_row: bool = True,
) -> None:
    """The rows go to the file and the summary to standard output, or else the rows go there.

    `ending` gives the facts and the summary, once all rows have passed.
    """
    from neyman.inference.applying import is_padded
    from neyman.io.files import Files
    from neyman.io.writers import json_columns, print_table, write_table

    padded = by_row and isinstance(files, Files) and is_padded(files, output)
    columns = (piece.columns(padded) for piece in pieces)
    if output:
        write_table(output, columns)
        facts, summary = ending()
        show(as_json, {**facts, "output": str(output)}, summary, f"Saved to {output}")
    elif as_json:
        lists = json_columns(columns)
        show(True, {**ending()[0], "columns": lists})
    else:
        print_table(columns, sys.stdout)
        print(ending()[1], file=sys.stderr)
