"""`neyman score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Reading, ReportFile, Scheduler
from neyman.cli.rows import Tally, check_outputs, deliver
from neyman.errors import NeymanError


def score(
    model: Path,
    /,
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    keep: list[str] | None = None,
    prior: str | None = None,
    error: bool = False,
    explain: bool = False,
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
        Of a .toml file of processes, the rows that pass are given, with their process and yield.
    output
        A .csv, .tsv, .parquet, .npy or .root file. Without it, CSV goes to standard output.
    keep
        Input columns to copy to the output, separated by commas.
    prior
        The probability of H1 beforehand; adds the posterior. For many hypotheses, one for each, as in 1,6,3.
    error
        Add a column with the log-ratio's standard error.
    explain
        Add each column's share of the log-ratio.
    """
    from neyman.inference.applying import scored
    from neyman.inference.restoring import any_model_of
    from neyman.model.many import ManyModel

    check_outputs([model, *files], table=output, report=report)
    loaded = any_model_of(model)
    if isinstance(loaded, ManyModel) and report:
        raise NeymanError("The report of a model of many hypotheses comes from `neyman evaluate`.")
    tally = Tally(f"log_density_{loaded.hypotheses[0]}" if isinstance(loaded, ManyModel) else "log_ratio")
    rows = (reading.sample(files[0]) if len(files) == 1 else reading.files(files)).as_fitted(loaded.remembered)
    with ny.on_cluster(scheduler):
        pieces = tally.counting(scored(loaded, rows, keep or (), error, _numbers(prior), explain))
        deliver(pieces, rows, output, as_json, lambda: ({"rows": tally.rows}, f"Scored {tally.rows:,} rows"))
    if report and not isinstance(loaded, ManyModel):
        from neyman.report.pages import scores_page

        scores_page(loaded, tally.drawn, [("rows", f"{tally.rows:,}")]).save(report)


def _numbers(prior: str | None) -> float | list[float] | None:
    try:
        return None if prior is None else [float(own) for own in prior.split(",")] if "," in prior else float(prior)
    except ValueError:
        raise NeymanError(f"--prior takes a number, or several with commas between them; not {prior!r}.") from None
