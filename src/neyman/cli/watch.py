"""`neyman watch`."""

import json
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Learning, Reading, ReportFile, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError
from neyman.text import listing

if TYPE_CHECKING:
    from neyman.data.table import Table

Fitting = Parameter(group="Fitting a detector")


def watch(
    *files: Annotated[str, Parameter(allow_leading_hyphen=True)],
    before: Annotated[list[str] | None, Fitting] = None,
    after: Annotated[list[str] | None, Fitting] = None,
    period: Annotated[str | None, Fitting] = None,
    order: Annotated[int | Literal["auto"], Fitting] = "auto",
    season: Annotated[str | None, Fitting] = None,
    given: Annotated[list[str] | None, Fitting] = None,
    by: Annotated[list[str] | None, Fitting] = None,
    output: Annotated[Path | None, Fitting, Parameter(alias="-o")] = None,
    checkpoint: Path | None = None,
    replayed: bool = False,
    follow: bool = False,
    events: bool = False,
    accept: bool = False,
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
        The mean number of rows between false alarms, or a time such as 30d. [default: 1000]
    order
        The number of earlier rows that a row depends on.
    season
        The length of a cycle, in rows or as a time such as 1d; or none. By default it is looked for.
    given
        Columns such as a load, which are conditioned on and not watched; separated by commas.
    by
        The column that names each row's machine. Each machine has its own normal.
    output
        The .onnx file to save the fitted detector in.
    checkpoint
        An .onnx file that keeps the state. If it exists, the watch resumes from it.
    replayed
        On resuming, standard input starts again from its first row, as a file does.
    follow
        At the end of the file, wait for more rows. A file that takes its name is read next.
    events
        Also print a line where a fault has cleared.
    accept
        On resuming, take the changes that last as the new normal.
    plot
        A .png, .svg or .pdf of the statistic, written at the end.
    """
    from neyman.io.outputs import check_output
    from neyman.monitoring.watching import Watch

    faults = [_named(fault) for fault in after or ()]
    inputs = [path for path in (*files, *(before or ()), *(path for _, path in faults)) if path != "-"]
    check_outputs(inputs, saved=output, report=report)
    check_outputs(inputs, saved=checkpoint)
    if output and checkpoint and output.resolve() == checkpoint.resolve():
        raise NeymanError("--output would replace the state in --checkpoint. Give them different names.")
    if plot:
        check_output(plot, inputs, (".png", ".svg", ".pdf"))
    if before:
        normal, recorded = _tables(before, reading), dict[str, list["Table"]]()
        for name, path in faults:
            recorded.setdefault(name, []).extend(_tables([path], reading))
        detector = ny.fit_detector(
            normal,
            recorded or None,
            order,
            _rows_or_time(period or "1000"),
            season=_rows_or_time(season or "auto"),
            given=given or (),
            by=by,
            **learning.options(normal[0]),
            **learning.keywords(),
        )
        streams = files
    elif after or output or period or season or given or by or learning.missing is not None or not files:
        raise NeymanError("Give a saved detector, or fit one with --before; the options of a fit need that.")
    else:
        detector, streams = _loaded(Path(files[0])), files[1:]
    if output:
        detector.save(output)
        if not streams:
            return show(as_json, {"output": str(output), **detector.summary}, detector, f"Saved to {output}")
    if options_left := [name for name in streams if name.startswith("--")]:
        raise NeymanError(f"There is no option {options_left[0]}.")
    if len(streams) > 1:
        raise NeymanError(f"Give one stream to watch, not {len(streams)}.")
    if before:
        print(detector, file=sys.stderr)
    if checkpoint and checkpoint.exists():
        if (resumed := _loaded(checkpoint)).summary != detector.summary:
            raise NeymanError(f"The checkpoint {checkpoint} belongs to another detector.")
        detector = resumed
    elif accept:
        raise NeymanError("--accept needs the --checkpoint of a watch that has seen the change.")
    else:
        detector.reset()
    if accept:
        print(f"Taken as normal: {listing(detector.accept()) or 'nothing, since no change lasts'}.", file=sys.stderr)
    source, session = reading.files(streams or ["-"]), Watch(detector, checkpoint, bool(report or plot))
    if follow and not (len(source.paths) == 1 and source.paths[0].path):
        raise NeymanError("--follow takes one file of text.")
    try:
        warnings.simplefilter("always", ny.NeymanWarning)  # else each would be remembered, to show it only once
        for event in session.events(source, replayed, follow):
            if events or event.event == "alarm":
                print(json.dumps({name: _plain(own) for name, own in vars(event).items()}), flush=True)
    finally:
        if session.history:
            from neyman.report import plots, watch_page

            if report:
                watch_page.page_of_watch(session.history).save(report)
            if plot and session.history.extremes:
                plots.save(watch_page.statistic(session.history), plot)
    return None


def _rows_or_time(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _plain(value: object) -> object:
    """As JSON can hold it."""
    import numpy as np

    if value != value or value == "":
        return None
    if isinstance(value, np.generic):
        return value.item() if value.dtype.kind in "iuf" else str(value)
    return value


def _named(fault: str) -> tuple[str, str]:
    name, equals, path = fault.partition("=")
    return (name, path) if equals and not Path(fault).exists() else (Path(fault).stem, fault)


def _tables(paths: list[str], reading: Reading) -> list[Table]:
    return [file.table() for file in reading.files(paths, learning=True).each()]


def _loaded(path: Path) -> ny.Detector:
    if not isinstance(saved := ny.load(path), ny.Detector):
        raise NeymanError(f"{path} is not a detector. Fit one with `neyman watch --before`.")
    return saved
