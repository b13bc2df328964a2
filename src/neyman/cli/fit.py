"""`neyman fit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Classes, Json, Learning, Reading, show


def fit(
    *files: str,
    output: Annotated[Path, Parameter(alias="-o")],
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
    """
    from neyman.data.writers import check_output

    check_output(output, files, (".onnx",))
    h0, h1 = classes.samples(files, reading, learning=True)
    model = ny.fit(h0, h1, **learning.options(h0.table))
    model.save(output)
    show(as_json, {"output": str(output), **model.record()}, model, f"Saved to {output}")
