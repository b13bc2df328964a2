"""`neyman reweight`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Learning, Reading, ReportFile, Rows, Scheduler
from neyman.cli.rows import Tally, check_outputs, deliver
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
    replicas: int | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    model: Path | None = None,
    keep: list[str] | None = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    rows: Rows = Rows(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Find weights that make the source look like the target, in all columns together.

    neyman reweight model.onnx ROWS applies a saved reweighting to other rows.

    Parameters
    ----------
    source
        The rows to reweight, or a .toml file of processes; or a saved model.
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
    replicas
        How many further sets of weights to write, as new_weight_0 and so on. Any number's standard deviation over
        them is its statistical error. After a model, by default all that it has.
    output
        A table with a column new_weight. Without it, CSV goes to standard output.
    model
        An .onnx file to save the reweighting in.
    keep
        Input columns to copy to the output, separated by commas.
    """
    from neyman.data.sample import Sample
    from neyman.inference.applying import reweighted, weight_columns
    from neyman.inference.restoring import model_of
    from neyman.io.row_results import RowResults, kept_columns, of_processes
    from neyman.io.sampling import files_in
    from neyman.io.sources import SampleLike, as_sample

    def send(
        pieces: Iterable[RowResults], files: object, ending: Callable[[], tuple[Mapping[str, object], object]]
    ) -> None:
        """Only rows of plain files keep their places."""
        deliver(pieces, files_in(files)[0], output, as_json, ending, by_row=isinstance(files, ny.Files))

    check_outputs([source, target], output, model, report)
    if source.lower().endswith(".onnx"):
        if cap or model or report or target_weight:
            raise NeymanError(
                "--cap, --model, --report and --target-weight belong to fitting a reweighting, not applying one."
            )
        saved, tally = model_of(source), Tally("new_weight")
        files = reading.sample(target).as_fitted(saved.remembered)
        with ny.on_cluster(scheduler):
            old = (
                source_weight or weight or (saved.remembered.weight_columns[0] if isinstance(files, ny.Files) else None)
            )
            pieces = tally.counting(reweighted(saved, files, old, keep or (), replicas))
            send(pieces, files, lambda: ({"rows": tally.rows}, f"Reweighted {tally.rows:,} rows"))
        return
    files, weights = reading.sample(source, learning=True), [source_weight or weight, target_weight or weight]
    used: SampleLike
    if isinstance(files, ny.Files):
        table, selected = files.whole()
        used, kept = table.where(selected), kept_columns(table, keep or ())
    else:
        used = as_sample(files, weights[0], "the source")
        table, kept = used.table, kept_columns(used.table, keep or ())
    with ny.on_cluster(scheduler):
        wanted = reading.sample(target, learning=True)
        aim = wanted.table() if isinstance(wanted, ny.Files) else wanted
        result = ny.reweight(
            used,
            aim,
            *weights,
            cap=cap,
            replicas=replicas or 0,
            **learning.keywords(),
            **rows.keywords(),
            **learning.options(table),
        )
    found = weight_columns(result.weights, result.replicas)
    results = of_processes(used, found, kept) if isinstance(used, Sample) else RowResults(selected, found, kept)
    if model:
        result.model.save(model)
    if report:
        ny.save_report(result, report)
    send([results], files, lambda: (result.to_dict(), result))
