"""The default statistic. On fixed features, the one-step fit for every permutation is one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
from scipy import special

from neyman.decide.twosample.views import Basis, View
from neyman.parallel import in_threads
from neyman.progress import progress

_ROWS_AT_ONCE = _UNITS_AT_ONCE = 1024
_TAILS = np.array([1, 0.5, 0.2, 0.05, 0.015])


@dataclass(frozen=True)
class Sums:
    """Of one view's features."""

    chosen: np.ndarray  # (labelling, feature), over the rows labelled as the sample
    total: np.ndarray
    squares: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.chosen + other.chosen, self.total + other.total, self.squares + other.squares)


def summed(views: Sequence[View], basis: Basis, x: np.ndarray, labels: np.ndarray, length: int = 1) -> list[Sums]:
    """`labels` is (labelling, unit), and true for the sample. A unit is `length` consecutive rows."""
    step, ones = length * max(1, _ROWS_AT_ONCE // length), np.ones(length, np.float32)

    def part(first: int) -> list[Sums]:
        """Features are made for few rows at a time, and meet the labels once enough units have gathered."""
        own = x[first * length :][: _UNITS_AT_ONCE * length]
        gathered: list[list[np.ndarray]] = [[] for _ in views]
        squares: list[Any] = [0.0] * len(views)
        for start in range(0, len(own), step):
            rows = basis(own[start : start + step])
            for k, features in enumerate(view.features(rows) for view in views):
                by_unit = (features.reshape(-1, length) @ ones).reshape(len(features), -1) if length > 1 else features
                gathered[k].append(by_unit)
                squares[k] += np.einsum("ij,ij->i", features, features).astype(float)
        marks = labels[:, first : first + _UNITS_AT_ONCE].astype(np.float32)
        joined = (np.hstack(parts) if len(parts) > 1 else parts[0] for parts in gathered)
        return [Sums(marks @ f.T, f.sum(axis=1, dtype=float), own) for f, own in zip(joined, squares)]

    totals: list[Sums] = []
    with progress("Permuting", len(x), "rows") as bar:
        for parts in in_threads(part, range(0, labels.shape[1], _UNITS_AT_ONCE), ahead=2):
            totals = list(map(add, totals, parts)) if totals else parts
            bar.update(_UNITS_AT_ONCE * length)
    return totals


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
