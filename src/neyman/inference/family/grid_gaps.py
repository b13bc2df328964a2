"""How far a grid's interpolation can be trusted: a member learns without every second value, and is tried on those."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from neyman.errors import NeymanError
from neyman.inference.family.simulation import Simulation
from neyman.model.parameter_box import Box
from neyman.text import listing

_LEAST_AGREEMENT = 0.5  # the correlation of its scores with those of the members that knew these points
_NEIGHBOURS = 2  # the worse of so many trials counts, since one may be right by chance


@dataclass(frozen=True)
class Gaps:
    """All are in the gridded axes of the cube, and empty for scattered values."""

    axes: list[int]
    points: np.ndarray  # that were simulated
    trials: np.ndarray  # those of them that the coarse member lacked
    reaches: np.ndarray  # from each trial to the nearest point that it had
    misses: np.ndarray  # its mean score there, in standard deviations of a row's

    def variance(self, points: np.ndarray) -> np.ndarray:
        """Of the mean score, over a row's. Half the reach has a quarter of the miss, as for a straight line."""
        if not self.axes:
            return np.zeros(len(points))
        near = np.argsort(cdist(own := points[:, self.axes], self.trials), axis=1)[:, :_NEIGHBOURS]
        share = cdist(own, self.points).min(axis=1, keepdims=True) / self.reaches[near]
        return np.square(self.misses[near] * np.maximum(share / 2, share**2)).max(axis=1)


def coarse_rows(points: np.ndarray, box: Box) -> np.ndarray | None:
    """Those with every second value of a grid, and its ends. Where points share no values, one axis thins them."""
    count, kept, thinned = len(np.unique(points[:, box.gridded], axis=0)), np.ones(len(points), bool), False
    for column in points.T[box.gridded]:
        values, place = np.unique(column, return_inverse=True)
        if not ((unshared := 2 * len(values) > count) and thinned):
            kept &= (place % 2 == 0) | (place == len(values) - 1)
        thinned |= unshared
    return kept if box.gridded.any() else None


def fit_gaps(simulation: Simulation, box: Box, coarse: np.ndarray | None) -> Gaps:
    if coarse is None:
        return Gaps([], *np.zeros((4, 0)))
    rows, on_grid = np.flatnonzero(~coarse), simulation.points[:, box.gridded]
    scores, known, weights = simulation.slopes(2, rows)[0], simulation.scores[0][rows], simulation.weights[rows]
    sizes = np.sqrt(np.average(scores**2, 0, np.abs(weights)) * np.average(known**2, 0, np.abs(weights)))
    if (lost := box.gridded & ~(np.average(scores * known, 0, weights) > _LEAST_AGREEMENT * sizes)).any():
        raise NeymanError(
            f"The grid of {listing(np.array(box.names)[lost])} is too coarse: its points cannot be told from their "
            "neighbours, so what lies between them is unknown. Simulate more values, or more rows; or to compare "
            "these points alone, use ny.fit_many."
        )
    trials, trial = np.unique(on_grid[rows], axis=0, return_inverse=True)

    def means(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(trial, weights * own) for own in values.T]) / np.bincount(trial, weights)

    # The known scores have a mean near 0 and nearly the same noise, so the difference shows a miss on few rows.
    noise = means(np.square(scores - known) * weights[:, None]) / np.bincount(trial, weights)
    spread = np.abs(means(scores**2) - means(scores) ** 2) + 1e-30
    misses = np.sqrt(np.max((means(scores - known) ** 2 - noise) / spread, axis=0).clip(0))
    reaches = cdist(trials, np.unique(on_grid[coarse], axis=0)).min(axis=1)
    return Gaps(np.flatnonzero(box.gridded).tolist(), np.unique(on_grid, axis=0), trials, reaches, misses)
