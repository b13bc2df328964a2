"""Plots of a measured signal strength. Each draws on a new figure, and returns its axes."""

from typing import TYPE_CHECKING

import hist
import numpy as np
from matplotlib.axes import Axes

from neyman.inference.analysis.histfactory import is_signal
from neyman.report.histograms import Bins
from neyman.report.plots import legend_above, literal, new_axes
from neyman.report.stacks import against_data

if TYPE_CHECKING:
    from neyman.inference.analysis.measurement import Measurement

_POINTS, _MOST_SYSTEMATICS = 40, 20  # for the eye


def likelihood_scan(result: Measurement) -> Axes:
    """The profile likelihood of μ, with its intervals."""
    ax, (low, high) = new_axes(), result.interval(0.95)
    strengths = np.linspace(max(low - (high - low) / 4, result.lowest), high + (high - low) / 4, _POINTS)
    ax.plot(strengths, statistics := result.scan(strengths), color="black")
    for ends, label, alpha in (((low, high), "95%", 0.15), (result.interval(), "68%", 0.35)):
        ax.axvspan(
            *ends, ymax=0.8, color="C0", alpha=alpha, linewidth=0, label=f"{label}: {ends[0]:.3g} to {ends[1]:.3g}"
        )
    ax.set(
        xlabel="μ", ylabel="−2 Δ log L", title="Profile likelihood", xlim=strengths[[0, -1]], ylim=(0, statistics.max())
    )
    legend_above(ax)
    return ax


def fitted_bins(result: Measurement, name: str = "data") -> Axes:
    """The counts against the fitted yields. The band is the simulation's statistical error."""
    binned = Bins(np.arange(len(result.counts) + 1) - 0.5)
    errors = result.profile.likelihood.tables.errors

    def histogram(values: np.ndarray, variances: np.ndarray) -> hist.Hist:
        own = binned.filled(np.empty(0), np.empty(0))
        own[...] = np.c_[values, variances]
        return own

    kinds, fitted = [int(is_signal(own)) for own in result.templates], result.fitted
    totals = [sum(own for own, its in zip(fitted.values(), kinds) if its == kind) for kind in (0, 1)]
    parts = {
        process: histogram(own, np.abs(errors[kind] ** 2 * totals[kind] * own))
        for (process, own), kind in zip(fitted.items(), kinds)
    }
    data = {name: histogram(result.counts, result.counts)}
    method = "sqrt" if (result.counts % 1).any() else "poisson"
    ax = against_data(parts, data, binned, "bin, in the order of the signal's share", method, log=True)
    ax.set(ylabel="events in a bin", title="After the fit")
    return ax


def impacts(result: Measurement) -> Axes:
    """The largest impacts on μ as bars, and those nuisances' pulls as points."""
    names = list(result.impacts)[:_MOST_SYSTEMATICS][::-1]
    ax, places = new_axes(), np.arange(len(names))
    changes, pulls = (np.reshape([own[name] for name in names], (-1, 2)) for own in (result.impacts, result.pulls))
    for own, label, colour in zip(changes.T, ("one error up", "one error down"), ("C0", "C1")):
        ax.barh(places, own, 0.6, color=colour, alpha=0.6, label=label)
    reach = 1.15 * np.abs(changes).max(initial=0) or 1
    ax.set(xlabel="change in μ", xlim=(-reach, reach), ylim=(-0.5, max(len(names), 2) - 0.5))
    ax.set_yticks(places, list(map(literal, names)))
    above, reach = ax.twiny(), max(2, 1.1 * np.abs(pulls).sum(axis=1).max(initial=0))
    above.errorbar(pulls[:, 0], places, xerr=pulls[:, 1], fmt="o", color="black", markersize=4)
    above.vlines([-1, 0, 1], -0.5, len(names) - 0.5, color="0.5", linewidth=0.7, linestyles="dotted")
    above.set(xlabel="pull, in standard deviations (points)", xlim=(-reach, reach))
    legend_above(ax)
    return ax
