"""The pages and the plots of a family, and of a measurement with it."""

import numpy as np
from matplotlib.axes import Axes

from neyman.inference.diagnostics import Verdict
from neyman.inference.family.family_measurement import LEVELS, FamilyMeasurement
from neyman.inference.family.learned_family import Family
from neyman.report.page import Page
from neyman.report.plots import literal, new_axes

_SCAN_POINTS, _SCAN_LEVEL = 41, 0.997  # a scan reaches as far as this interval
_COLUMNS_SHOWN = 12  # those that fit worst
_ERROR_POINTS = 201


def page_of_measurement(result: FamilyMeasurement) -> Page:
    drawings = [likelihood_scan(result, name) for name in result.parameters]
    drawings += [confidence_regions(result)] if len(result.parameters) > 1 else []
    worst = sorted(result.histograms, key=lambda name: result.histograms[name].pvalue)[:_COLUMNS_SHOWN]
    drawings += [fitted_distribution(result, name) for name in result.histograms if name in worst]
    return Page("Measurement with a family", result.verdicts, result.figures(), drawings, "")


def page_of_family(family: Family) -> Page:
    notes = [Verdict("note", False, note) for note in family.summary["notes"]]
    return Page("Family", notes, family.figures(), [simulation_error(family, name) for name in family.parameters], "")


def likelihood_scan(result: FamilyMeasurement, name: str | None = None, ax: Axes | None = None) -> Axes:
    """An interval holds the values at which the curve lies below its critical line."""
    ax, values = ax or new_axes(), np.linspace(*result.interval(_SCAN_LEVEL, name), _SCAN_POINTS)
    drop, *critical = result.scan(values, name)
    ax.plot(values, drop, "k", label="profile" if len(result.parameters) > 1 else "data")
    for colour, level, line in zip(("C0", "C1"), LEVELS, critical):
        ax.plot(values, line, "--", color=colour, label=f"critical value, {level:.0%}")
        ax.axvspan(*result.interval(level, name), color=colour, alpha=0.1, linewidth=0)
    ax.set(xlabel=literal(name or result.parameters[0]), ylabel="−2 Δ log likelihood", title="Likelihood scan")
    ax.set_ylim(0, 1.3 * max(drop.max(), np.median(critical[-1])))
    ax.legend(fontsize="small", loc="upper center")
    return ax


def confidence_regions(result: FamilyMeasurement, ax: Axes | None = None) -> Axes:
    """Of all parameters together, seen along the first two."""
    ax, (first, second) = ax or new_axes(), result.parameters[:2]
    for colour, level in zip(("C1", "C0"), LEVELS[::-1]):
        points = result.region(level).points
        ax.plot(points[first], points[second], ".", color=colour, label=f"{level:.0%}")
    ax.plot(result.estimate[first], result.estimate[second], "k+", markersize=12, label="estimate")
    ax.set(xlabel=literal(first), ylabel=literal(second), title="Confidence regions")
    ax.legend(fontsize="small")
    return ax


def fitted_distribution(result: FamilyMeasurement, name: str, ax: Axes | None = None) -> Axes:
    """One of `result.histograms`. That of a continuous column is a density, without its two outermost bins."""
    ax, (edges, observed, expected, pvalue, labels) = ax or new_axes(), result.histograms[name]
    if labels:
        shown = np.flatnonzero([bool(own) for own in labels])
        edges = np.arange(len(shown) + 1) - 0.5
        ax.set_xticks(range(len(shown)), [literal(labels[k])[:12] for k in shown], rotation=60, ha="right")
    else:
        shown = np.arange(1, len(edges))
    widths = np.diff(edges)
    ax.stairs(expected[shown] / widths, edges, fill=True, alpha=0.4, label="fitted")
    ax.errorbar(
        edges[:-1] + widths / 2, observed[shown] / widths, observed[shown] ** 0.5 / widths, fmt="k.", label="data"
    )
    ax.set(
        xlabel=literal(name),
        ylabel="rows" if labels else "rows per unit",
        title=f"Fitted distribution, p = {pvalue:.2g}",
    )
    ax.legend(fontsize="small")
    return ax


def simulation_error(family: Family, name: str, ax: Axes | None = None) -> Axes:
    """Along one parameter, with the others in the middle of their ranges."""
    ax, box, points = ax or new_axes(), family.box, np.zeros((_ERROR_POINTS, len(family.parameters)))
    points[:, k := box.place_of(name)] = np.linspace(-1, 1, _ERROR_POINTS)
    values = box.from_cube(points[box.holds(points)])
    ax.plot(values[:, k], [family.simulation_error(dict(zip(box.names, own)))[box.names[k]] for own in values])
    ax.set(xlabel=literal(name), ylabel="standard error", title="The simulation's own error", ylim=0)
    return ax
