"""Plots of the columns themselves. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import rankdata

from neyman.model.model import Model
from neyman.report.histograms import Bins, Weighted
from neyman.report.plots import legend_above, literal, new_axes, new_figure

_POINTS = 16  # of a curve, each the mean of as many rows


def distribution(
    name: str, samples: Mapping[str, Weighted], ax: Axes | None = None, legend: str | None = "small"
) -> Axes:
    """One column's shape in each sample, given as values and weights. `legend` is the size of its type."""
    ax, bins = ax or new_axes(), Bins.of(list(samples.values()))
    if bins.texts:
        ax.set_xticks(range(len(bins.texts)), list(map(literal, bins.texts)))
    for label, (values, weights) in samples.items():
        ax.stairs(bins.filled(values, weights / (weights.sum() or 1)).values(), bins.edges, label=label, linewidth=1.3)
    ax.set(xlabel=literal(name), yticks=[])
    if legend:
        legend_above(ax, legend)
    return ax


def distributions(columns: Mapping[str, Mapping[str, Weighted]]) -> Axes:
    """Up to six columns on one figure."""
    for position, (ax, (name, samples)) in enumerate(zip(_panels(len(columns), "Columns"), columns.items())):
        distribution(name, samples, ax, None if position else "x-small")
    return ax


def effects(columns: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Axes:
    """For up to six columns, some rows' values and their shares of log r. The scatter about a curve is interaction."""
    every = np.concatenate([shares for _, shares in columns.values()])
    for ax, (name, (values, shares)) in zip(_panels(len(columns), "Each column's share of log r"), columns.items()):
        if values.dtype == object:
            distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            shown = np.argsort(-counts, kind="stable")[:8]
            ax.bar(range(len(shown)), (np.bincount(codes, shares) / counts)[shown], color="C1")
            ax.set_xticks(range(len(shown)), [literal(text)[:12] for text in distinct[shown]], rotation=60, ha="right")
        elif (present := np.isfinite(values)).any():
            if not present.all():
                ax.axhline(shares[~present].mean(), color="C0", linestyle="--", label="missing")
                ax.legend(fontsize="x-small")
            values, shares = values[present], shares[present]
            part = np.unique(rankdata(values, "min") * _POINTS // (len(values) + 1), return_inverse=True)[1]
            ax.plot(values, shares, ".", markersize=1.5, color="0.6")
            ax.plot(*(np.bincount(part, own) / np.bincount(part) for own in (values, shares)), color="C1")
        ax.update_datalim([(0, every.min()), (0, every.max())], updatex=False)
        ax.autoscale_view()
        ax.set_xlabel(literal(name))
    return ax


def _panels(count: int, title: str) -> list[Axes]:
    figure, count = new_figure(), min(count, 6)
    rows = 1 + (count > 2)
    panels = [figure.add_subplot(rows, -(-count // rows), position + 1) for position in range(count)]
    for ax in panels:
        ax.tick_params(labelsize="x-small")
    figure.suptitle(title)
    return panels


def correlations(columns: Mapping[str, np.ndarray], title: str, ax: Axes | None = None) -> Axes:
    """Rank correlations of numeric columns."""
    ax, scaled = ax or new_axes(), standardised(columns)
    image = ax.imshow(scaled.T @ scaled / len(scaled), vmin=-1, vmax=1, cmap="RdBu_r")
    names = [literal(name) for name in columns]
    ax.set_xticks(range(len(names)), names, rotation=60, ha="right", fontsize="x-small")
    ax.set_yticks(range(len(names)), names, fontsize="x-small")
    ax.figure.colorbar(image)
    ax.set_title(title)
    return ax


def standardised(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """(row, column): ranks with mean 0 and variance 1, which no outlier can distort."""
    ranks = np.nan_to_num(rankdata(np.transpose(list(columns.values())), axis=0, nan_policy="omit"))
    return (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)


def ranking(rises: Mapping[str, float], ax: Axes | None = None) -> Axes:
    ax, shown = ax or new_axes(), list(rises.items())[:15][::-1]
    ax.barh(range(len(shown)), [rise for _, rise in shown], tick_label=[literal(name) for name, _ in shown])
    ax.set(xlabel="rise in cross-entropy when shuffled", title="Ranking of the columns")
    return ax


def decision_boundary(
    model: Model,
    h0: Mapping[str, np.ndarray],
    h1: Mapping[str, np.ndarray],
    first: str,
    second: str,
    ax: Axes | None = None,
) -> Axes:
    """log r over two columns, averaged over the other columns of a few rows. The line is log r = 0."""
    ax, both = (
        ax or new_axes(),
        {name: np.r_[h0[name][:: 1 + len(h0[name]) // 500], h1[name][:: 1 + len(h1[name]) // 500]] for name in h0},
    )
    across, up = (
        np.linspace(np.nanquantile(both[name], 0.01), np.nanquantile(both[name], 0.99), 40) for name in (first, second)
    )
    donors = np.linspace(0, len(both[first]) - 1, 12 if len(both) > 2 else 1).astype(int)
    grid = {name: np.repeat(column[donors], 1600) for name, column in both.items()}
    grid |= {name: np.tile(mesh.ravel(), len(donors)) for name, mesh in zip((first, second), np.meshgrid(across, up))}
    surface = model.log_ratio(grid).reshape(-1, 40, 40).mean(axis=0)
    reach = np.abs(surface).max() + 1e-9
    ax.figure.colorbar(
        ax.pcolormesh(across, up, surface, cmap="PuOr_r", vmin=-reach, vmax=reach, shading="gouraud"), label="log r"
    )
    if surface.min() < 0 < surface.max():
        ax.contour(across, up, surface, [0], colors="black")
    ax.set(xlabel=literal(first), ylabel=literal(second), title="Decision boundary")
    return ax
