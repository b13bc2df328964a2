"""`neyman fit`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Classes, Json, Learning, Reading, show
from neyman.errors import NeymanError


def fit(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    compare: bool = False,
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
    """
    from neyman.data.writers import check_output

    if output:
        check_output(output, files, (".onnx",))
    elif not compare:
        raise NeymanError("Give --output, the .onnx file to save the model in.")
    h0, h1 = classes.samples(files, reading, learning=True)
    options = learning.options(h0.table)
    facts: dict[str, Any] = {}
    text: list[object] = []
    if compare:
        ranking = ny.compare(h0, h1, **{name: value for name, value in options.items() if name != "learner"})
        facts["ranking"], text = ranking.rows, [ranking]
    if output:
        model = ny.fit(h0, h1, **options)
        model.save(output)
        facts, text = facts | {"output": str(output), **model.record()}, [*text, model, f"Saved to {output}"]
    show(as_json, facts, *text)
