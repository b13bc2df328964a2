"""Stacked processes against data, drawn by mplhep. Each function returns the upper axes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING

import hist
import mplhep
import numpy as np
from matplotlib import color_sequences
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from neyman.data.describing.class_names import class_names
from neyman.data.expressions import as_typed, evaluate_expression
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import NeymanError, require_choice
from neyman.io.sources import SampleLike, WeightsLike, as_sample
from neyman.report.histograms import Bins, Weighted
from neyman.report.plots import COLOURS, legend_above, literal, new_axes, new_figure, style_scale

if TYPE_CHECKING:
    from neyman.inference.evaluation import Evaluation
    from neyman.inference.reweighting import Reweighting
    from neyman.inference.twosample.result import GlrtResult

_WIDE_RANGE = 300  # between the fullest bin and the emptiest fifth, past which a linear axis shows nothing of those
_RATIO_REACH = (0.1, 0.25, 0.5, 1.0)  # about 1: the least that shows every point is taken
_DECADES = 6  # the most that a logarithmic axis shows
_BAND = {"facecolor": "none", "edgecolor": "0.2", "linewidth": 0, "alpha": 0.7, "flow": "none"}


def stacked(
    column: str,
    simulation: SampleLike,
    data: SampleLike | None = None,
    weights: WeightsLike = None,
    data_weights: WeightsLike = None,
    *,
    bins: int | ArrayLike | None = None,
    normalise: bool = False,
    log: bool | None = None,
    figure: Figure | SubFigure | None = None,
) -> Axes:
    """A column's yields, process on process, against data with error bars, and their ratio below.

    Parameters
    ----------
    column
        A column's name or an expression.
    simulation, data
        Any samples. The simulation is usually a dict of `ny.Process`, or a TOML file. With no data, it is drawn alone.
    weights, data_weights
        For samples that are no processes: an array, a column's name or an expression.
    bins
        Their number, with all that lies beyond in the outer ones; or their edges.
    normalise
        Whether to scale the simulation to the data's total.
    log
        Whether the yields' axis is logarithmic. By default it is where they span a wide range.
    figure
        An empty figure, or a part of one, to draw on.
    """
    ours = as_sample(simulation, weights, "simulation")
    name = ours.processes.names[0] if ours.processes else "simulation"
    if data is None:
        own, ax = _values(ours.table, column), (figure or new_figure()).add_subplot()
        binned = Bins.of([(own, ours.weights)], bins)
        heights = _stack(_filled(_by_process(ours, own, name), binned), ax).values()
        ax.set(xlabel=literal(column), ylabel="expected events in a bin")
        _ticks(ax, binned)
        _frame(ax, binned, heights, log)
        return ax
    theirs = as_sample(data, data_weights, "data")
    values = [_values(side.table, column) for side in (ours, theirs)]
    if (values[0].dtype == object) != (values[1].dtype == object):
        raise NeymanError(f"{column!r} holds text in one sample, and numbers in the other.")
    total = theirs.yields.sum() if normalise else None
    return _against(column, values, (ours, theirs), (name, "data"), total, bins, log, figure)


def before_and_after(
    result: Reweighting, column: str, names: Sequence[str] | None = None, bins: int | ArrayLike | None = None
) -> tuple[Axes, Axes]:
    """A feature of the source against the target, under the old weights and the new, on two figures with one scale."""
    names = class_names(result.described, names, ("source", "target"))
    features = [result.model.schema.raw(side.table) for side in (result.source, result.target)]
    values = [_feature(own, column) for own in features]
    drawn = partial(_against, column, values, names=names, total=result.target.yields.sum(), bins=bins)
    before = drawn((result.source, result.target))
    after = drawn((replace(result.source, weights=result.weights), result.target), log=before.get_yscale() == "log")
    for ax, title in ((before, "Before reweighting"), (after, "After reweighting")):
        ax.set_title(title, loc="left")
    for pair in zip(before.figure.axes, after.figure.axes):
        limits = [limit for ax in pair for limit in ax.get_ylim()]
        for ax in pair:
            ax.set_ylim(min(limits), max(limits))
    return before, after


def against_reference(
    result: GlrtResult, column: str, names: Sequence[str] | None = None, bins: int | ArrayLike | None = None
) -> Axes:
    """A feature of a GLRT's sample against the reference, which is scaled to the expected number or to the sample."""
    described = result.comparison.described
    values = [_feature(own, column) for own in result.comparison.raw(described.schema.columns)]
    total = result.expected or described.samples[1].yields.sum()
    return _against(
        column, values, described.samples, class_names(described, names, ("reference", "sample")), total, bins
    )


