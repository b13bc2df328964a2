"""Plots, as plain Matplotlib functions. Each draws on `ax`, or on a new figure, and returns the axes."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neyman.data.writers import replacing


def new_axes() -> Axes:
    """Made without pyplot, so that no back end is chosen and no figure is left open."""
    return Figure(figsize=(5.2, 3.9), layout="constrained").add_subplot()


def save(ax: Any, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        ax.figure.savefig(scratch, dpi=130)


def roc(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], ax: Axes | None = None) -> Axes:
    """`curves` maps a label to false-positive rates and efficiencies."""
    ax = ax or new_axes()
    for label, (rates, efficiencies) in curves.items():
        # Evenly along the curve, and densely at its start, where tests work.
        shown = np.unique(
            np.r_[0, np.geomspace(1, len(rates) - 1, 300), np.linspace(0, len(rates) - 1, 500)].astype(int)
        )
        style: dict[str, Any] = {"color": "black", "linestyle": "--"} if label == "exact" else {}
        ax.plot(rates[shown], efficiencies[shown], label=label, **style)
    ax.plot([0, 1], [0, 1], color="0.8", linewidth=1, zorder=0)
    ax.set(xlabel="false-positive rate", ylabel="efficiency", title="ROC curve", xlim=(0, 1), ylim=(0, 1.01))
    ax.legend(loc="lower right")
    return ax


def score_distributions(samples: Mapping[str, tuple[np.ndarray, np.ndarray]], ax: Axes | None = None) -> Axes:
    """`samples` maps a label to log-ratios and weights."""
    ax = ax or new_axes()
    limits = np.array([np.quantile(scores, [0.001, 0.999]) for scores, _ in samples.values()])
    edges = np.linspace(limits.min() - 1e-3, limits.max() + 1e-3, 51)
    for label, (scores, weights) in samples.items():
        shares = np.histogram(np.clip(scores, edges[0], edges[-1]), edges, weights=weights / weights.sum())[0]
        ax.stairs(shares / np.diff(edges), edges, label=label, linewidth=1.5)
    ax.set(xlabel="log r", ylabel="density", title="Scores")
    ax.legend()
    return ax


def learning_curves(curves: Mapping[str, list], ax: Axes | None = None) -> Axes:
    """`curves` is a model's `summary["learning_curves"]`."""
    ax = ax or new_axes()
    for name, label in (("training", "one training batch"), ("held_out", "held-out rows")):
        if np.any(curves[name]):
            ax.plot(curves["steps"], np.mean(curves[name], axis=1), label=label)
    ax.set(xlabel="steps", ylabel="loss", title="Learning curves")
    ax.legend()
    return ax


def watched(watch: Any, ax: Axes | None = None) -> Axes:
    """A detector's statistic over a stream, with its threshold and alarms."""
    ax, threshold = ax or new_axes(), watch.detector.threshold
    ax.plot(
        watch.first_row + watch.stride * np.arange(len(watch.peaks)),
        np.clip(watch.peaks, -3, 2 * threshold),
        linewidth=0.8,
    )
    ax.axhline(threshold, color="0.3", linestyle="--", label="threshold")
    ax.plot(watch.alarm_rows, np.full(len(watch.alarm_rows), threshold), "v", color="C3", label="alarm")
    ax.set(xlabel="row", ylabel="statistic", title="Watch")
    ax.legend(loc="upper left")
    return ax
