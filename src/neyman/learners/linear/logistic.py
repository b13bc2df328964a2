"""Logistic regression with a Gaussian prior, by Newton's method, and its leave-one-out scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from neyman.learners.task import FOLDS, Task
from neyman.numerics.newton import Equations, Solution, newton
from neyman.parallel import in_threads

INTERCEPT_VARIANCE = 100.0  # as good as flat: no sample shows an offset of 10 in log r
_BLOCK = 4096  # rows whose design stays in the cache
_ROWS_FOR_THREADS = 50_000  # fewer are done before threads have started
_LEAST_REST = 0.05  # of the curvature, once a row or a fold is out; past that, one Newton step is no guide


@dataclass(frozen=True)
class Regression:
    task: Task
    design: Callable[[slice], np.ndarray]  # (function, row) in float32, for those rows

    @classmethod
    def on(cls, task: Task, design: np.ndarray) -> Regression:
        return cls(task, lambda rows: design[:, rows])

    def by_block[Result](self, function: Callable[[slice, np.ndarray], Result]) -> Iterator[Result]:
        """In the order of the rows, so that sums do not depend on the threads."""
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self.task.y), _BLOCK))
        mapped = in_threads if len(self.task.y) > _ROWS_FOR_THREADS else map
        return mapped(lambda rows: function(rows, self.design(rows)), blocks)

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        return np.concatenate(
            list(self.by_block(lambda _, block: coefficients.astype(np.float32) @ block)), dtype=float
        )

    def loss(self, scores: np.ndarray) -> float:
        return self.task.loss(scores)

    def normal_equations(self, scores: np.ndarray) -> Equations:
        """The weighted least-squares problem that approximates the likelihood near these scores."""
        residual, curvature = self.task.derivatives(scores)
        root, target = np.sqrt(curvature).astype(np.float32), (residual + curvature * scores).astype(np.float32)

        def sums(rows: slice, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scaled = block * root[rows]
            return (scaled @ scaled.T).astype(float), (block @ target[rows]).astype(float)

        gram, response = np.zeros(()), np.zeros(())
        for own_gram, own_response in self.by_block(sums):
            gram, response = gram + own_gram, response + own_response
        gram[np.diag_indices(len(gram))] *= 1 + 2e-6  # above the rounding of float32, so that it stays positive
        return gram, response

    def solve(
        self, variances: np.ndarray, start: np.ndarray, steps: int, equations: Equations | None = None
    ) -> Solution:
        """With independent priors of these variances."""
        return newton(self, np.diag(1 / variances), start, steps, equations=equations)

    def left_out(self, scores: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score had it been left out, to one Newton step, and the posterior variance of its score.

        With H the Hessian, that variance is v = xᵀH⁻¹x. A row of slope g and curvature h has moved its own score by
        g·v / (1 − h·v) (Pregibon, 1981). Where rows are not independent, a row is left out with its whole fold, whose
        coefficients have moved by (H − H_fold)⁻¹ g_fold.
        """
        inverse = linalg.solve_triangular(factor, np.eye(len(factor)), lower=True, check_finite=False)
        inverse = inverse.astype(np.float32)
        variance = np.concatenate(list(self.by_block(lambda _, block: np.einsum("ij,ij->j", *[inverse @ block] * 2))))
        residual, curvature = self.task.derivatives(scores)
        if self.task.units.independent:
            return scores - residual * variance / np.maximum(1 - curvature * variance, _LEAST_REST), variance
        fold = self.task.fold

        def sums(rows: slice, block: np.ndarray) -> np.ndarray:
            """For each fold, in coordinates where the whole Hessian is 1: its part of that, and its slope."""
            white, own = inverse @ block, [fold[rows] == k for k in range(FOLDS)]
            weighted = np.vstack([white * curvature[rows].astype(np.float32), residual[rows].astype(np.float32)])
            return np.array([weighted[:, chosen] @ white[:, chosen].T for chosen in own], float)

        totals = sum(self.by_block(sums), np.zeros(()))
        values, vectors = np.linalg.eigh(totals[:, :-1])
        along = np.einsum("kij,ki->kj", vectors, totals[:, -1]) / np.maximum(1 - values, _LEAST_REST)
        moves = (np.einsum("kij,kj->ki", vectors, along) @ inverse).astype(np.float32)
        changes = self.by_block(lambda rows, block: np.einsum("ij,ji->i", moves[fold[rows]], block))
        return scores - np.concatenate(list(changes)), variance
