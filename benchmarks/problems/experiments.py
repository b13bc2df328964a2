"""Measurements whose exact likelihood is known, so that an interval's width and coverage have a yardstick."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks.problems.known_ratios import Array, Law, columns, curved, mixture, normal, product

Process = tuple[float, Law]  # the expected number of events, and their law


@dataclass(frozen=True)
class Experiment:
    """`processes` takes each nuisance parameter by name, in standard deviations. Its first process is the signal."""

    processes: Callable[..., dict[str, Process]]
    nuisances: tuple[str, ...]

    def simulate(self, process: str, rows: int, rng: np.random.Generator, **shifts: float) -> tuple[Array, float]:
        expected, law = self.processes(**shifts)[process]
        return law.draw(rng, rows), expected

    def observe(self, mu: float, rng: np.random.Generator, **shifts: float) -> Array:
        parts = [law.draw(rng, rng.poisson(n)) for n, law in self._scaled(mu, shifts) if n > 0]
        return rng.permutation(np.concatenate(parts))

    def intensity(self, x: Array, mu: float, **shifts: float) -> Array:
        return sum(n * np.exp(law.logpdf(x)) for n, law in self._scaled(mu, shifts))

    def least_error(self, systematics: bool = True, rows: int = 200_000) -> float:
        """The standard error of mu = 1 from the exact unbinned likelihood, with unit normal constraints."""
        rng, names, step = np.random.default_rng(0), self.nuisances if systematics else (), 1e-3
        information = np.diag([0.0] + [1.0] * len(names))
        for expected, law in self.processes().values():
            x = law.draw(rng, rows)
            moved = [self.intensity(x, 1 + step)] + [self.intensity(x, 1, **{name: step}) for name in names]
            slopes = np.log(np.array(moved) / self.intensity(x, 1)) / step
            information += expected * slopes @ slopes.T / rows
        return float(np.sqrt(np.linalg.inv(information)[0, 0]))

    def _scaled(self, mu: float, shifts: Mapping[str, float]) -> list[Process]:
        (signal, law), *backgrounds = self.processes(**shifts).values()
        return [(mu * signal, law), *backgrounds]


def _peak(scale: float = 0, resonance: float = 0, model: float = 0) -> dict[str, Process]:
    """A narrow peak beside a larger one, on a falling background."""
    s, noise = 1 + 0.02 * scale, stats.norm()
    return {
        "signal": (
            150,
            columns(stats.norm(125 * s, 6 * s), stats.gamma(4, scale=14 * s), stats.norm(0.7), noise, noise),
        ),
        "resonance": (
            3000 * 1.15**resonance,
            columns(stats.norm(105 * s, 9 * s), stats.gamma(3, scale=14 * s), stats.norm(0.4), noise, noise),
        ),
        "continuum": (
            10_000,
            columns(stats.gamma(3, scale=35 * s), stats.gamma(2, scale=16 * s), stats.norm(0.1 * model), noise, noise),
        ),
    }


def _broad(shift: float = 0, rate: float = 0) -> dict[str, Process]:
    """No peak, and a systematic that looks much like the signal."""
    return {
        "signal": (400, product((2, curved(lambda a: 1 + 0.3 * a**2, 0.8)), (4, normal([0.8, 0.5, 0, 0])))),
        "background": (
            20_000 * 1.05**rate,
            product((2, curved(lambda a: 0.1 * a**2, 1.0)), (4, normal([0.06 * shift, 0, 0.04 * shift, 0]))),
        ),
    }


def _tail(slope: float = 0, smearing: float = 0, top: float = 0) -> dict[str, Process]:
    """An excess far out on a falling spectrum, whose slope is uncertain."""
    width = 1 + 0.1 * smearing
    return {
        "signal": (
            120,
            columns(stats.gamma(4, scale=1.1), stats.norm(0.8, 0.7 * width), stats.beta(4, 2), stats.norm()),
        ),
        "jets": (8000, columns(stats.expon(scale=1.03**slope), stats.norm(0, width), stats.beta(2, 2), stats.norm())),
        "top": (600 * 1.2**top, columns(stats.gamma(2.5), stats.norm(0.3, width), stats.beta(3, 3), stats.norm(0.5))),
    }


def _hidden(correlation: float = 0, share: float = 0, efficiency: float = 0) -> dict[str, Process]:
    """A signal that shows only in a correlation, among two clusters of background."""

    def cluster(mean: float, rho: float) -> Law:
        return normal([mean, mean, 0, 0, 0, 0], np.eye(6) + rho * np.pad([[0, 1], [1, 0]], (0, 4)))

    part = 0.3 * 1.08**share
    clusters = [cluster(0, 0.4 + 0.03 * correlation), cluster(2, 0)]
    return {
        "signal": (300 * 1.07**efficiency, cluster(0.6, -0.7)),
        "background": (6000, mixture([1 - part, part], clusters)),
    }


def _rare(scale: float = 0, rate: float = 0) -> dict[str, Process]:
    """A handful of events under a narrow peak."""
    s = 1 + 0.004 * scale
    return {
        "signal": (5, columns(stats.norm(125 * s, 1.5), stats.norm(1))),
        "background": (30 * 1.2**rate, columns(stats.gamma(4, 60, 20 * s), stats.norm())),
    }


DEVELOPMENT = {
    "peak": Experiment(_peak, ("scale", "resonance", "model")),
    "broad": Experiment(_broad, ("shift", "rate")),
}
SET_ASIDE = {
    "tail": Experiment(_tail, ("slope", "smearing", "top")),
    "hidden": Experiment(_hidden, ("correlation", "share", "efficiency")),
    "rare": Experiment(_rare, ("scale", "rate")),
}
