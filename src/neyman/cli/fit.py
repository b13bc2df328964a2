"""`neyman fit`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Classes, Json, Learning, Reading, ReportFile, Scheduler, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def fit(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    compare: bool = False,
    event: str | None = None,
    folds: int = 5,
    max_rows: int | None = None,
    scheduler: Scheduler = None,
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
        H0 then H1, or one file with --label. CSV, TSV, Parquet, NumPy, HDF5 or ROOT; globs in quotes.
    output
        The model's file, ending in .onnx.
    compare
        Rank all learners on these data first. With this, --output may be left out.
    event
        A column of event numbers. No event will be scored by a part of the model that trained on it.
    folds
        With --event: how many parts.
    max_rows
        Of files with more rows, a random part of this size is used. [default: 2 million, or 42 million values]
    """
    check_outputs(files, saved=output, report=report)
    if not output and (report or not compare):
        raise NeymanError("Give --output, the .onnx file to save the model in.")
    facts: dict[str, Any] = {}
    text: list[object] = []
    with ny.on_cluster(scheduler):
        draw: dict[str, Any] = {"max_rows": max_rows, "seed": learning.seed}
        wanted = learning.wanted().plus([event])
        h0, h1 = classes.samples(files, reading, wanted, learning=True, **draw)
        options = learning.options(h0.table)
        if compare:
            ranking = ny.compare(h0, h1, **{name: value for name, value in options.items() if name != "learner"})
            facts["ranking"], text = ranking.rows, [ranking]
        model = ny.fit(h0, h1, event=event, folds=folds, **options) if output else None
    if output and model:
        model.save(output)
        if report:  # on the held-out rows, if there are any; else the page says that it shows training rows
            shown = classes.samples(files, reading, wanted, **draw) if reading.holdout else (h0, h1)
            ny.evaluate(model, *shown).save(report)
        facts, text = facts | {"output": str(output), **model.record()}, [*text, model, f"Saved to {output}"]
    show(as_json, facts, *text)
