"""Stacked processes against data, drawn by mplhep. Each function returns the upper axes."""

import math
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
from neyman.report.plots import COLOURS, literal, new_axes, new_figure

if TYPE_CHECKING:
    from neyman.inference.evaluation import Evaluation
    from neyman.inference.reweighting import Reweighting
    from neyman.inference.twosample.result import GlrtResult

_WIDE_RANGE = 300  # between the fullest bin and the emptiest fifth, past which a linear axis shows nothing of those
_LEGEND_COLUMNS, _LEGEND_LINE = 3, 0.085  # the share of the axes' height that a line of it takes
_RATIO_REACH = (0.1, 0.25, 0.5, 1.0)  # about 1: the least that shows every point is taken
_DECADES = 6  # the most that a logarithmic axis shows
_POINTS = {"color": "black", "markersize": 6, "elinewidth": 1, "flow": "none"}
_BAND = {"facecolor": "none", "edgecolor": "0.2", "linewidth": 0, "alpha": 0.7, "flow": "none"}


def stacked(
    column: str,
    simulation: SampleLike,
    data: SampleLike,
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
        Any samples. The simulation is usually a dict of `ny.Process`, or a TOML file.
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
    ours, theirs = as_sample(simulation, weights, "simulation"), as_sample(data, data_weights, "data")
    values = [_values(side.table, column) for side in (ours, theirs)]
    if (values[0].dtype == object) != (values[1].dtype == object):
        raise NeymanError(f"{column!r} holds text in one sample, and numbers in the other.")
    total = theirs.yields.sum() if normalise else None
    names = ours.processes.names[0] if ours.processes else "simulation", "data"
    return _against(column, values, (ours, theirs), names, total, bins, log, figure)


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
    heights = [_stack(background, binned, ax).values()]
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
    ax, below = (figure or new_figure()).subplots(2, sharex=True, height_ratios=(3, 1))
    model, data = _stack(parts, binned, ax), binned.filled(values[1], theirs.yields)
    method = "poisson" if (theirs.yields == 1).all() else "sqrt"  # Garwood's interval, for plain counts
    mplhep.histplot(data, ax=ax, histtype="errorbar", w2method=method, label=literal(names[1]), **_POINTS)
    _ratio(data, model, below, method)
    scaled = "" if f"{factor:.3g}" == "1" else f"stack scaled by {factor:.3g}"
    ax.set(xlabel="", ylabel="events in a bin" if method == "poisson" else "weight in a bin")
    ax.set_title(scaled, loc="right", fontsize="x-small")
    below.set(xlabel=literal(column), ylabel="ratio")
    if binned.texts:
        ticks = [literal(text)[:12] for text in [*binned.texts, "others"][: len(binned.edges) - 1]]
        below.set_xticks(range(len(ticks)), ticks, rotation=45, ha="right")
    elif (binned.edges % 1 == 0.5).all():
        below.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    _frame(ax, binned, np.r_[model.values(), data.values() + np.sqrt(data.variances())], log)
    return ax


def _stack(parts: Mapping[str, Weighted], binned: Bins, ax: Axes) -> hist.Hist:
    """Returns the sum. Where colours would run out, the smallest processes are drawn as one."""
    filled = [(literal(name), binned.filled(*own)) for name, own in parts.items()]
    if len(filled) > COLOURS:
        filled.sort(key=lambda own: abs(own[1].values().sum()))
        filled[: 1 - COLOURS] = [("others", reduce(add, (own for _, own in filled[: 1 - COLOURS])))]
    labels, histograms = map(list, zip(*filled))
    total = reduce(add, histograms)
    colours = color_sequences["petroff10"][
        : len(labels)
    ]  # light enough for black points, and apart for the colour-blind
    mplhep.histplot(histograms, ax=ax, stack=True, histtype="fill", label=labels, color=colours, flow="none")
    mplhep.histplot(total, ax=ax, histtype="band", w2method="sqrt", label="stat. error", **_BAND)
    return total


def _ratio(data: hist.Hist, model: hist.Hist, ax: Axes, method: str) -> None:
    """The data's error is on the points, and the stack's is a band. An arrow marks a point that is out of sight."""
    model = model.copy()
    model[...] = np.where(model.values() > 0, [model.values(), model.variances()], 0).T  # else a ratio has no meaning
    with np.errstate(divide="ignore", invalid="ignore"):
        mplhep.comp.comparison(data, model, ax, comparison="split_ratio", h1_w2method=method, **_POINTS)
        ratios = np.where(model.values() > 0, data.values() / model.values(), np.where(data.values() > 0, np.inf, 1))
    reach = next((own for own in _RATIO_REACH if np.abs(ratios - 1).max() < own), _RATIO_REACH[-1])
    for beyond, height, marker in ((ratios > 1 + reach, 0.93, "^"), (ratios < 1 - reach, 0.07, "v")):
        places = data.axes[0].centers[beyond]
        ax.plot(places, [height] * len(places), marker, color="black", ms=3, transform=ax.get_xaxis_transform())
    ax.set_ylim(1 - reach, 1 + reach)


def _frame(ax: Axes, binned: Bins, heights: np.ndarray, log: bool | None) -> None:
    """With room for the legend above the highest bin."""
    legend = ax.legend(loc="upper center", ncols=_LEGEND_COLUMNS, fontsize="small", frameon=False, columnspacing=1)
    lines = math.ceil(len(legend.get_texts()) / _LEGEND_COLUMNS)
    positive, room = heights[heights > 0], 1 / max(1 - _LEGEND_LINE * (lines + 1), 0.4)
    if len(positive) and (log or (log is None and positive.max() > _WIDE_RANGE * np.quantile(positive, 0.2))):
        low = max(positive.min() / 2, positive.max() / 10**_DECADES)
        ax.set(yscale="log", ylim=(low, low * (positive.max() / low) ** room))
    else:
        ax.set_ylim(min(heights.min(), 0) * room, positive.max(initial=0) * room or 1)
    ax.set_xlim(binned.edges[0], binned.edges[-1])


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
