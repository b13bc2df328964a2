"""`neyman test`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypedDict, cast

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import Classes, Json, Learning, Reading, ReportFile, Rows, Scheduler, show
from neyman.cli.rows import Tally, check_outputs, deliver
from neyman.errors import NeymanError

_COMMAND_FOR = {"CalibratedGlrt": "glrt", "Detector": "watch", "Analysis": "analysis", "Family": "family"}


class _Promise(TypedDict, total=False):
    alpha: float
    confidence: float
    block: int


def test(
    *files: str,
    alpha: float | None = None,
    confidence: float | None = None,
    block: int | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    classes: Classes = Classes(),
    rows: Rows = Rows(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Build a test with a guaranteed false-positive rate, or apply one.

    neyman test H0 H1 -o test.onnx             learns the ratio and sets the threshold

    neyman test model.onnx H0 H1 -o test.onnx  sets a model's threshold, on rows that it has not seen

    neyman test test.onnx ROWS -o answers.csv  gives each block of rows its p-value and decision

    Parameters
    ----------
    files
        As above. One labelled file, or a .toml file of processes, may stand for H0 and H1.
    alpha
        The false-positive rate not to exceed. [default: 0.01]
    confidence
        The probability that the promise holds. [default: 0.95]
    block
        The number of consecutive rows that are tested together. [default: 1]
    output
        The test's .onnx file; or, when a test is applied, a table of answers.
    """
    from neyman.data.describing.choices import Choices
    from neyman.inference.fixed_test import build_test

    saved = ny.load(files[0]) if files and files[0].lower().endswith(".onnx") else None
    if not isinstance(saved, ny.Model | ny.ManyModel | ny.Test | None):
        raise NeymanError(
            f"{files[0]} holds a ny.{type(saved).__name__}, for `neyman {_COMMAND_FOR[type(saved).__name__]}`."
        )
    if isinstance(saved, ny.ManyModel):
        raise NeymanError(f"{files[0]} has many hypotheses, and a test needs a model of two.")
    given = {"alpha": alpha, "confidence": confidence, "block": block}
    promise = cast(_Promise, {name: value for name, value in given.items() if value is not None})
    applying = isinstance(saved, ny.Test)
    check_outputs(files, output if applying else None, None if applying else output, report)
    if isinstance(saved, ny.Test):
        if promise:
            raise NeymanError(f"--{min(promise)} was fixed when {files[0]} was built. Build another test to change it.")
        with ny.on_cluster(scheduler):
            _apply(saved, files[1:], reading, output, report, as_json)
        return
    if saved is None:
        with ny.on_cluster(scheduler):
            described = classes.described(files, reading, Choices(**learning.keywords(), **rows.keywords()))
            built = build_test(described, **promise, **learning.options(described.samples[0].table))
    else:
        described = classes.described(
            files[1:], reading, Choices(**rows.keywords()), saved, also=[saved.settings.get("event")]
        )
        built = build_test(described, **promise, model=saved, seed=learning.seed)
    if output:
        built.save(output)
    if report:
        from neyman.report.pages import page_of_test

        page_of_test(built).save(report)
    ending = f"Saved to {output}" if output else "Not saved: give --output test.onnx to keep it."
    show(as_json, {**built.to_dict(), "output": output and str(output)}, built, ending)


def _apply(
    saved: ny.Test, files: Sequence[str], reading: Reading, output: Path | None, report: Path | None, as_json: bool
) -> None:
    from neyman.inference.applying import scored, tested

    rows = reading.files(files).as_fitted(saved.model.remembered)
    scores, decisions = Tally("log_ratio"), Tally("rejects")

    def ending() -> tuple[dict[str, object], str]:
        count, rejected = decisions.rows, int(decisions.total)
        summary = f"H0 is rejected for {rejected:,} of {count:,} {'rows' if saved.block == 1 else 'blocks'}"
        return {"tested": count, "rejected": rejected, **saved.to_dict()}, summary

    pieces = decisions.counting(tested(saved, scores.counting(scored(saved.model, rows))))
    deliver(pieces, rows, output, as_json, ending, by_row=saved.block == 1)
    if report:
        from neyman.report.pages import scores_page

        scores_page(saved.model, scores.drawn, [("result", ending()[1]), *saved.figures()]).save(report)