def expected_scores(report: Evaluation, bins: int | ArrayLike | None = None) -> Axes:
    """The yields of log r: H0's processes stacked, H1's as lines, and the best cut."""
    background, signal = (
        _by_process(side, own.log_ratio, name)
        for side, own, name in zip(report.samples, (report.h0, report.h1), report.names)
    )
    ax, binned = new_axes(), Bins.of([report.h1, report.h0], bins)
    heights = [_stack(_filled(background, binned), ax).values()]
    for (name, own), style in zip(signal.items(), ["-", "--", ":", "-."] * len(signal)):
        line = binned.filled(*own)
        mplhep.histplot(line, ax=ax, yerr=False, flow="none", label=literal(name), color="black", linestyle=style)
        heights.append(line.values())
    if report.best_cut:
        ax.axvline(report.best_cut.cut, ymax=0.7, color="0.3", linewidth=1, dashes=(6, 3), label="best cut")
    ax.set(xlabel="log r", ylabel="expected events in a bin", title="Expected scores")
    _frame(ax, binned, np.concatenate(heights), log=True)
    return ax


def _against(
    column: str,
    values: Sequence[np.ndarray],
    samples: Sequence[Sample],
    names: Sequence[str],
    total: float | None,
    bins: int | ArrayLike | None,
    log: bool | None = None,
    figure: Figure | SubFigure | None = None,
) -> Axes:
    """The first sample is scaled to `total`, if there is one."""
    ours, theirs = samples
    factor = 1.0 if total is None else total / ours.yields.sum()
    parts = _by_process(replace(ours, scale=ours.scale * factor), values[0], names[0])
    binned = Bins.of([(values[0], ours.weights), (values[1], theirs.weights)], bins)
    method = "poisson" if (theirs.yields == 1).all() else "sqrt"  # Garwood's interval, for plain counts
    data = binned.filled(values[1], theirs.yields)
    ax = against_data(_filled(parts, binned), {names[1]: data}, binned, column, method, log, figure)
    ax.set_title("" if f"{factor:.3g}" == "1" else f"stack scaled by {factor:.3g}", loc="right", fontsize="x-small")
    return ax


def against_data(
    parts: Mapping[str, hist.Hist],
    named_data: Mapping[str, hist.Hist],
    binned: Bins,
    label: str,
    method: str,
    log: bool | None,
    figure: Figure | SubFigure | None = None,
) -> Axes:
    """For histograms that are filled already. `method` is mplhep's, for the data's errors."""
    ax, below = (figure or new_figure()).subplots(2, sharex=True, height_ratios=(3, 1))
    model, ((name, data),) = _stack(parts, ax), named_data.items()
    mplhep.histplot(data, ax=ax, histtype="errorbar", w2method=method, label=literal(name), **_points())
    _ratio(data, model, below, method)
    ax.set(xlabel="", ylabel="events in a bin" if method == "poisson" else "weight in a bin")
    below.set(xlabel=literal(label), ylabel="ratio")
    _ticks(below, binned)
    _frame(ax, binned, np.r_[model.values(), data.values() + np.sqrt(data.variances())], log)
    return ax


def _filled(parts: Mapping[str, Weighted], binned: Bins) -> dict[str, hist.Hist]:
    return {name: binned.filled(*own) for name, own in parts.items()}


