"""`neyman family`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Reading, ReportFile, Scheduler, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def family(
    *files: str,
    parameters: list[str] | None = None,
    test: list[str] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    weight: str | None = None,
    group: list[str] | None = None,
    no_group: bool = False,
    columns: list[str] | None = None,
    exclude: list[str] | None = None,
    include: list[str] | None = None,
    missing: float | None = None,
    effort: Literal["quick", "normal", "best"] | None = None,
    seed: int | None = None,
    max_rows: int | None = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Learn one ratio for a whole range of parameters, or measure them with it.

    neyman family SIMULATION --parameters mass -o family.onnx  learns the family

    neyman family family.onnx DATA --test mass=400             gives the estimate, its intervals and a p-value

    Parameters
    ----------
    files
        As above. Several files are joined.
    parameters
        The one to five columns that hold the values which each row was simulated at, separated by commas.
    test
        NAME=VALUE, or several separated by commas: a hypothesis to give the p-value of. It may be repeated.
    output
        The family's .onnx file.
    weight
        The column of the simulation's weights, or an expression such as 'genWeight*sf'.
    group
        Columns whose equal values make one unit, such as an event's number.
    no_group
        Every row is independent, even if some are equal.
    columns
        The features, separated by commas. By default all but the parameters, weights, event numbers and times.
    exclude
        Columns to leave out, separated by commas.
    include
        Columns to use that would be left out.
    missing
        A number that stands for a missing value, such as -999.
    effort
        How hard the learner works. [default: normal]
    seed
        The same seed gives the same result. [default: 0]
    max_rows
        The most rows to draw from large files.
    """
    if group and no_group:
        raise NeymanError("Give --group or --no-group, not both.")
    units = False if no_group else group
    check_outputs(files, None, output, report)
    if files and files[0].lower().endswith(".onnx"):
        fixed = (parameters, output, weight, columns, exclude, include, missing, effort, seed, max_rows)
        if any(own is not None for own in fixed):
            raise NeymanError(f"{files[0]} is already learned, so it takes no option of learning, and no --output.")
        if not isinstance(saved := ny.load(files[0]), ny.Family):
            raise NeymanError(f"{files[0]} is a {type(saved).__name__}, and no family.")
        hypotheses = {text: _point(text) for text in test or ()}
        _deliver(saved.measure(reading.files(files[1:]), group=units), hypotheses, report, as_json)
        return
    if not (files and parameters) or test:
        raise NeymanError("Give a simulation and --parameters; or a family's .onnx file and data, which --test is for.")
    with ny.on_cluster(scheduler):
        learned = ny.fit_family(
            reading.files(files, learning=True),
            parameters,
            weight,
            effort,
            seed or 0,
            group=units,
            columns=columns,
            exclude=exclude or (),
            include=include or (),
            missing=missing,
            max_rows=max_rows,
        )
    if output:
        learned.save(output)
    if report:
        from neyman.report.family_page import page_of_family

        page_of_family(learned).save(report)
    facts = {"ranges": learned.ranges, "columns": learned.columns, "notes": learned.summary["notes"]}
    ending = f"Saved to {output}" if output else "Not saved: give --output family.onnx to keep it."
    show(as_json, {**facts, "output": output and str(output)}, learned, ending)


def _point(text: str) -> dict[str, float]:
    try:
        return {name.strip(): float(value) for name, value in (own.split("=") for own in text.split(","))}
    except ValueError:
        raise NeymanError(f"--test takes NAME=VALUE, as in mass=400; not {text!r:.80}.") from None


def _deliver(
    result: ny.FamilyMeasurement, hypotheses: Mapping[str, Mapping[str, float]], report: Path | None, as_json: bool
) -> None:
    from neyman.text import aligned

    pvalues = {text: result.pvalue(point) for text, point in hypotheses.items()}
    lines = [(f"p-value of {text}", f"{pvalue:.3g}") for text, pvalue in pvalues.items()]
    if report:
        from neyman.report.family_page import page_of_measurement

        page = page_of_measurement(result)
        replace(page, figures=[*page.figures, *lines]).save(report)
    show(as_json, {**result.to_dict(), "pvalues": pvalues}, result, *([aligned(lines)] if lines else []))
