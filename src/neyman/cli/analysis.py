"""`neyman analysis`."""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Json, Learning, Reading, ReportFile, Rows, Scheduler, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def analysis(
    processes: str,
    /,
    *data: str,
    signal: list[str] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    workspace: Path | None = None,
    toys: int | None = None,
    copies: Annotated[bool | None, Parameter(negative="--no-copies")] = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    rows: Rows = Rows(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Measure a signal's strength, with its interval, significance and limit.

    neyman analysis processes.toml -o analysis.onnx  builds it from simulation, and gives the expected results

    neyman analysis analysis.onnx DATA               measures the data

    Parameters
    ----------
    processes
        A TOML file of processes and systematics, or a saved analysis.
    data
        Files of observed events, which together are one sample.
    signal
        The processes whose yields are scaled, separated by commas. By default those with signal = true.
    output
        An .onnx file to save the analysis in.
    workspace
        A .json file to write the model and the counts to, for pyhf.
    toys
        How many to use, or 0 for the asymptotic laws. By default 4,000 if the events are few, and else none.
    copies
        Whether rows of the data that repeat others are events too. By default the way they repeat settles it.
    """
    from neyman.io.outputs import check_output, replacing

    inputs = check_outputs([processes, *data], saved=output, report=report)
    if workspace:
        check_output(workspace, inputs, (".json",))
    if reading.holdout:
        raise NeymanError("An analysis holds out rows by itself, and takes no --holdout.")
    if not data and (toys is not None or copies is not None):
        raise NeymanError("--toys and --copies are for measuring data. Give the data's files too.")
    with ny.on_cluster(scheduler):
        if processes.lower().endswith(".onnx"):
            if signal or output or (rows, learning) != (Rows(), Learning(seed=learning.seed)):
                raise NeymanError("A saved analysis keeps its own settings, and is not saved again.")
            if not isinstance(built := ny.load(processes), ny.Analysis):
                raise NeymanError(f"{processes} was not saved by neyman analysis.")
        else:
            built = _built(processes, signal, rows, learning, reading)
        if output:
            built.save(output)
        result = built.measure(reading.files(data), learning.seed, toys=toys, copies=copies) if data else built
        if workspace:
            with replacing(workspace) as file:
                file.write(json.dumps(result.workspace()).encode())
        if report:
            ny.save_report(result, report)
        show(as_json, result.to_dict(), result, *[f"Saved to {output}"] * bool(output))


def _built(path: str, signal: list[str] | None, rows: Rows, learning: Learning, reading: Reading) -> ny.Analysis:
    if not (file := reading.process_file([path], learning=True)):
        raise NeymanError(f"{path} is neither a .toml file of processes nor a saved analysis.")
    if rows.counts or learning.protect:
        raise NeymanError("An analysis takes no --counts, since its weights are yields; and needs no --protect.")
    signals = [name.strip() for item in signal or () for name in item.split(",")] or sorted(file.signals)
    return ny.fit_analysis(
        file.processes,
        signals,
        file.systematics,
        group=rows.keywords()["group"],
        learner=learning.chosen(None),
        **learning.shared(),
        **learning.keywords(),
    )
