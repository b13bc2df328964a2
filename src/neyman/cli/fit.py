"""`neyman fit`."""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import (
    Classes,
    Json,
    Learning,
    Names,
    Reading,
    ReportFile,
    Rows,
    Scheduler,
    named_paths,
    show,
)
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def fit(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    compare: bool = False,
    event: str | None = None,
    folds: int = 5,
    max_rows: int | None = None,
    time_limit: float | None = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    names: Names = None,
    as_json: Json = False,
    classes: Classes = Classes(),
    rows: Rows = Rows(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Learn the likelihood ratio of two samples, or the ratios among many, and save it.

    Parameters
    ----------
    files
        H0 then H1; NAME=FILE for each of many hypotheses; one file with --label; or a .toml file of processes.
        CSV, TSV, Parquet, NumPy, HDF5 or ROOT; globs in quotes.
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
    time_limit
        Seconds. The fit uses as many rows and as much effort as they allow.
    """
    start = time.time()
    from neyman.data.describing.choices import Choices
    from neyman.fitting.many_classes import learn_many
    from neyman.fitting.options import limited, split_options
    from neyman.fitting.ranking import compare_described
    from neyman.fitting.two_classes import fit_described

    named = named_paths(files)
    check_outputs(list(named.values()) if named else files, saved=output, report=report)
    if not output and (report or not compare):
        raise NeymanError("Give --output, the .onnx file to save the model in.")
    facts: dict[str, object] = {}
    text: list[object] = []
    with ny.on_cluster(scheduler):
        draw = max_rows, learning.seed
        choices, _ = split_options({**learning.keywords(), **rows.keywords(), "event": event})
        described = classes.described(files, reading, choices, draw=draw, many=True)
        many = bool(named) or len(described.samples) > 2
        if many and (compare or event or names):
            raise NeymanError("--compare, --event and --names are for two hypotheses.")
        learner, options = learning.chosen(described.samples[0].table), learning.shared()
        if compare:
            ranking = compare_described(described, **options)
            facts["ranking"], text = ranking.rows, [ranking]
        options["effort"], deadline = limited(learning.effort, time_limit, start)
        model: ny.Model | ny.ManyModel | None = None
        if output and many:
            model = learn_many(described, learner, deadline, **options)
        elif output:
            model = fit_described(described, learner, event=event, folds=folds, deadline=deadline, **options)
    if output and model:
        model.save(output)
        if report:  # on the held-out rows, if there are any; else the page says that it shows training rows
            from neyman.inference.evaluation import evaluate_described
            from neyman.inference.many_evaluation import ManyEvaluation

            if reading.holdout:
                described = classes.described(
                    files, reading, Choices(**rows.keywords()), model, also=[event], draw=draw, many=many
                )
            result = (
                ManyEvaluation.of(model, described)
                if isinstance(model, ny.ManyModel)
                else evaluate_described(model, described, names=names)
            )
            ny.save_report(result, report)
        facts, text = facts | {"output": str(output), **model.record()}, [*text, model, f"Saved to {output}"]
    show(as_json, facts, *text)
