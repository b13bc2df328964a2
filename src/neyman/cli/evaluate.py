"""`neyman evaluate`."""

from pathlib import Path

import neyman as ny
from neyman.cli.options import Classes, Json, Reading, ReportFile, show
from neyman.cli.rows import check_outputs


def evaluate(
    model: Path,
    /,
    *files: str,
    rate: list[float] | None = None,
    protect: list[str] | None = None,
    report: ReportFile = None,
    as_json: Json = False,
    classes: Classes = Classes(),
    reading: Reading = Reading(),
) -> None:
    """Measure AUC, efficiencies and KL divergences on rows that the model has not seen.

    Parameters
    ----------
    model
        A file from `neyman fit` or `neyman test`.
    files
        H0 then H1, or one labelled file. The label and weight columns default to those of the fit.
    rate
        A false-positive rate at which to give the efficiency; may be repeated.
    protect
        Columns whose sculpting by a cut is to be measured, separated by commas.
    """
    from neyman.decide.loading import model_of
    from neyman.report.evaluation import FALSE_POSITIVE_RATES

    check_outputs([model, *files], report=report)
    loaded = model_of(model)
    wanted = loaded.schema.wanted.plus_listed(protect or ())
    samples = classes.as_fitted(loaded).samples(files, reading, wanted)
    result = ny.evaluate(
        loaded,
        *samples,
        false_positive_rates=rate or FALSE_POSITIVE_RATES,
        protected=samples[0].table.listed(protect or ()),
    )
    if report:
        result.save(report)
    show(as_json, result.to_dict(), result)
