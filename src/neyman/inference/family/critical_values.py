"""Neyman's construction: the law of q = 2 log(greatest likelihood / greatest likelihood with some parameters held).

Toys with normal scores give that law for many rows, at any θ: they know the ends of the range (Feldman and Cousins,
1998), the learned score's variance and the simulation's own error. What few rows change is a factor on each quantile.
It is found once, from toys of held-out simulated rows against their normal twins, so no row has to be kept.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from neyman.cluster import spread
from neyman.inference.family.score_law import Local
from neyman.inference.family.simulation import STEP, Simulation
from neyman.numerics.draws import endless_draws
from neyman.numerics.polynomials import derivatives, even_points, stencil
from neyman.numerics.whitening import whitening
from neyman.progress import progress

if TYPE_CHECKING:
    from neyman.fitting import Members

_TAILS = np.array([0.01, 0.05, 0.15, 0.32, 0.5])  # at which the factors are found
_ANCHORS = 12  # points at which the rows nearby stand for one law
_DOUBLINGS = 11  # toys have 1, 2, 4, ... 1,024 rows
_TOYS = {"quick": 1024, "normal": 4096, "best": 16384}  # for each size and point; 4,096 give a level to 0.007
_PROBES = 32, 96, 256, 320, 320, 320  # at which a toy's likelihood is read, for 0 to 5 free parameters
_NEAREST, _FARTHEST = 0.01, 8.0  # probes, in standard errors of one row
_ROOM = 1.1  # how far beyond the cube a neighbour's probes may go
_SMALL = 0.05  # added to both quantiles, which may be 0 at an end of the range
_NORMAL_TOYS, _LAST_TAIL, _SWEEPS = 4096, 0.005, 6  # past that tail, the law goes on as χ² does


@dataclass(frozen=True)
class CriticalValues:
    anchors: np.ndarray  # (anchor, parameter)
    factors: np.ndarray  # (anchor, doubling, test, tail); the tests hold each parameter, and then all

    def at(
        self, point: np.ndarray, local: Local, rows: int, effect: float, held: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        """The values that q passes with these chances. `effect` is the design effect of the observed rows."""
        curvature, variance = rows * local.curvature[0], rows * (effect + rows * local.doubt[0]) * local.variance[0]
        scores = np.linalg.cholesky(variance) @ _normal_toys(len(point))
        toys = np.sort(_gains(scores, curvature, point, held | True) - _gains(scores, curvature, point, ~held))
        near = np.maximum(tails, _LAST_TAIL)
        quantiles = np.interp(1 - near, (np.arange(len(toys)) + 0.5) / len(toys), toys).clip(0)
        inverse = np.linalg.inv(curvature)
        widest = np.linalg.eigvals(
            np.linalg.solve(*(own[held][:, held] for own in (inverse, inverse @ variance @ inverse)))
        )
        further = widest.real.max() * (special.chdtri(held.sum(), tails) - special.chdtri(held.sum(), near))
        factor = np.interp(np.log(tails), np.log(_TAILS), self._factors(point, rows / effect, held))
        return factor * quantiles + np.maximum(factor, 1) * further

    def _factors(self, point: np.ndarray, rows: float, held: np.ndarray) -> np.ndarray:
        """A mean over the anchors and the sizes nearby, which evens out the noise of their toys."""
        spacing = 2 / len(self.anchors) ** (1 / len(point))
        nearness = special.softmax(-np.square((self.anchors - point) / spacing).sum(axis=1) / 2)
        sizes = np.arange(self.factors.shape[1])
        likeness = np.maximum(1 - np.abs(sizes - np.clip(np.log2(rows), 0, sizes[-1])), 0)
        return np.einsum("a,s,ast->t", nearness, likeness, self.factors[:, :, held.argmax() if held.sum() == 1 else -1])


@cache
def _normal_toys(axes: int) -> np.ndarray:
    return special.ndtri((even_points(_NORMAL_TOYS, axes).T + 1) / 2)


def _gains(scores: np.ndarray, curvature: np.ndarray, point: np.ndarray, free: np.ndarray) -> np.ndarray:
    """For each toy's score s, the greatest 2sᵀδ − δᵀHδ within the cube, one axis after another."""
    scores, curvature, low, high = scores[free], curvature[free][:, free], -1 - point[free], 1 - point[free]
    steps = np.clip(np.linalg.inv(curvature) @ scores, low[:, None], high[:, None])
    for k in list(range(len(steps))) * _SWEEPS * (len(steps) > 1):
        steps[k] = np.clip(steps[k] + (scores[k] - curvature[k] @ steps) / curvature[k, k], low[k], high[k])
    return np.sum(steps * (2 * scores - curvature @ steps), axis=0)


