"""`neyman glrt`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import neyman as ny
from neyman.cli.option_groups import (
    FeatureKeywords,
    Json,
    Learning,
    Reading,
    ReportFile,
    Rows,
    Scheduler,
    UnitKeywords,
    show,
)
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError

_LEVEL = 0.05
_AS_SAVED = _LEVEL, Rows(), Learning()


class _Options(FeatureKeywords, UnitKeywords):
    """Those that `ny.glrt` and `ny.CalibratedGlrt` share."""

    reference_weights: str | None
    expected: float | Literal["yields"] | None
    permutations: int | None
    level: float
    missing: float | None
    seed: int


def glrt(
    reference: str,
    /,
    *samples: str,
    weight: str | None = None,
    sample_weight: str | None = None,
    expected: Literal["yields"] | float | None = None,
    permutations: int | None = None,
    block: int | None = None,
    level: float = _LEVEL,
    calibrate_once: bool = False,
    model: Path | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    scheduler: Scheduler = None,
    report: ReportFile = None,
    as_json: Json = False,
    rows: Rows = Rows(),
    learning: Learning = Learning(),
    reading: Reading = Reading(),
) -> None:
    """Test whether a sample is like the reference, and show where it is not.

    Parameters
    ----------
    reference
        Rows that follow the null hypothesis, a TOML file of processes, or a test that --model saved.
    samples
        The sample to test; or several, each tested by itself.
    weight
        The reference's column of weights.
    sample_weight
        The samples' column of weights, such as those that subtract a background.
    expected
        The number of events that the reference predicts, to test that too; or yields, for the sum of its weights.
    permutations
        The smallest p-value is one over this plus one. By default a small one is measured down to five sigma.
    block
        Rows less than this far apart may be dependent. By default it is judged from the data.
    level
        The level at which a difference is reported.
    calibrate_once
        Find the null law once, for several samples of one size, or with --expected, and a reference ten times as large.
    model
        An .onnx file to save that calibrated test in. It holds the reference's rows.
    output
        A table of each sample row's fitted log-ratio.
    """
    from neyman.io.sampling import whole_sample
    from neyman.io.writers import write_table

    if not samples or (len(samples) > 1 and (output or report)):
        raise NeymanError("Give a sample after the reference; and only one, with --output or --report.")
    check_outputs([reference, *samples], output, model, report)
    options = _Options(
        reference_weights=weight,
        expected=expected,
        permutations=permutations,
        level=level,
        missing=learning.missing,
        seed=learning.seed,
        **learning.keywords(),
        **rows.keywords(),
    )
    calibrated, calibrate_once = None, calibrate_once or bool(model)
    if reference.lower().endswith(".onnx"):
        if weight or expected or permutations or block or calibrate_once or (level, rows, learning) != _AS_SAVED:
            raise NeymanError("A saved test keeps its own settings. It takes only --sample-weight, and how to read.")
        if not isinstance(saved := ny.load(reference), ny.CalibratedGlrt):
            raise NeymanError(f"{reference} was not saved by neyman glrt --model.")
        calibrated = saved
    else:
        known = whole_sample(reading.sample(reference, learning=True), None, "the reference")
        learner = learning.chosen(known.table)
        if learning.effort or (calibrate_once and (block or learner is not None)):
            raise NeymanError("glrt takes no --effort; and with --calibrate-once, no --block or --learner.")
        if known.processes and weight:
            raise NeymanError(f"The processes of {reference} have their own weights, and take no --weight.")
    for path in samples:
        sample = whole_sample(reading.sample(path), None, "the sample")
        with ny.on_cluster(scheduler):
            if calibrate_once and not calibrated:
                calibrated = ny.CalibratedGlrt(known, None if expected is not None else len(sample), **options)
            result = (
                calibrated.test(sample, sample_weight)
                if calibrated
                else ny.glrt(known, sample, sample_weights=sample_weight, block=block, learner=learner, **options)
            )
        if model and calibrated and path is samples[0]:
            calibrated.save(model)
        if output:
            write_table(output, [{"log_ratio": result.log_ratio}])
        if report:
            ny.save_report(result, report)
        show(as_json, {"sample": path, **result.to_dict()}, *[path] * (len(samples) > 1), result)
