"""The simulated rows as a calibration sees them: each scored by the member that did not learn from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from neyman.numerics.polynomials import derivatives, even_points, powers_for, stencil, terms_at
from neyman.stats.units import Units
from neyman.stats.weights import effective_size

if TYPE_CHECKING:
    from neyman.fitting import Members  # measuring needs no learner

STEP = 1e-4  # in the cube, for derivatives in float64
_DEGREES = 14, 6, 4, 3, 3  # in one to five parameters: at least those of the members
_ROWS_FOR_A_TERM = 50
_SIGNIFICANT = 11.0  # χ² of a mode that is kept, which chance passes once in a thousand
_OVERLAP = 2  # neighbourhoods that a row is in, on average


@dataclass(frozen=True)
class Simulation:
    members: Members
    points: np.ndarray  # (row, parameter), in the cube
    weights: np.ndarray  # of either sign, which sum to 1
    units: Units

    def slopes(self, member: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A member's gradient and Hessian in the parameters, at each of these rows' own."""
        axes = self.points.shape[1]
        return derivatives(
            self.members.at(member, rows, self.points[rows, :, None] + STEP * stencil(axes).T), axes, STEP
        )

    @cached_property
    def scores(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's held-out gradient and Hessian; and half the difference between the members' gradients."""
        (first, first_bends), (second, bends) = (self.slopes(k, np.arange(len(self.points))) for k in (0, 1))
        own = (self.members.half == 0)[:, None]
        return np.where(own, first, second), np.where(own[:, None], first_bends, bends), (first - second) / 2

    def neighbourhoods(self, count: int, rows: int) -> list[np.ndarray]:
        """So many rows near each of some points that fill the cube, or fewer where they would overlap much."""
        every = np.random.default_rng(0).permutation(np.flatnonzero(self.members.chances))
        rows, points = min(rows, _OVERLAP * len(every) // count), self.points[every].T.copy()
        distances = (np.square(points - own[:, None]).sum(axis=0) for own in even_points(count, len(points)))
        return [every[np.argpartition(own, rows)[:rows]] for own in distances]

    @cached_property
    def powers(self) -> np.ndarray:
        axes = self.points.shape[1]
        most = max(int(effective_size(self.weights)) // _ROWS_FOR_A_TERM, axes + 1)
        return powers_for(self.points, _DEGREES[axes - 1])[:most]

    @cached_property
    def modes(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms made orthonormal over the rows, in order: as (mode, row), and as (term, mode)."""
        terms, chances = terms_at(self.points.T, self.powers), self.members.chances
        gram = (terms * (chances / chances.sum())) @ terms.T + 1e-7 * np.eye(len(terms))  # a grid may lack points
        inverse = linalg.solve_triangular(np.linalg.cholesky(gram), np.eye(len(terms)), lower=True)
        return inverse @ terms, inverse.T

    def projected(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (row, value) to (mode, value): the coefficients, and their variances for independent rows."""
        modes, mean = self.modes[0], self.weights @ values
        weighted = self.weights[:, None] * (values - mean)
        coefficients = modes @ weighted
        coefficients[0] = mean
        return coefficients, np.square(modes) @ np.square(weighted)

    def significant(self, coefficients: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return (coefficients**2 > _SIGNIFICANT * variances) | (np.arange(len(coefficients)) == 0)[:, None]

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """(term, value): the mean of each value as a function of the parameters, with no more terms than it needs."""
        coefficients, variances = self.projected(values.reshape(len(values), -1))
        return self.modes[1] @ (coefficients * self.significant(coefficients, variances))

    def at_rows(self, coefficients: np.ndarray) -> np.ndarray:
        return self.modes[0].T @ linalg.solve_triangular(self.modes[1], coefficients)

    def log_scale(self, deviations: np.ndarray) -> np.ndarray:
        """(term, value): the logarithm of a typical size. It need only be smooth, so small sizes are held off 0."""
        sizes = np.abs(deviations)
        return self.smoothed(np.log(sizes + np.quantile(sizes, 0.25, axis=0) + 1e-3 * sizes.mean(axis=0) + 1e-30))
