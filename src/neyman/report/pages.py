"""`ny.save_report`: the page for each kind of result."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from neyman.data.describing.class_names import class_names
from neyman.errors import NeymanError
from neyman.inference.analysis.fitted_analysis import Analysis
from neyman.inference.analysis.measurement import Measurement
from neyman.inference.diagnostics import Verdict, reliability
from neyman.inference.evaluation import Evaluation
from neyman.inference.family.family_measurement import FamilyMeasurement
from neyman.inference.family.learned_family import Family
from neyman.inference.fixed_test import Test
from neyman.inference.many_evaluation import ManyEvaluation
from neyman.inference.reweighting import Reweighting
from neyman.inference.twosample.result import GlrtResult
from neyman.model.model import Model
from neyman.report import analysis_plots, column_plots, plots, stacks
from neyman.report.family_page import page_of_family, page_of_measurement
from neyman.report.page import Page
from neyman.report.sculpting_plot import worst_cut
from neyman.stats.roc import Scored

_ROWS_TO_EXPLAIN, _LEAST_TO_EXPLAIN, _CELLS_TO_EXPLAIN = 200, 15, 3000  # of each class
_EFFECTS_SHOWN = 18
_STACKS_SHOWN = 4  # the columns that differ most


def save_report(
    result: Evaluation
    | ManyEvaluation
    | GlrtResult
    | Reweighting
    | Analysis
    | Measurement
    | Family
    | FamilyMeasurement,
    path: str | os.PathLike[str],
    names: Sequence[str] | None = None,
) -> None:
    """Write one self-contained HTML page, with the verdicts, the figures and the plots.

    Parameters
    ----------
    result
        That of `evaluate`, `glrt`, `reweight`, `fit_analysis`, `fit_family` or `measure`.
    path
        The file to write.
    names
        What the plots call the two samples. By default the names of their processes, or their labels.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> ny.save_report(ny.glrt(rng.normal(size=200), rng.normal(size=50)), "glrt.html")
    """
    page_of(result, names).save(path)


def page_of(result: object, names: Sequence[str] | None = None) -> Page:
    if isinstance(result, Evaluation):
        result = result if names is None else replace(result, names=class_names(result.described, names))
        return Page("Evaluation", result.verdicts, result.figures(), list(_of_evaluation(result)), repr(result.model))
    if isinstance(result, ManyEvaluation):
        if names is not None:
            raise NeymanError("names is for two samples. Many hypotheses have the names that they were fitted with.")
        return Page("Evaluation", _noted(result.notes), result.figures(), list(_of_many(result)), repr(result.model))
    if isinstance(result, Reweighting):
        return Page(
            "Reweighting", result.verdicts, result.figures(), _of_reweighting(result, names), repr(result.model)
        )
    if isinstance(result, GlrtResult):
        verdict = Verdict("test", not result.rejects, repr(result).splitlines()[0] + ".")
        return Page(
            "Comparison with the reference",
            [verdict, *_noted(result.notes)],
            result.figures(),
            _of_glrt(result, names),
            "",
        )
    if not isinstance(result, Analysis | Measurement | Family | FamilyMeasurement):
        raise NeymanError(
            f"There is no report for a {type(result).__name__}. Give the result of evaluate, glrt, reweight or measure."
        )
    if names is not None:
        raise NeymanError("names is for two samples, and a measurement has none to name.")
    if isinstance(result, Analysis | Measurement):
        return _page_of_analysis(result)
    return page_of_family(result) if isinstance(result, Family) else page_of_measurement(result)


def _page_of_analysis(result: Analysis | Measurement) -> Page:
    if isinstance(result, Analysis):
        title, name, shown = "Expected signal strength", "Asimov data", result.nominal
        verdicts = _noted(result.model.summary["notes"])
    else:
        title, name, shown, verdicts = "Signal strength", "data", result, [*result.verdicts, *_noted(result.notes)]
    drawings = [analysis_plots.likelihood_scan(shown), analysis_plots.fitted_bins(shown, name)]
    return Page(
        title, verdicts, result.figures(), drawings + ([analysis_plots.impacts(shown)] if shown.pulls else []), ""
    )


def page_of_test(test: Test) -> Page:
    ax = plots.new_axes()
    ax.semilogy(test.null.knots, test.null.pvalues, drawstyle="steps-post")
    ax.axvline(test.threshold, color="C3", label="threshold")
    ax.set(xlabel="statistic", ylabel="p-value", title="The statistic under H0")
    ax.legend()
    verdict = Verdict(
        "power",
        test.power > 2 * test.alpha,
        f"The test rejects {test.power:.1%} of H1, and at most {test.alpha:.1%} of H0.",
    )
    return Page("Neyman-Pearson test", [verdict], test.figures(), [ax], repr(test.model))


def scores_page(model: Model, scores: list[np.ndarray], figures: list[tuple[str, str]]) -> Page:
    """For rows with no labels: their scores beside those of the training samples."""
    log_ratio = np.concatenate(scores)
    drawn = {"these rows": Scored(log_ratio, np.ones(len(log_ratio)))}
    for name, own in zip(("H0, training", "H1, training"), model.summary["training_scores"]):
        drawn[name] = Scored(np.convolve(own["edges"], [0.5, 0.5], "valid"), np.array(own["shares"]))
    return Page(
        "Scores", [], figures, [plots.score_distributions(drawn, bins=20)] if len(log_ratio) else [], repr(model)
    )


def _noted(notes: Sequence[str]) -> list[Verdict]:
    return [Verdict("note", False, note) for note in notes]


def _of_evaluation(report: Evaluation) -> Iterator[Axes]:
    summary, (columns0, columns1), h0, h1 = report.model.summary, report.columns, report.h0, report.h1
    name0, name1 = map(plots.literal, report.names)
    for log in (False, True):
        yield plots.roc(
            {"learned": (report.false_positive_rate, report.true_positive_rate)}, log=log, names=report.names
        )
    yield plots.score_distributions({name0: h0, name1: h1}, training=summary["training_scores"])
    yield plots.calibration(*reliability(h0, h1, report.described.units))
    if "learning_curves" in summary:
        yield plots.learning_curves(summary["learning_curves"])
    yield column_plots.ranking(report.ranking)
    yield from _effects(report)
    yield column_plots.distributions(
        {n: {name0: (columns0[n], h0.weights), name1: (columns1[n], h1.weights)} for n in report.ranking}
    )
    numeric = [name for name in report.ranking if columns0[name].dtype != object and np.isfinite(columns0[name]).any()][
        :15
    ]
    if len(numeric) > 1:
        few0, few1 = ({name: side[name][:: 1 + len(side[name]) // 5000] for name in numeric} for side in report.columns)
        yield column_plots.correlations(few0, f"Correlations in {name0}")
        yield column_plots.correlations(few1, f"Correlations in {name1}")
        both = column_plots.standardised({name: np.r_[few0[name], few1[name]] for name in numeric})
        yield plots.principal_components(both[: len(few0[numeric[0]])], both[len(few0[numeric[0]]) :], (name0, name1))
        yield column_plots.decision_boundary(report.model, columns0, columns1, numeric[0], numeric[1])
    if report.best_cut:
        yield stacks.expected_scores(report)
        background, signal = (Scored(own.log_ratio, side.yields) for own, side in zip((h0, h1), report.samples))
        yield plots.significance(background, signal, best=report.best_cut)
    for name, bump in report.bumps.items():
        if bump:
            yield worst_cut(name, report.values_in(0, name), h0, bump, of=name0)
    if "protected" in summary:
        yield plots.rejection_against_flatness(report.model)


def _of_many(report: ManyEvaluation) -> Iterator[Axes]:
    names = report.model.hypotheses
    yield plots.confusion(report.confusion, names)
    for name in names:
        ax = plots.roc({plots.literal(f"against {other}"): report.roc(name, other) for other in names if other != name})
        ax.set_title(f"ROC curves of {plots.literal(name)}")
        ax.legend(loc="lower right", fontsize="small").set_visible(len(names) <= plots.COLOURS + 1)
        yield ax


def _effects(report: Evaluation) -> Iterator[Axes]:
    """On as many rows as can be explained in a second or two."""
    model, (columns0, columns1) = report.model, report.columns
    each = min(_ROWS_TO_EXPLAIN, _CELLS_TO_EXPLAIN // len(model.columns))
    if each >= _LEAST_TO_EXPLAIN and "typical" in model.summary:
        rows0, rows1 = (np.random.default_rng(0).permutation(len(side))[:each] for side in report.samples)
        rows = {name: np.r_[columns0[name][rows0], columns1[name][rows1]] for name in model.columns}
        shares = dict(zip(model.columns, model.explain(rows).T))
        names = sorted(shares, key=lambda name: -shares[name].std())[:_EFFECTS_SHOWN]
        for first in range(0, len(names), 6):
            yield column_plots.effects({name: (rows[name], shares[name]) for name in names[first : first + 6]})


def _of_reweighting(result: Reweighting, given: Sequence[str] | None) -> list[Axes]:
    source, target = (result.model.schema.raw(side.table) for side in (result.source, result.target))
    ours, theirs = map(plots.literal, class_names(result.described, given, ("source", "target")))
    names = sorted(source, key=lambda name: -result.closure["before"][name]["chi2"])[:18]
    stages = (
        (ours, source, result.source.weights),
        (theirs, target, result.target.weights),
        (f"{ours}, reweighted", source, result.weights),
    )
    panels = [
        {name: {label: (side[name], weights) for label, side, weights in stages} for name in names[k : k + 6]}
        for k in range(0, len(names), 6)
    ]
    own = column_plots.distribution("new weight", {ours: (result.weights, np.ones(len(result.weights)))})
    pairs = (stacks.before_and_after(result, name, given) for name in names[:_STACKS_SHOWN])
    return [*(ax for pair in pairs for ax in pair), *map(column_plots.distributions, panels), own]


def _of_glrt(result: GlrtResult, given: Sequence[str] | None) -> list[Axes]:
    both, names = result.comparison, list(result.importance)[:6]
    labels = class_names(both.described, given, ("reference", "sample"))
    sides = list(zip(map(plots.literal, labels), both.raw(names), both.described.samples))
    shapes = {name: {label: (columns[name], side.weights) for label, columns, side in sides} for name in names}
    return [
        *(stacks.against_reference(result, name, given) for name in names[:_STACKS_SHOWN]),
        plots.null_distribution(result),
        column_plots.distributions(shapes),
        plots.excess(result, names=labels),
    ]
