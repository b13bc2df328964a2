"""The default statistic. On fixed features, the one-step fit for every permutation is one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from neyman.decide.twosample.views import Basis, View
from neyman.parallel import in_threads
from neyman.progress import progress

_ROWS_AT_ONCE = 1024
_TAILS = np.array([1, 0.5, 0.2, 0.05, 0.015])


@dataclass(frozen=True)
class Sums:
    """Of one view's features."""

    chosen: np.ndarray  # (labelling, feature), over the rows labelled as the sample
    total: np.ndarray
    squares: np.ndarray


def summed(views: Sequence[View], basis: Basis, x: np.ndarray, labels: np.ndarray) -> list[Sums]:
    """`labels` is (labelling, row), and true for the sample."""

    def part(start: int) -> list[tuple[np.ndarray, ...]]:
        rows, marks = (
            basis(x[start : start + _ROWS_AT_ONCE]),
            labels[:, start : start + _ROWS_AT_ONCE].astype(np.float32),
        )
        every = (view.features(rows) for view in views)
        return [(marks @ f.T, f.sum(axis=1, dtype=float), np.einsum("ij,ij->i", f, f).astype(float)) for f in every]

    totals: list[list[np.ndarray]] = []
    with progress("Permuting", len(x), "rows") as bar:
        for parts in in_threads(part, range(0, len(x), _ROWS_AT_ONCE)):
            totals = totals or [[np.zeros_like(array) for array in own] for own in parts]
            for own, new in zip(totals, parts):
                for total, array in zip(own, new):
                    total += array
            bar.update(_ROWS_AT_ONCE)
    return [Sums(*own) for own in totals]


def group_evidence(view: View, sums: Sums, size: int, rows: int) -> np.ndarray:
    """(labelling, group): the log Bayes factor of each alternative, when `size` of the rows are the sample."""
    share, mean = size / rows, sums.total / rows
    if view.counts:  # the binomial likelihood ratio, which is z²/2 for large counts
        inside, total = (
            np.minimum(sums.chosen, sums.total).astype(np.float32),
            np.maximum(sums.total, 1e-9).astype(np.float32),
        )
        halves = special.rel_entr(inside, total * np.float32(share)) + special.rel_entr(
            total - inside, total * np.float32(1 - share)
        )
        halves /= np.maximum(1 - mean, 0.3).astype(np.float32)
    else:
        variance = sums.squares / rows - mean**2
        scale = np.where(
            variance > 1e-5 * sums.squares / rows + 1e-12, 0.5 / np.maximum(variance * size * (1 - share), 1e-300), 0
        )
        halves = np.square(sums.chosen - (size * mean).astype(np.float32)) * scale.astype(np.float32)
    gains, prices = view.groups.astype(np.float32), view.groups.copy()
    gains.data, prices.data = gains.data / (1 + gains.data), np.log1p(prices.data) / 2
    return (gains @ halves.T).T - prices.sum(axis=1).astype(np.float32)


def view_evidence(view: View, sums: Sums, size: int, rows: int) -> np.ndarray:
    evidence = group_evidence(view, sums, size, rows)
    best = evidence.max(axis=1)
    return best + np.log(np.exp(np.maximum(evidence - best[:, None], -30)).sum(axis=1))


def combined(views: Sequence[View], evidence: np.ndarray) -> tuple[np.ndarray, View]:
    """For each labelling, the log of the views' weighted mean of 1/p; and the view that leads for the first.

    Each view's p-value is continued smoothly past its last permutations. All labellings are treated alike, so
    the level stays exact.
    """
    rows = []
    for own, knots in zip(evidence, np.quantile(evidence, 1 - _TAILS, axis=1).T):
        knots = knots + 1e-3 * np.arange(len(knots))  # kept apart, for heavily tied data
        slope = min(np.log(_TAILS[2] / _TAILS[-1]) / (knots[-1] - knots[2]), 5)
        rows.append(np.interp(own, knots, -np.log(_TAILS)) + slope * np.maximum(own - knots[-1], 0))
    shares = np.array([view.share for view in views])
    parts = np.array(rows) + np.log(shares / shares.sum())[:, None]
    return np.logaddexp.reduce(parts), views[parts[:, 0].argmax()]
