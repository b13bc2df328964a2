"""`neyman reweight`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Json, Learning, Reading, ReportFile
from neyman.cli.rows import Rows, check_outputs
from neyman.errors import NeymanError


def reweight(
    source: str,
    target: str,
    /,
    *,
    source_weight: str | None = None,
    target_weight: str | None = None,
    weight: str | None = None,
    cap: float | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    model: Path | None = None,
    keep: list[str] | None = None,
    report: ReportFile = None,
    as_json: Json = False,
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Find weights that make the source look like the target, in all columns together.

    neyman reweight model.onnx ROWS applies a saved reweighting to other rows.

    Parameters
    ----------
    source
        The rows to reweight; or a saved model.
    target
        The rows to match; or, after a model, the rows to reweight.
    source_weight
        The source's column of weights. After a model, by default the one that it was fitted with.
    target_weight
        The target's column of weights.
    weight
        The column of weights of both.
    cap
        The largest factor that a weight may grow by.
    output
        A table with a column new_weight. Without it, CSV goes to standard output.
    model
        An .onnx file to save the reweighting in.
    keep
        Input columns to copy to the output, separated by commas.
    """
    from neyman.decide.loading import model_of

    check_outputs([source, target], output, model, report)
    if source.lower().endswith(".onnx"):
        if cap or model or report or target_weight:
            raise NeymanError(
                "--cap, --model, --report and --target-weight belong to fitting a reweighting, not applying one."
            )
        saved, rows = model_of(source), Rows.read([target], reading)
        weights = ny.apply_weights(
            saved, rows.used, source_weight or weight or saved.summary["samples"][0]["weight_column"]
        )
        facts, summary = {"rows": len(weights)}, f"Reweighted {len(weights):,} rows"
        return rows.deliver(rows.aligned({"new_weight": weights}, keep, output), output, as_json, facts, summary)
    rows, aim = Rows.read([source], reading, learning=True), reading.table(target, learning=True)
    result = ny.reweight(
        rows.used, aim, source_weight or weight, target_weight or weight, cap=cap, **learning.options(rows.used)
    )
    columns = rows.aligned({"new_weight": result.weights}, keep, output)
    if model:
        result.model.save(model)
    if report:
        ny.save_report(result, report)
    return rows.deliver(columns, output, as_json, result.to_dict(), result)
