"""`neyman score`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from neyman.cli.options import Json, Reading, column_list, show
from neyman.errors import NeymanError


def score(
    model: Path,
    /,
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    keep: list[str] | None = None,
    prior: float | None = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Give each row its log-ratio, in the order of the input.

    Parameters
    ----------
    model
        A file from `neyman fit` or `neyman test`.
    files
        The rows to score.
    output
        A .csv, .tsv, .parquet, .npy or .root file. Without it, CSV goes to standard output.
    keep
        Input columns to copy to the output, separated by commas.
    prior
        The probability of H1 beforehand; adds a column with the posterior.
    """
    from neyman.data.writers import TABLE_SUFFIXES, check_output
    from neyman.decide.loading import model_of
    from neyman.model.model import posterior_from

    if output:
        check_output(output, [model, *files], TABLE_SUFFIXES)
    loaded, table = model_of(model), joined(files, reading)
    results = {"log_ratio": loaded.log_ratio(table)}
    if prior is not None:
        results["posterior"] = posterior_from(results["log_ratio"], prior)
    kept = {table.resolve(name): table[name] for name in column_list(keep, table)}
    if clash := kept.keys() & results.keys():
        raise NeymanError(f"Cannot keep the column {min(clash)!r}: a result has the same name.")
    deliver(kept | results, output, as_json, {"rows": len(table)}, f"Scored {len(table):,} rows")


def joined(files: Sequence[str], reading: Reading) -> Any:
    from neyman.data.table import concatenate

    if not files:
        raise NeymanError("Give a file of rows, after the model.")
    tables = [reading.table(path) for path in files]
    return tables[0] if len(tables) == 1 else concatenate(tables, ", ".join(files))


def deliver(columns: dict[str, Any], output: Path | None, as_json: bool, facts: dict[str, Any], summary: str) -> None:
    """The rows go to the file and the summary to standard output, or else the rows go there."""
    from neyman.data.writers import json_columns, print_table, write_table

    if output:
        write_table(output, columns)
        show(as_json, facts | {"output": str(output)}, f"{summary}; saved to {output}")
    elif as_json:
        show(True, facts | {"columns": json_columns(columns)})
    else:
        print_table(columns, sys.stdout)
        print(summary, file=sys.stderr)
