"""`neyman watch`."""

import json
import sys
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.cli.options import Json, Learning, Reading, ReportFile, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError

Fitting = Parameter(group="Fitting a detector")


def watch(
    *files: Annotated[str, Parameter(allow_leading_hyphen=True)],
    before: Annotated[list[str] | None, Fitting] = None,
    after: Annotated[list[str] | None, Fitting] = None,
    period: Annotated[float | None, Fitting] = None,
    order: Annotated[int | Literal["auto"], Fitting] = "auto",
    output: Annotated[Path | None, Fitting, Parameter(alias="-o")] = None,
    checkpoint: Path | None = None,
    replayed: bool = False,
    plot: Path | None = None,
    report: ReportFile = None,
    as_json: Json = False,
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Watch a stream for changes, and print each alarm at once as a line of JSON.

    neyman watch --before normal.csv -o detector.onnx fits a detector and saves it.

    neyman watch detector.onnx stream.csv watches a file, or standard input if none is given.

    Parameters
    ----------
    files
        A saved detector, unless --before is given; then the stream, or - for standard input.
    before
        A recording of normal operation; may be repeated.
    after
        A recording of a fault, as FILE or NAME=FILE; may be repeated. Without it, any change is watched for.
    period
        The mean number of rows between false alarms. [default: 1000]
    order
        The number of earlier rows that a row depends on.
    output
        The .onnx file to save the fitted detector in.
    checkpoint
        An .onnx file that keeps the state. If it exists, the watch resumes from it.
    replayed
        On resuming, standard input starts again from its first row, as a file does.
    plot
        A .png, .svg or .pdf of the statistic, written at the end.
    """
    from neyman.monitoring.watching import Watch
    from neyman.io.outputs import check_output

    faults = [_named(fault) for fault in after or ()]
    inputs = [path for path in (*files, *(before or ()), *(path for _, path in faults)) if path != "-"]
    check_outputs(inputs, saved=output, report=report)
    check_outputs(inputs, saved=checkpoint)
    if output and checkpoint and output.resolve() == checkpoint.resolve():
        raise NeymanError("--output would replace the state in --checkpoint. Give them different names.")
    if plot:
        check_output(plot, inputs, (".png", ".svg", ".pdf"))
    if before:
        detector, streams = _fitted(before, faults, order, 1000 if period is None else period, learning, reading), files
    elif after or output or period is not None or not files:
        raise NeymanError("Give a saved detector, or fit one with --before; --after, --period and --output need that.")
    else:
        detector, streams = _loaded(Path(files[0])), files[1:]
    if output:
        detector.save(output)
        if not streams:
            return show(as_json, {"output": str(output), **detector.summary}, detector, f"Saved to {output}")
    if len(streams) > 1:
        raise NeymanError(f"Give one stream to watch, not {len(streams)}.")
    if before:
        print(detector, file=sys.stderr)
    if checkpoint and checkpoint.exists():
        if (resumed := _loaded(checkpoint)).summary != detector.summary:
            raise NeymanError(f"The checkpoint {checkpoint} belongs to another detector.")
        detector = resumed
    else:
        detector.reset()
    source, session = streams[0] if streams else "-", Watch(detector, checkpoint)
    try:
        warnings.simplefilter("always", ny.NeymanWarning)  # else each would be remembered, to show it only once
        seen = detector.rows_seen if replayed or source != "-" else 0
        for alarm in session.events(_batches(source, detector, reading), seen):
            print(json.dumps(asdict(alarm)), flush=True)
    finally:
        if report:
            ny.save_report(session, report)
        if plot and detector.rows_seen > session.first_row:
            from neyman.report import plots

            plots.save(plots.watched(session), plot)
    return None


def _named(fault: str) -> tuple[str, str]:
    name, equals, path = fault.partition("=")
    return (name, path) if equals and not Path(fault).exists() else (Path(fault).stem, fault)


def _fitted(
    before: list[str], faults: list[tuple[str, str]], order: Any, period: float, learning: Learning, reading: Reading
) -> Any:
    normal, recorded = [file.table() for file in reading.files(before, learning=True).each()], dict[str, list]()
    for name, path in faults:
        recorded.setdefault(name, []).extend(file.table() for file in reading.files([path], learning=True).each())
    options = learning.options(normal[0], fits_trees=bool(faults))
    if "missing" in options:
        raise NeymanError("A detector takes no --missing. Leave a missing value's field empty.")
    return ny.fit_detector(normal, recorded or None, order, period, **options, **learning.keywords())


def _loaded(path: Path) -> Any:
    if not isinstance(saved := ny.load(path), ny.Detector):
        raise NeymanError(f"{path} is not a detector. Fit one with `neyman watch --before`.")
    return saved


def _batches(source: str, detector: Any, reading: Reading) -> Iterator[Any]:
    from neyman.monitoring.watching import table_batches

    for table, chosen in reading.files([source]).live(detector.schema).pieces():
        yield from table_batches(detector.schema.completed(table.where(chosen)), detector)
