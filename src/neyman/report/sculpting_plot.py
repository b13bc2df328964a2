"""The efficiency of the cut that sculpts a protected column most."""

import numpy as np
from matplotlib.axes import Axes

from neyman.inference.flatness import percent
from neyman.report.plots import literal, new_axes
from neyman.stats.bumps import TOLERANCE, Bump
from neyman.stats.closure import binned
from neyman.stats.roc import Scored

_LEAST_BINS, _MOST_BINS, _PASSING_IN_A_BIN = 4, 20, 25  # a bin's efficiency is then known to a fifth
_REACH = (0.002, 0.998)  # the quantiles at which the axis ends, so that no stray row sets its scale


def worst_cut(name: str, values: np.ndarray, h0: Scored, bump: Bump, ax: Axes | None = None, of: str = "H0") -> Axes:
    """H0's efficiency along the column, and in the worst window. `of` is H0's name."""
    ax, weights, passed = ax or new_axes(), h0.weights, h0.log_ratio > bump.cut
    if isinstance(bump.window, str):
        texts, counts = np.unique(values, return_counts=True)
        shown = list(dict.fromkeys([bump.window, *texts[np.argsort(-counts, kind="stable")]]))[:_MOST_BINS]
        ax.set_xticks(range(len(shown)), [literal(text) for text in shown], rotation=60, ha="right")
        place = {text: float(k) for k, text in enumerate(shown)}
        values, window, count = np.array([place.get(text, np.nan) for text in values]), (0.0, 0.0), _MOST_BINS
    else:
        window, count = bump.window, int(np.clip(passed.sum() // _PASSING_IN_A_BIN, _LEAST_BINS, _MOST_BINS))
    spread = np.sqrt((1 - bump.mean) * np.square(weights[passed]).sum() / np.square(weights).sum())
    present = np.isfinite(values)
    values, weights, passed = values[present], weights[present], passed[present]
    bins, points = binned(values, weights, count), []
    for rows in (bins == k for k in np.unique(bins)):
        if (total := weights[rows].sum()) > 0:
            efficiency = weights[rows] @ passed[rows] / total
            error = spread * np.linalg.norm(weights[rows]) / total * np.sqrt(max(efficiency / bump.mean, 1))
            points.append((*np.quantile(values[rows], _REACH), efficiency, error))
    ax.axhspan(*bump.mean * (1 + TOLERANCE * np.array([-1, 1])), color="0.88", label=f"mean ± {TOLERANCE:.0%}")
    _draw(ax, points, "C0", of)
    if np.isnan(window[0]):
        ax.axhline(bump.efficiency, color="C3", linestyle="--", label="missing values")
    else:
        _draw(ax, [(*window, bump.efficiency, bump.error)], "C3", "worst window")
    ax.set(
        xlabel=literal(name), ylabel=f"efficiency for {of}", title=f"Sculpting at the worst cut, {percent(bump.mean)}"
    )
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="small")
    return ax


def _draw(ax: Axes, points: list[tuple[float, ...]], colour: str, label: str) -> None:
    low, high, efficiency, error = np.reshape(points, (-1, 4)).T
    ax.errorbar((low + high) / 2, efficiency, error, (high - low) / 2, "o", color=colour, markersize=3, label=label)
