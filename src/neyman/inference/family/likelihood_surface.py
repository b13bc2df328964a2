"""The learned log-likelihood of some observed rows over the cube: its peaks, and its profiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import cdist

from neyman.data.describing.scaled import spaced
from neyman.errors import NeymanError
from neyman.inference.family.score_law import ScoreLaw
from neyman.model.parameter_box import Box
from neyman.numerics.polynomials import even_points

_LATTICE, _ROWS_TO_SEARCH = 96, 2000  # points for one parameter, and twice as many for more
_MOST_PEAKS, _DEEP = 12, 12.0  # one that lies this far below the best, in log-likelihood, is in no usual interval
_STEP, _FLAT, _STUCK, _MOST_CALLS = 0.05, 0.02, 1.0, 200  # the first three are in standard errors
_MOST_OFFSET = 0.2  # by which a learned log-density may be too low all over; a judgement
_WIDEST = 0.3  # that a standard error is taken to be, in the cube


class Peak(NamedTuple):
    height: float
    point: np.ndarray
    lift: float = 0.0  # which its height includes: see `_lifts`


@dataclass(frozen=True)
class Surface:
    evaluate: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # values and rows, to (row, point)
    rows: tuple[np.ndarray, np.ndarray]
    box: Box
    law: ScoreLaw

    def __len__(self) -> int:
        return len(self.rows[0])

    def by_row(self, points: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        values = self.box.from_cube(points + self.law.at(points).shift)
        return self.evaluate(values, self.rows[0][rows], self.rows[1][rows])

    def scores(self, point: np.ndarray) -> np.ndarray:
        """(row, parameter). The shift is held still, as it was for the simulated rows that these are compared with."""
        steps, centre = _STEP * self._scales(point)[1], point + self.law.at(point[None]).shift
        values = self.box.from_cube(centre + np.r_[np.diag(steps), -np.diag(steps)])
        forward, back = np.split(self.evaluate(values, *self.rows), 2, axis=1)
        return (forward - back) / (2 * steps)

    @cached_property
    def peaks(self) -> list[Peak]:
        """The highest first. Each is climbed from a point of a lattice that stands above its neighbours."""
        axes = len(self.box.names)
        lattice = even_points(_LATTICE * min(axes, 2), axes)
        lattice = lattice[self.box.holds(lattice)]
        heights = (by_row := self.by_row(lattice, spaced(len(self), _ROWS_TO_SEARCH))).sum(axis=0)
        if not np.isfinite(heights).all():
            raise NeymanError("The likelihood of these rows overflows: they lie far from all that was simulated.")
        around = heights[np.argsort(cdist(lattice, lattice), axis=1)[:, : 4 * axes - 1]]
        hopeful = (heights >= around.max(axis=1)) & (
            2 * heights - around.mean(axis=1) + _lifts(by_row) > heights.max() - _DEEP
        )
        starts = lattice[hopeful][np.argsort(-heights[hopeful])[:_MOST_PEAKS]]
        peaks = sorted((self.climbed(own, np.ones(axes, bool)) for own in starts), key=lambda own: -own.height)
        lifts = _lifts(self.by_row(np.array([own.point for own in peaks]))).tolist()
        peaks = [Peak(own.height + lift, own.point, lift) for own, lift in zip(peaks, lifts)]
        worth, errors = self._scales(peaks[0].point)
        return [
            peak
            for k, peak in enumerate(peaks)
            if worth * (peaks[0].height - peak.height) < _DEEP
            and all(np.abs((peak.point - own.point) / errors).max() > 1 for own in peaks[:k])
        ]

    def profile(self, point: np.ndarray) -> Peak:
        """The greatest height, with the parameters that are NaN in `point` left free."""
        free, climbs = np.isnan(point), []
        for peak in self.peaks if free.any() else self.peaks[:1]:
            curvature, start = self.law.at(peak.point[None]).curvature[0], np.where(free, peak.point, point)
            start[free] -= np.linalg.solve(curvature[free][:, free], curvature[free] @ (start - peak.point))
            climbs.append(self.climbed(start.clip(-1, 1), free))
        return max(map(self._lifted, climbs), key=lambda own: own.height)

    def _lifted(self, found: Peak) -> Peak:
        lift = min(self.peaks, key=lambda own: np.square(own.point - found.point).sum()).lift
        return Peak(found.height + lift, found.point, lift)

    def climbed(self, start: np.ndarray, free: np.ndarray) -> Peak:
        if not free.any():
            return Peak(float(self.by_row(start[None]).sum()), start)
        worth, errors = self._scales(start)
        unit = np.diag(errors)[free]
        steps, bounds = _STEP * np.r_[0 * unit[:1], unit, -unit], (np.array([[-1], [1]]) - start[free]) / errors[free]

        def cost(moves: np.ndarray) -> tuple[float, np.ndarray]:
            depths = -worth * self.by_row(start + moves @ unit + steps).sum(axis=0)
            return depths[0], np.subtract(*np.split(depths[1:], 2)) / (2 * _STEP)

        options = {"gtol": _FLAT, "ftol": 0, "maxfun": _MOST_CALLS, "maxls": 8}
        found = optimize.minimize(cost, 0 * start[free], jac=True, method="L-BFGS-B", bounds=bounds.T, options=options)
        if found.nfev >= _MOST_CALLS and np.abs(np.clip(found.x - found.jac, *bounds) - found.x).max() > _STUCK:
            raise NeymanError("The fit does not converge: the likelihood of these rows has no smooth peak.")
        point = start + found.x @ unit
        return Peak(-found.fun / worth, np.where(np.abs(point) > 1 - 1e-9, np.sign(point), point))

    def _scales(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """What a row is worth beside the simulation's own error; and each parameter's error with the others held."""
        local = self.law.at(point[None])
        worth = 1 / (1 + len(self) * local.doubt[0])
        return worth, np.minimum((worth * len(self) * np.diag(local.curvature[0])) ** -0.5, _WIDEST)


def _lifts(by_row: np.ndarray) -> np.ndarray:
    """What each point's height may lack, from (row, point).

    The calibration is local, and an error in the normalisation of a far peak adds up over the rows. But under the best
    point, a true ratio to it has the mean 1. So where the learned one has less, it is raised.
    """
    log_ratios = by_row - by_row[:, [by_row.sum(axis=0).argmax()]]
    offsets = np.log(len(by_row)) - special.logsumexp(log_ratios, axis=0)
    return len(by_row) * np.where(offsets < _MOST_OFFSET, offsets.clip(0), 0)