def _stack(parts: Mapping[str, hist.Hist], ax: Axes) -> hist.Hist:
    """Returns the sum. Where colours would run out, the smallest processes are drawn as one."""
    filled = [(literal(name), own) for name, own in parts.items()]
    if len(filled) > COLOURS:
        filled.sort(key=lambda own: abs(own[1].values().sum()))
        filled[: 1 - COLOURS] = [("others", reduce(add, (own for _, own in filled[: 1 - COLOURS])))]
    labels, histograms = map(list, zip(*filled))
    total = reduce(add, histograms)
    colours = color_sequences["petroff10"][
        : len(labels)
    ]  # light enough for black points, and apart for the colour-blind
    mplhep.histplot(histograms, ax=ax, stack=True, histtype="fill", label=labels, color=colours, flow="none")
    if any(own.values().sum() < 0 for own in histograms):  # the stack's top is then not the sum
        mplhep.histplot(total, ax=ax, yerr=False, label="sum", color="black", flow="none")
    mplhep.histplot(total, ax=ax, histtype="band", w2method="sqrt", label="stat. error", **_BAND)
    return total


def _ratio(data: hist.Hist, model: hist.Hist, ax: Axes, method: str) -> None:
    """The data's error is on the points, and the stack's is a band. An arrow marks a point that is out of sight."""
    model = model.copy()
    model[...] = np.where(model.values() > 0, [model.values(), model.variances()], 0).T  # else a ratio has no meaning
    with np.errstate(divide="ignore", invalid="ignore"):
        mplhep.comp.comparison(data, model, ax, comparison="split_ratio", h1_w2method=method, **_points())
        ratios = np.where(model.values() > 0, data.values() / model.values(), np.where(data.values() > 0, np.inf, 1))
    reach = next((own for own in _RATIO_REACH if np.abs(ratios - 1).max() < own), _RATIO_REACH[-1])
    for beyond, height, marker in ((ratios > 1 + reach, 0.93, "^"), (ratios < 1 - reach, 0.07, "v")):
        places = data.axes[0].centers[beyond]
        ax.plot(
            places,
            [height] * len(places),
            marker,
            color="black",
            ms=3 * style_scale(),
            transform=ax.get_xaxis_transform(),
        )
    ax.set_ylim(1 - reach, 1 + reach)


def _points() -> dict[str, object]:
    return {"color": "black", "markersize": 6 * style_scale(), "elinewidth": style_scale(), "flow": "none"}


def _ticks(ax: Axes, binned: Bins) -> None:
    if binned.texts:
        ticks = [literal(text)[:12] for text in [*binned.texts, "others"][: len(binned.edges) - 1]]
        ax.set_xticks(range(len(ticks)), ticks, rotation=45, ha="right")
    elif (binned.edges % 1 == 0.5).all():
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _frame(ax: Axes, binned: Bins, heights: np.ndarray, log: bool | None) -> None:
    """With room for the legend above the highest bin."""
    positive = heights[heights > 0]
    if len(positive) and (log or (log is None and positive.max() > _WIDE_RANGE * np.quantile(positive, 0.2))):
        ax.set(yscale="log", ylim=(max(positive.min() / 2, positive.max() / 10**_DECADES), positive.max()))
    else:
        ax.set_ylim(min(heights.min(), 0), positive.max(initial=0) or 1)
    ax.set_xlim(binned.edges[0], binned.edges[-1])
    legend_above(ax)


def _by_process(sample: Sample, values: np.ndarray, name: str) -> dict[str, Weighted]:
    """`name` is for a sample of one part."""
    if not sample.processes or len(sample.processes.names) == 1:
        return {name: (values, sample.yields)}
    return {own: (values[rows], sample.yields[rows]) for own, rows in sample.processes.masks().items()}


def _values(table: Table, column: str) -> np.ndarray:
    if not isinstance(column, str):
        raise NeymanError(f"column takes a column's name or an expression, not {column!r:.80}.")
    if table.find(column):
        return table.text(column) if table.is_text(column) else table.numeric(column).astype(float)
    return evaluate_expression(as_typed(column, table), table).astype(float)


def _feature(features: Mapping[str, np.ndarray], column: str) -> np.ndarray:
    require_choice("column", column, tuple(features))
    return features[column]
