"""For commands that give each input row an answer, and for the files that commands write."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from neyman.cli.options import Reading, column_list, show
from neyman.errors import NeymanError


def check_outputs(
    inputs: Sequence[Any], table: Path | None = None, saved: Path | None = None, report: Path | None = None
) -> None:
    from neyman.data.writers import TABLE_SUFFIXES, check_output

    for path, suffixes in ((table, TABLE_SUFFIXES), (saved, (".onnx",)), (report, (".html", ".htm"))):
        if path:
            check_output(path, inputs, suffixes)


@dataclass(frozen=True)
class Rows:
    table: Any
    selected: Any  # by the cut and the holdout
    held_out_only: bool

    @classmethod
    def read(cls, files: Sequence[str], reading: Reading, learning: bool = False) -> "Rows":
        import numpy as np

        from neyman.data.table import concatenate

        if not files:
            raise NeymanError("Give a file of rows, after the model.")
        tables, selected = zip(*(reading.whole(path, learning) for path in files))
        table = tables[0] if len(tables) == 1 else concatenate(tables, ", ".join(files))
        return cls(table, np.concatenate(selected), reading.holdout is not None)

    @cached_property
    def used(self) -> Any:
        return self.table if self.selected.all() else self.table.take(self.selected)

    def aligned(self, results: dict[str, Any], keep: Sequence[str] | None, output: Path | None) -> dict[str, Any]:
        """One row for each input row, as a friend tree needs. Other formats leave out the rest of a holdout."""
        import numpy as np

        whole = not self.held_out_only or (output and output.suffix.lower() == ".root")
        table, columns = self.table if whole else self.used, {}
        for name, values in results.items():
            columns[name] = values
            if len(values) < len(table):
                columns[name] = np.full(len(table), np.nan)
                columns[name][self.selected] = values
        kept = {table.resolve(name): table[name] for name in column_list(keep, table)}
        if clash := kept.keys() & columns.keys():
            raise NeymanError(f"Cannot keep the column {min(clash)!r}: a result has the same name.")
        return kept | columns

    @staticmethod
    def deliver(
        columns: dict[str, Any], output: Path | None, as_json: bool, facts: dict[str, Any], summary: object
    ) -> None:
        """The rows go to the file and the summary to standard output, or else the rows go there."""
        from neyman.data.writers import json_columns, print_table, write_table

        if output:
            write_table(output, columns)
            show(as_json, facts | {"output": str(output)}, summary, f"Saved to {output}")
        elif as_json:
            show(True, facts | {"columns": json_columns(columns)})
        else:
            print_table(columns, sys.stdout)
            print(summary, file=sys.stderr)
