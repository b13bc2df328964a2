"""A variation's change of a histogram's shape, freed of most of the simulation's noise.

That noise would look like information on the nuisance. So the change is split into directions, smooth ones first, and
each is kept only as far as it stands out. The noise that is left moves μ, and counts as a statistical error.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neyman.inference.analysis.binning import Scored
from neyman.inference.analysis.simulated_rows import Rows
from neyman.stats.shrinkage import kept_shares

_DOUBT_OF_NONE = 0.5  # of the noise: the variance of a change of shape that was too faint to keep; a judgement
_ROUNDING = 1e-12  # of the nominal variance


class Filled(NamedTuple):
    yields: np.ndarray
    by_unit: sparse.coo_array  # (unit, bin)

    @classmethod
    def of(cls, rows: Rows, bins: np.ndarray, count: int, rate: float = 1.0) -> Filled:
        """With any change of the rate taken out."""
        by_unit = sparse.coo_array((rows.yields / rate, (rows.units, bins)), (rows.units.max(initial=0) + 1, count))
        return cls(np.bincount(bins, rows.yields / rate, count), by_unit)

    def variance(self) -> np.ndarray:
        """With one row more in each bin. Empty bins share what Good and Turing expect: a row for each bin of one."""
        variance, sizes = np.diag(_covariance((1, self))), np.abs(self.by_unit.data)
        counts = np.bincount(self.by_unit.coords[1], minlength=len(variance))
        lacking = (1 + np.sum(counts == 1)) * (sizes @ sizes / (sizes.sum() or 1)) ** 2
        return np.where(counts, variance * (1 + 1 / np.maximum(counts, 1)), lacking / max(np.sum(counts == 0), 1))


@dataclass(frozen=True)
class Trends:
    """The means in each bin of the rows that learned, as (class, bin, column): smooth ways for a shape to change."""

    observables: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, rows: Scored, bins: np.ndarray, count: int) -> Trends:
        places = rows.is_signal * count + bins, np.arange(len(bins))
        members = sparse.csr_array((np.abs(rows.yields), places), (2 * count, len(bins)))
        totals = members.sum(axis=1)[:, None] + 1e-300
        return cls(*(np.array(np.split(members @ own / totals, 2)) for own in (rows.observables, rows.slopes)))

    def directions(self, is_signal: bool, systematic: int) -> tuple[np.ndarray, list[int]]:
        """(bin, direction): a constant, t, the learned slope, and so on. Also the sizes of their groups."""
        efficient, *others = self.observables[int(is_signal)].T
        lines = [efficient, self.slopes[int(is_signal), :, systematic], *others]
        curves = [first * second for first, second in combinations_with_replacement(lines[:3], 2)]
        sizes = [1, 1, 1, len(others), len(curves), len(efficient)]
        return np.transpose([np.ones(len(efficient)), *lines, *curves]), sizes


def smoothed(
    middle: Filled, sides: list[Filled], variance: np.ndarray, directions: np.ndarray, sizes: list[int]
) -> tuple[np.ndarray | None, np.ndarray]:
    """The changes up and down, or None; and the variance that they add to each bin."""
    scale = np.sqrt(variance) + 1e-150
    axes = np.linalg.qr(directions * (middle.yields / scale)[:, None], mode="complete")[0]

    def measured(*terms: tuple[float, Filled]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Along each axis: the coordinate, its variance, and the share of it to keep."""
        coordinates, dual = sum(factor * own.yields for factor, own in terms) / scale @ axes, axes / scale[:, None]
        noise = np.maximum(np.sum(dual * (_covariance(*terms) @ dual), axis=0), _ROUNDING)
        return coordinates, noise, kept_shares(coordinates, noise, sizes)

    if len(sides) == 1:
        (slope, noise, shares), bend = measured((1, sides[0]), (-1, middle)), np.zeros(len(scale))
    else:
        slope, noise, shares = measured((0.5, sides[0]), (-0.5, sides[1]))
        coordinates, _, kept = measured((0.5, sides[0]), (0.5, sides[1]), (-1, middle))
        bend = coordinates * kept
    doubt = variance * noise[1:2].sum()
    if not (shares.any() or bend.any()):
        return None, _DOUBT_OF_NONE * doubt
    shares[:2] = 1  # a bias along t would be one of μ
    return (bend + np.outer([1, -1], slope * shares)) @ axes.T * scale, doubt


def _covariance(*terms: tuple[float, Filled]) -> np.ndarray:
    """Of a weighted sum of histograms. What one unit adds to several of them cancels."""
    parts = ((factor * own.by_unit.data, *own.by_unit.coords) for factor, own in terms)
    values, units, bins = map(np.concatenate, zip(*parts))
    total = sparse.csr_array((values, (units, bins)), (units.max(initial=0) + 1, len(terms[0][1].yields)))
    return (total.T @ total).toarray()
