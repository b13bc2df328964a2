"""Bins of the observables, made by cutting one bin at a time where that keeps the most information.

Counts keep Σ (Σwu)²/(Σw + Σw²) of the information Σwu² in a score u, where the sums are over each bin, and Σw² is the
variance of the simulation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

OBSERVABLES = "observables"  # the graph's output: t; log(1 + s/b); and up to two scores of the nuisances
# What each observable's information counts for, over its total. The first gives the error on μ; the second serves a
# discovery, and the others keep the nuisances where their templates are right.
_WORTH = 1.0, 0.2, 0.1, 0.1
_MOST_BINS = 40  # 20 bins keep 99.4% of a normal score; each further one adds noise to the variations
_LEAST_GAIN = 5e-4
_LEAST_ROWS = 10  # effective ones of the background that learns; about 23 then fill the bin, for an error of a fifth
_GAIN_OF_AN_EMPTY_BIN = 0.15  # worth a bin with fewer, whose error is only roughly known
_PLACES = 100  # to try a cut at: by the rows, by the information, and among the background's highest


class Scored(NamedTuple):
    """Rows that learned."""

    observables: np.ndarray
    yields: np.ndarray
    is_signal: np.ndarray
    slopes: np.ndarray  # (row, systematic): the relative change in the intensity of the row's own class


class Cut(NamedTuple):
    """The rows of a bin that lie above it go to a new one."""

    bin: int
    observable: int
    threshold: float


@dataclass(frozen=True)
class Binning:
    cuts: list[Cut]
    places: list[int]  # of each bin, in the order of the signal's share

    def __call__(self, observables: np.ndarray) -> np.ndarray:
        return np.take(self.places, _bins_by(self.cuts, observables))

    def __len__(self) -> int:
        return len(self.places)


def fit_binning(rows: Scored) -> Binning:
    x, yields = rows.observables, rows.yields
    noise = 1 + yields @ yields / yields.sum()  # of the simulation and the data together, over that of the data
    targets = x * np.sqrt(noise * np.array(_WORTH[: x.shape[1]]) / (np.abs(yields) @ x**2 + 1e-300))
    background = yields * ~rows.is_signal
    terms = np.vstack([yields + yields**2, background, background**2, ~rows.is_signal, yields * targets.T])
    one_row = background @ background / np.abs(background).sum()
    edges = [_edges(own, yields, rows.is_signal) for own in x.T]
    levels = [np.searchsorted(own_edges, own) for own_edges, own in zip(edges, x.T)]

    def best_cut(number: int, members: np.ndarray) -> tuple[float, Cut, np.ndarray]:
        found, own_terms = [(0.0, Cut(number, 0, np.inf))], terms[:, members]
        for k, (own_edges, level) in enumerate(zip(edges, levels)):
            sums = np.cumsum([np.bincount(level[members], own, len(own_edges) + 1) for own in own_terms], axis=1)
            below, whole = sums[:, :-1], sums[:, -1:]
            gains = _kept(below, one_row) + _kept(whole - below, one_row) - _kept(whole, one_row)
            gains[~(_has_background(below) & _has_background(whole - below)) & (gains < _GAIN_OF_AN_EMPTY_BIN)] = 0
            found += [(float(gains.max()), Cut(number, k, float(own_edges[gains.argmax()])))] if len(gains) else []
        return *max(found), members

    cuts, options = list[Cut](), [best_cut(0, np.arange(len(x)))]
    while len(options) < _MOST_BINS and (best := max(options, key=lambda own: own[0]))[0] > _LEAST_GAIN:
        _, cut, members = best
        above = x[members, cut.observable] > cut.threshold
        options[cut.bin] = best_cut(cut.bin, members[~above])
        options.append(best_cut(len(options), members[above]))
        cuts.append(cut)
    shares = [(yields - background)[own].sum() / (np.abs(yields[own]).sum() or 1) for *_, own in options]
    return Binning(cuts, np.argsort(np.argsort(shares)).tolist())


def _bins_by(cuts: list[Cut], observables: np.ndarray) -> np.ndarray:
    bins, columns = np.zeros(len(observables), np.uint8), np.ascontiguousarray(observables.T)
    for new, cut in enumerate(cuts, 1):
        bins[(bins == cut.bin) & (columns[cut.observable] > cut.threshold)] = new
    return bins


def _kept(sums: np.ndarray, one_row: float) -> np.ndarray:
    """A bin with no background has the doubt of one row."""
    variance, _, _, count, *scores = sums
    return np.square(scores).sum(axis=0) / (np.maximum(variance, 0) + (one_row + one_row**2) / (1 + count))


def _has_background(sums: np.ndarray) -> np.ndarray:
    _, background, squares, count, *_ = sums
    return (background > np.sqrt(_LEAST_ROWS * np.abs(squares))) & (count >= _LEAST_ROWS)


def _edges(values: np.ndarray, yields: np.ndarray, is_signal: np.ndarray) -> np.ndarray:
    """Halfway between two values, clear of any tie."""
    distinct, level = np.unique(values, return_inverse=True)
    masses = (np.cumsum(np.bincount(level, own)) for own in (None, np.abs(yields) * values**2))
    last = np.sort(level[~is_signal])[::-1]
    last = last[np.geomspace(1, len(last), _PLACES // 2).astype(int) - 1]
    places = np.unique(np.r_[last, *(np.searchsorted(own, np.linspace(0, own[-1], _PLACES)) for own in masses)])
    places = places[places < len(distinct) - 1]
    return (distinct[places] + distinct[places + 1]) / 2
