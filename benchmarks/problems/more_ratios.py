"""Problems of other kinds than those of known_ratios.py. SET_ASIDE is for final measurements, never for tuning."""

from functools import cache

import numpy as np
from scipy import special, stats

from benchmarks.problems.known_ratios import Law, Problem, columns, normal


def tilted(draw, log_tilt, observe=lambda z: z) -> Problem:
    """f1 ∝ f0 · exp(log_tilt), for a bounded tilt. The constant comes from two million draws, to about 0.001."""

    @cache
    def constants():
        rng = np.random.default_rng(0)
        tilts = np.concatenate([log_tilt(draw(rng, 100_000)) for _ in range(20)])
        return special.logsumexp(tilts) - np.log(len(tilts)), tilts.max()

    def accepted(rng, n):
        kept = []
        while sum(map(len, kept)) < n:
            z = draw(rng, 50_000)
            kept.append(z[np.log(rng.random(len(z))) < log_tilt(z) - constants()[1]])
        return np.concatenate(kept)[:n]

    return Problem(
        Law(draw, lambda z: np.zeros(len(z))), Law(accepted, lambda z: log_tilt(z) - constants()[0]), observe
    )


def _fixed(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def _gaussian(d):
    return lambda rng, n: rng.normal(size=(n, d))


def _uniform(d):
    return lambda rng, n: rng.random((n, d))


def _decay_angles(u):
    cos1, cos2, phi = 2 * u[:, 0] - 1, 2 * u[:, 1] - 1, 2 * np.pi * u[:, 2]
    sines = np.sqrt((1 - cos1**2) * (1 - cos2**2))
    return np.log(0.3 + (cos1 * cos2 + sines * np.cos(phi)) ** 2 + 0.3 * cos1**2)


def _two_particles(rng, n):
    return np.c_[20 + rng.exponential(25, (n, 2)), rng.normal(0, 1.2, (n, 2)), rng.uniform(-np.pi, np.pi, (n, 2))]


def _resonance(z):
    mass = np.sqrt(2 * z[:, 0] * z[:, 1] * (np.cosh(z[:, 2] - z[:, 3]) - np.cos(z[:, 4] - z[:, 5])))
    return np.log(1 + 4 / (1 + ((mass - 91) / 20) ** 2))


def _chain(bend, spread):
    """Each column scatters around a curve of the one before."""

    def mean(previous):
        return bend * np.cos(1.5 * previous) + 0.4 * previous

    def draw(rng, n):
        z = rng.normal(size=(n, 8))
        for j in range(1, 8):
            z[:, j] = mean(z[:, j - 1]) + spread * z[:, j]
        return z

    return Law(draw, lambda z: stats.norm.logpdf(z[:, 1:], mean(z[:, :-1]), spread).sum(axis=1))


def _clayton(theta, d):
    def draw(rng, n):
        return (1 + rng.exponential(size=(n, d)) / rng.gamma(1 / theta, size=(n, 1))) ** (-1 / theta)

    def logpdf(u):
        constant = np.log1p(theta * np.arange(d)).sum()
        return (
            constant - (1 + theta) * np.log(u).sum(axis=1) - (d + 1 / theta) * np.log((u**-theta).sum(axis=1) - d + 1)
        )

    return Law(draw, logpdf)


def _rules(z):
    return (
        1.0 * ((z[:, 0] > 0.3) & (z[:, 1] < 0.5))
        - 0.9 * ((z[:, 2] > -0.4) & (z[:, 3] > 0) & (z[:, 0] < 1))
        + 0.7 * (np.abs(z[:, 4]) < 0.6)
        + 0.3 * np.tanh(z[:, 5])
    )


def _friedman(u):
    return (10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3] + 5 * u[:, 4]) / 5


_BAND = 0.6 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
_RATES = np.exp(_fixed(2, 25))
_FACTORS = _fixed(5, 60, 4) * 0.5
_SHARED = _FACTORS[:, :3] @ _FACTORS[:, :3].T + np.eye(60)

DEVELOPMENT = {
    "angles5": tilted(_uniform(5), _decay_angles),
    "dense100": Problem(normal(np.zeros(100), _BAND), normal(0.07 * _fixed(1, 100), _BAND)),
    "teacher12": tilted(_gaussian(12), lambda z: np.tanh(z @ _fixed(3, 12, 6) / 2 + _fixed(4, 6)) @ np.full(6, 0.6)),
    "resonance6": tilted(_two_particles, _resonance),
    "triple16": tilted(_gaussian(16), lambda z: 1.5 * np.tanh(2 * z[:, :3]).prod(axis=1) + 0.4 * np.tanh(z[:, 3])),
    "counts50": Problem(
        columns(*map(stats.poisson, _RATES), *[stats.bernoulli(0.3)] * 25),
        columns(
            *map(stats.poisson, _RATES * np.r_[1.5, 0.6, 1.3, np.ones(22)]),
            *map(stats.bernoulli, [0.45, 0.2] + [0.3] * 23),
        ),
    ),
}

SET_ASIDE = {
    "chain8": Problem(_chain(0.8, 0.8), _chain(1.15, 0.75)),
    "friedman10": tilted(_uniform(10), _friedman),
    "rules15": tilted(_gaussian(15), _rules, lambda z: 50 * np.exp(0.6 * z)),
    "ripple4": tilted(_gaussian(4), lambda z: 0.9 * np.cos(3 * np.linalg.norm(z, axis=1))),
    "copula7": Problem(_clayton(0.4, 7), _clayton(0.9, 7), lambda u: stats.gamma.ppf(u, np.arange(1, 8))),
    "factor60": Problem(
        normal(np.zeros(60), _SHARED), normal(0.1 * _FACTORS[:, 0], _SHARED + 0.2 * np.outer(*[_FACTORS[:, 3]] * 2))
    ),
}
