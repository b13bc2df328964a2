"""`neyman fit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Classes, Json, Learning, Reading, ReportFile, Rows, Scheduler, show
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
    rows: Rows = Rows(),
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
    from neyman.data.describing.choices import Choices
    from neyman.fitting.options import split_options
    from neyman.fitting.ranking import compare_described
    from neyman.fitting.two_classes import fit_described

    check_outputs(files, saved=output, report=report)
    if not output and (report or not compare):
        raise NeymanError("Give --output, the .onnx file to save the model in.")
    facts: dict[str, object] = {}
    text: list[object] = []
    with ny.on_cluster(scheduler):
        draw = max_rows, learning.seed
        choices, _ = split_options({**learning.keywords(), **rows.keywords(), "event": event})
        described = classes.described(files, reading, choices, draw=draw)
        learner, options = learning.chosen(described.samples[0].table), learning.shared()
        if compare:
            ranking = compare_described(described, **options)
            facts["ranking"], text = ranking.rows, [ranking]
        model = fit_described(described, learner, event=event, folds=folds, **options) if output else None
    if output and model:
        model.save(output)
        if report:  # on the held-out rows, if there are any; else the page says that it shows training rows
            from neyman.inference.evaluation import evaluate_described

            if reading.holdout:
                described = classes.described(
                    files, reading, Choices(**rows.keywords()), model, also=[event], draw=draw
                )
            ny.save_report(evaluate_described(model, described), report)
        facts, text = facts | {"output": str(output), **model.record()}, [*text, model, f"Saved to {output}"]
    show(as_json, facts, *text)