def fit_critical_values(simulation: Simulation, effort: str, seed: int) -> CriticalValues:
    nearby = _TOYS[effort] // (1 + simulation.points.shape[1])  # more parameters take more probes
    jobs, found = list(enumerate(simulation.neighbourhoods(_ANCHORS, nearby))), []
    with progress("Toys", len(jobs), "points") as bar:
        for own in spread(partial(_factors_near, simulation.members, simulation.points, _TOYS[effort], seed), jobs):
            found.append(own)
            bar.update()
    return CriticalValues(*(np.array(own).round(4) for own in zip(*found)))


def _factors_near(
    members: Members, points: np.ndarray, toys: int, seed: int, job: tuple[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """An anchor and its factors. A toy of 2n rows is the sum of two of n, so all sizes cost the same."""
    rng, rows, axes = np.random.default_rng([seed, job[0]]), job[1], points.shape[1]
    anchor = points[rows].mean(axis=0)
    drawn = next(endless_draws(np.arange(len(rows)), members.chances[rows], toys, rng))

    def curves(steps: np.ndarray, precision: type = np.float64) -> np.ndarray:
        """(toy, step). Each row is read about its own θ, by a smooth map that keeps the cube."""
        own, start, ends = (np.arctanh(part / _ROOM) for part in (points[rows], anchor, anchor + steps))
        moved = (own - start).astype(precision)[:, :, None] + ends.T.astype(precision)
        return members.held_out(rows, _ROOM * np.tanh(moved))[drawn]

    scores, hessians = derivatives(curves(STEP * stencil(axes)), axes, STEP)
    variance, curvature = scores.T @ scores / toys + 1e-12 * np.eye(axes), -hessians.mean(axis=0)
    steps = _probes(anchor, variance)
    sums = curves(steps, np.float32)
    sums -= sums[:, :1]
    # The mean score of so few rows is noise. It is taken out of each curve as far as that follows the score.
    sums -= np.linalg.solve(variance, scores.mean(axis=0)) @ (scores.T @ sums) / toys
    scores -= scores.mean(axis=0)
    tests = [steps[:, k] == 0 for k in range(axes)] + [~steps.any(axis=1)]
    bends, factors = np.sum(steps @ curvature * steps, axis=1) / 2, []
    for doubling in range(_DOUBLINGS):
        twins = _normal_toys(axes).T @ np.linalg.cholesky(scores.T @ scores / toys + 1e-12 * np.eye(axes)).T
        normal = twins.astype(np.float32) @ steps.T.astype(np.float32) - (2**doubling * bends).astype(np.float32)
        factors.append((_quantiles(sums, tests) + _SMALL) / (_quantiles(normal, tests) + _SMALL))
        partners = np.argsort(order := rng.permutation(toys))
        partners = np.roll(order, 1)[partners]  # one cycle, so that no toy is added to itself
        sums, scores = sums + sums[partners], scores + scores[partners]
    return anchor, np.array(factors)


def _probes(anchor: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(probe, parameter): no step, and then steps of all lengths, with all parameters free and with each held."""
    axes = len(anchor)
    steps = [np.zeros((1, axes)), even_points(_PROBES[0] * 2, axes) - anchor]
    for free in [np.arange(axes), *(np.delete(np.arange(axes), k) for k in range(axes) if axes > 1)]:
        even = (even_points(_PROBES[len(free)] // (1 if len(free) == axes else axes), len(free) + 1) + 1) / 2
        directions, own = special.ndtri(even[:, 1:]), variance[free][:, free]
        farthest = min(_FARTHEST, 2 * np.trace(own) ** 0.5)
        lengths = np.geomspace(_NEAREST * min(farthest, 1), farthest, len(even)) / np.linalg.norm(directions, axis=1)
        steps.append(np.zeros((len(even), axes)))
        steps[-1][:, free] = lengths[:, None] * directions @ whitening(own).T
    return np.clip(np.concatenate(steps), -1 - anchor, 1 - anchor)


def _quantiles(sums: np.ndarray, tests: list[np.ndarray]) -> np.ndarray:
    """(test, tail), of q. Each test marks the probes that it allows."""
    best = sums.max(axis=1)
    return np.quantile([2 * (best - sums[:, allowed].max(axis=1)) for allowed in tests], 1 - _TAILS, axis=1).T
