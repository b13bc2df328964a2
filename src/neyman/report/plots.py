"""Plots, as plain Matplotlib functions. Each draws on `ax`, or on a new figure, and returns the axes."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from neyman.io.outputs import replacing
from neyman.stats.significance import asimov_significance, yields_by_cut
from neyman.text import printable

if TYPE_CHECKING:
    from neyman.inference.best_cut import BestCut
    from neyman.inference.twosample.result import GlrtResult
    from neyman.model.model import Model
    from neyman.model.records import LearningCurves, TrainingScores

DPI = 130
COLOURS = 10  # in Matplotlib's cycle
_LEGEND_COLUMNS, _GAP, _LEAST_ROOM = 3, 0.03, 0.3  # the last two are shares of the axes' height


def style_scale() -> float:
    """Figures and marks grow with the type of an experiment's style."""
    return max(rcParams["font.size"] / 10, 1)


def new_figure() -> Figure:
    """Made without pyplot, so that no back end is chosen and no figure is left open."""
    return Figure(figsize=(5.2 * style_scale(), 3.9 * style_scale()), layout="constrained")


def new_axes() -> Axes:
    return new_figure().add_subplot()


def figure_of(ax: Axes) -> Figure:
    figure = ax.figure.figure  # the whole figure, where the axes lie in a part of one
    assert isinstance(figure, Figure)
    return figure


