"""`neyman score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Reading, ReportFile, Scheduler
from neyman.cli.rows import Tally, check_outputs, deliver


def score(
    model: Path,
    /,
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    keep: list[str] | None = None,
    prior: float | None = None,
    error: bool = False,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Give each row its log-ratio, in the order of the input.

    Parameters
    ----------
    model
        A file from `neyman fit` or `neyman test`.
    files
        The rows to score. A row that fails --cut, or else the fit's cut, keeps its place, with no value.
    output
        A .csv, .tsv, .parquet, .npy or .root file. Without it, CSV goes to standard output.
    keep
        Input columns to copy to the output, separated by commas.
    prior
        The probability of H1 beforehand; adds a column with the posterior.
    error
        Add a column with the log-ratio's standard error.
    """
    from neyman.inference.applying import scored
    from neyman.inference.restoring import model_of

    check_outputs([model, *files], table=output, report=report)
    loaded, tally = model_of(model), Tally("log_ratio")
    rows = reading.files(files).as_fitted(loaded.remembered)
    with ny.on_cluster(scheduler):
        pieces = tally.counting(scored(loaded, rows, keep or (), error, prior))
        deliver(pieces, rows, output, as_json, lambda: ({"rows": tally.rows}, f"Scored {tally.rows:,} rows"))
    if report:
        from neyman.report.pages import scores_page

        scores_page(loaded, tally.drawn, [("rows", f"{tally.rows:,}")]).save(report)
