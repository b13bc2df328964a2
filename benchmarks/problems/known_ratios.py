"""Pairs of distributions whose log-likelihood ratio is known exactly.

Each problem draws rows from f0 and f1 and evaluates log f1(x) - log f0(x), so an
estimator's error can be measured against the truth. Needs NumPy and SciPy only.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

Array = np.ndarray


@dataclass(frozen=True)
class Law:
    draw: Callable[[np.random.Generator, int], Array]
    logpdf: Callable[[Array], Array]


@dataclass(frozen=True)
class Problem:
    """f0 and f1 on latent coordinates, seen through an invertible map that keeps the ratio."""

    f0: Law
    f1: Law
    observe: Callable[[Array], Array] = lambda z: z

    def sample(self, hypothesis: int, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return n observed rows and their true log-ratios."""
        z = (self.f1 if hypothesis else self.f0).draw(rng, n)
        return self.observe(z), self.f1.logpdf(z) - self.f0.logpdf(z)


def scalar(dist) -> Law:
    logpdf = dist.logpmf if hasattr(dist.dist, "pmf") else dist.logpdf
    return Law(lambda rng, n: dist.rvs((n, 1), random_state=rng).astype(float), lambda z: logpdf(z[:, 0]))


def vector(dist) -> Law:
    return Law(lambda rng, n: dist.rvs(n, random_state=rng).reshape(n, -1), dist.logpdf)


def normal(mean, cov=1.0) -> Law:
    return vector(stats.multivariate_normal(np.asarray(mean, float), cov))


def mixture(weights: Sequence[float], parts: Sequence[Law]) -> Law:
    def draw(rng, n):
        pick = rng.choice(len(parts), n, p=weights)
        return np.stack([part.draw(rng, n) for part in parts])[pick, np.arange(n)]

    def logpdf(z):
        return special.logsumexp([np.log(w) + part.logpdf(z) for w, part in zip(weights, parts)], axis=0)

    return Law(draw, logpdf)


def product(*blocks: tuple[int, Law]) -> Law:
    """Independent blocks of columns, each given as (width, law)."""
    cuts = np.cumsum([width for width, _ in blocks])[:-1]
    return Law(
        lambda rng, n: np.hstack([law.draw(rng, n) for _, law in blocks]),
        lambda z: sum(law.logpdf(part) for (_, law), part in zip(blocks, np.split(z, cuts, axis=1))),
    )


def columns(*dists) -> Law:
    return product(*[(1, scalar(dist)) for dist in dists])


def curved(f: Callable[[Array], Array], spread: float) -> Law:
    """A standard normal column, and a second one scattered around f of the first."""

    def draw(rng, n):
        a = rng.normal(size=n)
        return np.c_[a, f(a) + spread * rng.normal(size=n)]

    return Law(draw, lambda z: stats.norm.logpdf(z[:, 0]) + stats.norm.logpdf(z[:, 1], f(z[:, 0]), spread))


def rotation(d: int, seed: int) -> Callable[[Array], Array]:
    q = stats.ortho_group.rvs(d, random_state=seed)
    return lambda z: z @ q


def _ring(phase: float) -> Law:
    angles = phase + np.arange(6) * np.pi / 3
    return mixture([1 / 6] * 6, [normal([2 * np.cos(a), 2 * np.sin(a)], 0.4) for a in angles])


def _steps(heights: Sequence[float]) -> Law:
    k = len(heights)
    return mixture(np.divide(heights, sum(heights)), [scalar(stats.uniform(i / k, 1 / k)) for i in range(k)])


_N = stats.norm
_TWO_PEAKS = mixture([0.5, 0.5], [scalar(_N(-2, 1)), scalar(_N(2, 0.5))])
_WIDE_PEAKS = mixture([0.35, 0.65], [scalar(_N(-1.6, 1.1)), scalar(_N(1.9, 0.7))])
_AR = 0.5 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))

PROBLEMS = {
    # Moustakides and Basioti's example.
    "gauss10": Problem(normal(np.zeros(10)), normal(np.full(10, 10**-0.5), 1.2)),
    # A narrow resonance on a falling spectrum.
    "bump": Problem(
        scalar(stats.expon(0, 1)),
        mixture([0.85, 0.15], [scalar(stats.expon(0, 1)), scalar(stats.truncnorm(-12, np.inf, 1.8, 0.15))]),
    ),
    # Non-Gaussian sources, mixed so that no single column shows them.
    "mixed5": Problem(
        product((1, _TWO_PEAKS), (4, columns(_N(0, 1), _N(0, 3), stats.laplace(0, 1), stats.logistic(0, 0.5)))),
        product((1, _WIDE_PEAKS), (4, columns(_N(0.6, 1), _N(-1, 3), stats.laplace(0.4, 1), stats.logistic(0, 0.7)))),
        rotation(5, 1),
    ),
    # Correlated, heavy-tailed and positive, in large units, as momenta are.
    "tails6": Problem(
        vector(stats.multivariate_t(np.zeros(6), _AR, df=6)),
        vector(stats.multivariate_t([0.6, 0.3, 0, 0, -0.3, 0.4], 0.6 * _AR + 0.5 * np.eye(6), df=6)),
        lambda z: 4e4 * np.exp(0.8 * z),
    ),
    # Two columns matter, through their interaction; 28 are noise.
    "sparse30": Problem(
        product((2, curved(lambda a: 0 * a, 1.0)), (28, normal(np.zeros(28)))),
        product((2, curved(lambda a: np.sin(2 * a), 0.8)), (28, normal(np.zeros(28)))),
    ),
    "ring2": Problem(_ring(0.0), _ring(np.pi / 6)),
    # Jumps, counts and a flag: what trees are good at.
    "cuts5": Problem(
        product(
            (1, _steps([1, 1, 1, 1])),
            (1, _steps([3, 1, 2])),
            (3, columns(stats.poisson(3), stats.bernoulli(0.2), _N())),
        ),
        product(
            (1, _steps([1, 3, 1, 2])),
            (1, _steps([1, 2, 2])),
            (3, columns(stats.poisson(4), stats.bernoulli(0.4), _N())),
        ),
    ),
    # Small, smooth mismodelling, as between a simulation and data.
    "mismodel8": Problem(
        columns(*[stats.gamma(3)] * 4, *[stats.beta(3, 3)] * 4),
        columns(
            *[stats.gamma(3.2, scale=1.03)] * 2,
            *[stats.gamma(3)] * 2,
            stats.beta(3.4, 3),
            stats.beta(2.6, 2.6),
            *[stats.beta(3, 3)] * 2,
        ),
    ),
}

# Scored apart from the suite: the first hardly overlaps (KL = 18 nats), the second has log r = 0.
CHASM = Problem(normal(np.zeros(4)), normal(np.full(4, 3.0)))
NULL = Problem(normal(np.zeros(10)), normal(np.zeros(10)))


def errors(estimate: Array, truth: Array) -> tuple[float, float]:
    """Mean squared error of log r, and excess cross-entropy, over an equal mix of f0 and f1 rows."""
    p, soft = special.expit(truth), lambda v: np.logaddexp(0, v)
    excess = p * (soft(-estimate) - soft(-truth)) + (1 - p) * (soft(estimate) - soft(truth))
    return float(np.mean((estimate - truth) ** 2)), float(np.mean(excess))
