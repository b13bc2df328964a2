"""`neyman glrt`."""

from pathlib import Path
from typing import Annotated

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


class _Options(FeatureKeywords, UnitKeywords):
    """Those that `ny.glrt` and `ny.CalibratedGlrt` share."""

    reference_weights: str | None
    permutations: int
    level: float
    missing: float | None
    seed: int


def glrt(
    reference: str,
    /,
    *samples: str,
    weight: str | None = None,
    permutations: int = 999,
    block: int | None = None,
    level: float = 0.05,
    calibrate_once: bool = False,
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
        Rows that follow the null hypothesis.
    samples
        The sample to test; or several, each tested by itself.
    weight
        The reference's column of weights.
    permutations
        The smallest p-value is one over this plus one.
    block
        Rows less than this far apart may be dependent. By default it is judged from the data.
    level
        The level at which a difference is reported.
    calibrate_once
        Find the null law once, for several samples of one size and a reference ten times as large.
    output
        A table of each sample row's fitted log-ratio.
    """
    from neyman.io.writers import write_table

    if not samples or (len(samples) > 1 and (output or report)):
        raise NeymanError("Give a sample after the reference; and only one, with --output or --report.")
    check_outputs([reference, *samples], table=output, report=report)
    known = reading.table(reference, learning=True)
    learner = learning.chosen(known)
    options = _Options(
        reference_weights=weight,
        permutations=permutations,
        level=level,
        missing=learning.missing,
        seed=learning.seed,
        **learning.keywords(),
        **rows.keywords(),
    )
    if learning.effort or (calibrate_once and (block or learner is not None)):
        raise NeymanError("glrt takes no --effort; and with --calibrate-once, no --block or --learner.")
    calibrated = None
    for path in samples:
        sample = reading.table(path)
        with ny.on_cluster(scheduler):
            if calibrate_once:
                calibrated = calibrated or ny.CalibratedGlrt(known, len(sample), **options)
            result = (
                calibrated.test(sample)
                if calibrated
                else ny.glrt(known, sample, block=block, learner=learner, **options)
            )
        if output:
            write_table(output, [{"log_ratio": result.log_ratio}])
        if report:
            ny.save_report(result, report)
        show(as_json, {"sample": path, **result.to_dict()}, *[path] * (len(samples) > 1), result)
