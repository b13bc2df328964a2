"""`neyman evaluate`."""

from pathlib import Path

import neyman as ny
from neyman.cli.option_groups import Classes, Json, Names, Reading, ReportFile, Rows, named_paths, show
from neyman.cli.rows import check_outputs
from neyman.errors import NeymanError


def evaluate(
    model: Path,
    /,
    *files: str,
    rate: list[float] | None = None,
    protect: list[str] | None = None,
    report: ReportFile = None,
    names: Names = None,
    as_json: Json = False,
    classes: Classes = Classes(),
    rows: Rows = Rows(),
    reading: Reading = Reading(),
) -> None:
    """Measure AUC, efficiencies and KL divergences on rows that the model has not seen.

    Parameters
    ----------
    model
        A file from `neyman fit` or `neyman test`.
    files
        H0 then H1, NAME=FILE for each of many hypotheses, one labelled file, or a .toml file of processes.
        The label, the weights, the group and the cut default to those of the fit.
    rate
        A false-positive rate at which to give the efficiency; may be repeated.
    protect
        Columns whose sculpting by a cut is to be measured, separated by commas.
    """
    from neyman.data.describing.choices import Choices
    from neyman.inference.evaluation import FALSE_POSITIVE_RATES, evaluate_described
    from neyman.inference.many_evaluation import ManyEvaluation
    from neyman.inference.restoring import any_model_of

    check_outputs([model, *files, *(named_paths(files) or {}).values()], report=report)
    loaded = any_model_of(model)
    many = isinstance(loaded, ny.ManyModel)
    if many and (rate or protect or names):
        raise NeymanError("--rate, --protect and --names are for a model of two hypotheses.")
    also = [*(protect or ()), loaded.settings.get("event")]
    described = classes.described(files, reading, Choices(**rows.keywords()), loaded, also=also, many=many)
    protected = described.samples[0].table.listed(protect or ())
    result = (
        ManyEvaluation.of(loaded, described)
        if isinstance(loaded, ny.ManyModel)
        else evaluate_described(loaded, described, rate or FALSE_POSITIVE_RATES, protected, names)
    )
    if report:
        ny.save_report(result, report)
    show(as_json, result.to_dict(), result)