def save(ax: Axes, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        figure_of(ax).savefig(file, format=os.fspath(path).rpartition(".")[2].lower(), dpi=DPI)


def legend_above(ax: Axes, size: str = "small") -> Legend:
    """In as many columns as fit, with the axis extended so that it covers nothing."""
    labels, figure = ax.get_legend_handles_labels()[1], figure_of(ax)
    figure.draw_without_rendering()
    for columns in range(min(len(labels), _LEGEND_COLUMNS), 0, -1):
        legend = ax.legend(loc="upper center", ncols=columns, fontsize=size, frameon=False, columnspacing=1)
        if (box := legend.get_window_extent()).width < ax.bbox.width:
            break
    scale, room = ax.yaxis.get_transform(), max(1 - (ax.bbox.y1 - box.y0) / ax.bbox.height - _GAP, _LEAST_ROOM)
    low, high = scale.transform(ax.get_ylim())
    ax.set_ylim(*scale.inverted().transform([low, low + (high - low) / room]))
    return legend


def literal(text: str) -> str:
    """Users' text, which Matplotlib must not take for mathematics, nor for a label to hide."""
    return " " * text.startswith("_") + printable(text)[:40].replace("$", r"\$")


def roc(
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    ax: Axes | None = None,
    log: bool = False,
    names: Sequence[str] | None = None,
) -> Axes:
    """`curves` maps a label to false-positive rates and efficiencies. `names` are those of H0 and H1."""
    ax = ax or new_axes()
    for label, (rates, efficiencies) in curves.items():
        # Evenly along the curve, and densely at its start, where tests work.
        shown = np.unique(
            np.r_[0, np.geomspace(1, len(rates) - 1, 300), np.linspace(0, len(rates) - 1, 500)].astype(int)
        )
        ax.plot(rates[shown], efficiencies[shown], "k--" if label == "exact" else "-", label=label)
    least = min(_least_rate(rates) for rates, _ in curves.values()) if log else 0
    guessing = np.geomspace(least, 1) if log else np.array([0, 1])
    ax.plot(guessing, guessing, color="0.8", linewidth=1, zorder=0)
    ax.set(xlabel="false-positive rate", ylabel="efficiency", title="ROC curve" + " at low rates" * log)
    ax.set(xscale="log" if log else "linear", xlim=(least, 1), ylim=(0, 1.01))
    if names:
        ax.set(xlabel=f"efficiency for {literal(names[0])}", ylabel=f"efficiency for {literal(names[1])}")
    ax.grid(color="0.92")
    ax.legend(loc="best" if log else "lower right")
    return ax


def _least_rate(rates: np.ndarray) -> float:
    """That of one typical row; a decade at least."""
    steps = np.abs(np.diff(rates))
    return float(min(np.median(steps[steps > 0]), 0.1))


def confusion(shares: np.ndarray, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """`shares` has a row for each true hypothesis."""
    ax, labels = ax or new_axes(), list(map(literal, names))
    ax.figure.colorbar(ax.imshow(shares, vmin=0, vmax=1, cmap="Blues"))
    size = "small" if len(names) <= COLOURS else "xx-small"
    ax.set_xticks(range(len(names)), labels, rotation=45, ha="right", fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    for (row, column), share in np.ndenumerate(shares) if len(names) <= COLOURS else ():
        colour = "white" if share > 0.5 else "black"
        ax.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour, fontsize="x-small")
    ax.set(xlabel="greatest density", ylabel="true hypothesis", title="Confusion matrix")
    return ax


def score_distributions(
    samples: Mapping[str, tuple[np.ndarray, np.ndarray]],
    ax: Axes | None = None,
    training: Sequence[TrainingScores] = (),
    bins: int = 50,
) -> Axes:
    """`samples` maps a label to log-ratios and weights. `training` is a model's `summary["training_scores"]`."""
    ax = ax or new_axes()
    limits = np.array([np.quantile(scores, [0.001, 0.999]) for scores, _ in samples.values()])
    edges = np.linspace(limits.min() - 1e-3, limits.max() + 1e-3, bins + 1)
    for label, (scores, weights) in samples.items():
        shares = np.histogram(np.clip(scores, edges[0], edges[-1]), edges, weights=weights / weights.sum())[0]
        ax.stairs(shares / np.diff(edges), edges, label=label, linewidth=1.5)
    for number, (label, own) in enumerate(zip(samples, training)):
        centres = np.convolve(own["edges"], [0.5, 0.5], "valid")
        ax.plot(centres, own["shares"] / np.diff(own["edges"]), ".", color=f"C{number}", label=f"{label}, training")
    ax.set(xlabel="log r", ylabel="density", title="Scores")
    legend_above(ax)
    return ax


def learning_curves(curves: LearningCurves, ax: Axes | None = None) -> Axes:
    """`curves` is a model's `summary["learning_curves"]`."""
    ax = ax or new_axes()
    for losses, label in ((curves["training"], "one training batch"), (curves["held_out"], "held-out rows")):
        if np.any(losses):
            ax.plot(curves["steps"], np.mean(losses, axis=1), label=label)
    ax.set(xlabel="steps", ylabel="loss", title="Learning curves")
    ax.legend()
    return ax


def null_distribution(result: GlrtResult, ax: Axes | None = None) -> Axes:
    """A GLRT's statistic among those of its permutations or toys."""
    ax = ax or new_axes()
    ax.hist(result.null, 40, color="0.6", label="null draws")
    ax.axvline(
        result.statistic,
        color="C3",
        label=f"observed, p {'≤' if result.pvalue <= result.resolution else '='} {result.pvalue:.3g}",
    )
    ax.set(xlabel="statistic", ylabel="draws in a bin", title="Null distribution")
    ax.legend()
    return ax


def principal_components(
    x0: np.ndarray, x1: np.ndarray, labels: Sequence[str], marked: Sequence[np.ndarray] = (), ax: Axes | None = None
) -> Axes:
    """Two samples of scaled features on their first two components. `marked` picks groups of rows of the second."""
    ax, shown = ax or new_axes(), [x[:: 1 + len(x) // 2000] for x in (x0, x1)]
    both = np.concatenate(shown)
    centre = both.mean(axis=0)
    directions = np.linalg.svd(both - centre, full_matrices=False)[2][:2]

    def projected(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        components = list(directions @ (x - centre).T)
        return components[0], components[1] if len(components) > 1 else np.random.default_rng(0).random(len(x))

    for x, label in zip(shown, labels):
        ax.scatter(*projected(x), s=4, alpha=0.4, linewidths=0, label=label)
    for number, rows in enumerate(marked, 1):
        ax.scatter(*projected(x1[rows]), s=22, facecolors="none", edgecolors=f"C{number + 1}", label=f"excess {number}")
    ax.set(
        xlabel="first component",
        ylabel="second component" if len(directions) > 1 else "jitter",
        title="Principal components",
    )
    ax.legend(markerscale=2)
    return ax


def excess(result: GlrtResult, ax: Axes | None = None, names: Sequence[str] = ("reference", "sample")) -> Axes:
    """A GLRT's regions of excess, on the principal components of the columns that drive it."""
    both = result.comparison
    x = both.x[
        :, [k for name in list(result.importance)[: max(2, len(result.columns))] for k in both.features_of()[name]]
    ]
    marked = [region.rows for region in result.regions] if result.rejects else []
    return principal_components(x[~both.in_sample], x[both.in_sample], list(map(literal, names)), marked, ax)


def calibration(claimed: np.ndarray, shown: np.ndarray, error: np.ndarray, ax: Axes | None = None) -> Axes:
    ax = ax or new_axes()
    ax.errorbar(claimed, shown, error, fmt="o", markersize=4)
    ax.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
    ax.set(xlabel="log r claimed", ylabel="log r shown by the rows", title="Calibration")
    return ax


def significance(
    h0: tuple[np.ndarray, np.ndarray],
    h1: tuple[np.ndarray, np.ndarray],
    ax: Axes | None = None,
    best: BestCut | None = None,
) -> Axes:
    """The expected significance of a count above each cut, for scores and yields, while enough H0 rows are left."""
    ax = ax or new_axes()
    scores, y = np.r_[h0[0], h1[0]], np.repeat([False, True], [len(h0[0]), len(h1[0])])
    cuts, signal, background, _ = yields_by_cut(scores, np.r_[h0[1], h1[1]], y)
    shown = cuts >= np.quantile(h0[0], 0.01)
    ax.plot(cuts[shown], asimov_significance(signal[shown], background[shown]), label="all rows")
    if best:
        point = best.cut, best.significance, best.significance_error
        ax.errorbar(*point, fmt="o", color="black", label="best cut, on rows that did not choose it")
        ax.legend(fontsize="small")
    ax.set(xlabel="cut on log r", ylabel="expected Z, with weights as yields", title="Significance")
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    return ax


def rejection_against_flatness(model: Model, ax: Axes | None = None) -> Axes:
    """For a model from `ny.Decorrelated`: what each strength gives, at 50% efficiency."""
    ax, table = ax or new_axes(), model.summary["tables"]["Flatness at 50% efficiency"]
    for rows, style, label in (
        (table, "o-", "strengths tried"),
        ([row for row in table if row["chosen"]], "r*", "chosen"),
    ):
        ax.loglog(
            np.maximum(np.array([row["divergence"] for row in rows], float), 1e-6),
            np.array([row["rejection"] for row in rows], float),
            style,
            markersize=4 + 8 * (style == "r*"),
            label=label,
        )
    ax.set(xlabel="Jensen-Shannon divergence, bits", ylabel="H0 rejection", title="Rejection against flatness")
    ax.legend()
    return ax
