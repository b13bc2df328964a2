"""`neyman fit`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Classes, Json, Learning, Reading, ReportFile, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def fit(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    compare: bool = False,
    event: str | None = None,
    folds: int = 5,
    report: ReportFile = None,
    as_json: Json = False,
    classes: Classes = Classes(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Learn the likelihood ratio of two samples, and save it.

    Parameters
    ----------
    files
        H0 then H1, or one file with --label. CSV, TSV, Parquet, NumPy or ROOT; globs in quotes.
    output
        The model's file, ending in .onnx.
    compare
        Rank all learners on these data first. With this, --output may be left out.
    event
        A column of event numbers. No event will be scored by a part of the model that trained on it.
    folds
        With --event: how many parts.
    """
    check_outputs(files, saved=output, report=report)
    if not output and (report or not compare):
        raise NeymanError("Give --output, the .onnx file to save the model in.")
    h0, h1 = classes.samples(files, reading, learning=True)
    options = learning.options(h0.table)
    facts: dict[str, Any] = {}
    text: list[object] = []
    if compare:
        ranking = ny.compare(h0, h1, **{name: value for name, value in options.items() if name != "learner"})
        facts["ranking"], text = ranking.rows, [ranking]
    if output:
        model = ny.fit(h0, h1, event=event, folds=folds, **options)
        model.save(output)
        if report:  # on the held-out rows, if there are any; else the page says that it shows training rows
            ny.evaluate(model, *(classes.samples(files, reading) if reading.holdout else (h0, h1))).save(report)
        facts, text = facts | {"output": str(output), **model.record()}, [*text, model, f"Saved to {output}"]
    show(as_json, facts, *text)
