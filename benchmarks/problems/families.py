"""Families of laws whose likelihood is known: the law at given parameters, and the box that they are drawn from.

Nothing was tuned on `SET_ASIDE`. A `logpdf` may lack a term that does not depend on the parameters.
"""

from functools import cache

import numpy as np
from scipy import special, stats

from benchmarks.problems.known_ratios import Law, columns, curved, mixture, normal, product
from benchmarks.timing import public_data

REFERENCE = {
    "mass": (
        lambda mass: columns(stats.t(5, mass, 0.04 * mass), stats.gamma(3, scale=mass / 8), stats.norm()),
        {"mass": (200, 800)},
    ),
    "coupling": (
        lambda bend, width: product((2, curved(lambda a: bend * a**2, width)), (3, normal(np.zeros(3)))),
        {"bend": (-0.5, 0.5), "width": (0.6, 1.6)},
    ),
}


def _resonance(position):
    """A peak that moves over a falling spectrum, and a second column that helps to tell them apart."""
    peak = columns(stats.norm(position, 4 + 0.02 * position), stats.norm(0.8), stats.uniform(-1, 2))
    rest = columns(stats.gamma(2, scale=60), stats.norm(), stats.uniform(-1, 2))
    return mixture([0.6, 0.4], [rest, peak])


def _decay(lifetime, asymmetry, rate):
    """A time, a cosine with a slope, and a count whose mean grows with the time."""

    def draw(rng, n):
        time, cosine = rng.exponential(lifetime, n), rng.uniform(-1, 1, n)
        cosine = np.where(rng.random(n) < (1 + asymmetry * cosine) / 2, cosine, -cosine)
        return np.c_[time, cosine, rng.poisson(rate * np.sqrt(time))]

    def logpdf(x):
        time, cosine, count = x.T
        of_count = count * np.log(rate) - rate * np.sqrt(time)
        return np.log1p(asymmetry * cosine) - time / lifetime - np.log(lifetime) + of_count

    return Law(draw, logpdf)


def _tilted(name, columns_of_g, g):
    """Real rows, drawn in proportion to exp(tilt·g). Noise in the columns that g ignores parts the copies."""

    def law(tilt):
        rows = _real_rows(name)
        logs, noisy = tilt * g(*rows.T[columns_of_g]), ~np.isin(np.arange(rows.shape[1]), columns_of_g)
        total = special.logsumexp(logs)

        def draw(rng, n):
            drawn = rows[rng.choice(len(rows), n, p=np.exp(logs - total))]
            return drawn * (1 + 0.02 * rng.normal(size=drawn.shape) * noisy)

        return Law(draw, lambda x: tilt * g(*x.T[columns_of_g]) - total)

    return law


@cache
def _real_rows(name):
    if name == "showers":
        return np.loadtxt(public_data() / "magic/magic04.data", delimiter=",", usecols=range(10))
    return np.loadtxt(public_data() / "higgs_uci_subset/binary.train")[:, 1:]


def _polarisation(along, across):
    """Two angles of a decay, with the density 1 + along·cos²θ + across·sin²θ·cos 2φ, and an idle energy."""

    def density(x):
        return 1 + along * x[:, 0] ** 2 + across * (1 - x[:, 0] ** 2) * np.cos(2 * x[:, 1])

    def draw(rng, n):
        x = np.c_[rng.uniform([-1, -np.pi], [1, np.pi], (8 * n + 100, 2)), rng.lognormal(3, 0.7, 8 * n + 100)]
        return x[rng.uniform(0, 3, len(x)) < density(x)][:n]

    return Law(draw, lambda x: np.log(density(x) / (1 + along / 3)))


_SHOWERS = _tilted("showers", [0, 1, 2], lambda length, width, size: 1.5 * size + np.tanh(3 * width / length - 1.3))
_COLLISIONS = _tilted(
    "collisions", [0, 3, 25], lambda lepton, unseen, mass: np.log(lepton + unseen) + np.tanh(2 - 2 * mass)
)
DEVELOPMENT = {
    "resonance": (_resonance, {"position": (80, 240)}),
    "showers": (_SHOWERS, {"tilt": (-1, 1)}),
    "decay": (_decay, {"lifetime": (1, 3), "asymmetry": (-0.7, 0.7), "rate": (2, 5)}),
    "polarisation": (_polarisation, {"along": (-0.8, 2), "across": (-0.8, 0.8)}),
}
SET_ASIDE = {"collisions": (_COLLISIONS, {"tilt": (-1, 1)})}
FAMILIES = REFERENCE | DEVELOPMENT | SET_ASIDE


def simulate(law, box, rows, rng, rows_at_a_point=20):
    """Rows and their parameters, shuffled. Several share a point, since SciPy takes long to set up a law."""
    points = rng.uniform(*np.transpose(list(box.values())), (rows // rows_at_a_point, len(box)))
    x = np.concatenate([law(*point).draw(rng, rows_at_a_point) for point in points])
    order = rng.permutation(len(x))
    return x[order], np.repeat(points, rows_at_a_point, axis=0)[order]
