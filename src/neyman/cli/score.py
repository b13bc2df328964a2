"""`neyman score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from neyman.cli.options import Json, Reading, ReportFile
from neyman.cli.rows import Rows, check_outputs


def score(
    model: Path,
    /,
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    keep: list[str] | None = None,
    prior: float | None = None,
    error: bool = False,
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
        The rows to score. A row that fails --cut keeps its place, with no value.
    output
        A .csv, .tsv, .parquet, .npy or .root file. Without it, CSV goes to standard output.
    keep
        Input columns to copy to the output, separated by commas.
    prior
        The probability of H1 beforehand; adds a column with the posterior.
    error
        Add a column with the log-ratio's standard error.
    """
    from neyman.decide.loading import model_of
    from neyman.model.model import posterior_from

    check_outputs([model, *files], table=output, report=report)
    loaded, rows = model_of(model), Rows.read(files, reading)
    results = {"log_ratio": loaded.log_ratio(rows.used)}
    if error:
        results["log_ratio_error"] = loaded.log_ratio_error(rows.used)
    if prior is not None:
        results["posterior"] = posterior_from(results["log_ratio"], prior)
    columns = rows.aligned(results, keep, output)
    if report:
        from neyman.report.saving import scores_page

        scores_page(loaded, results["log_ratio"], [("rows", f"{len(rows.used):,}")]).save(report)
    rows.deliver(columns, output, as_json, {"rows": len(rows.used)}, f"Scored {len(rows.used):,} rows")
