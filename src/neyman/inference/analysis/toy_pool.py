"""The laws of the profile likelihood ratio for few events, from one pool of toys.

Toys are drawn along the profile: at many μ, each with the nuisances that fit the data best there. A toy stands for any
μ with the weight of its likelihood there, over that under the pool's mixture (Veach and Guibas, 1995). So one pool
gives every interval and limit, and a far significance too.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from neyman.cluster import spread
from neyman.inference.analysis.asymptotic import Asymptotic
from neyman.inference.analysis.likelihood import Fit, Likelihood
from neyman.inference.analysis.profile import Profile
from neyman.progress import progress

_REACH = 16.0  # the statistic at the pool's largest μ: four standard deviations, beyond any usual level
_STRENGTHS = np.r_[np.zeros(4), np.linspace(0, 1, 17)[1:] ** 2]  # over the largest; a count's error grows as its root
_ANCHORS = np.array([0, 1 / 3, 1])  # where a toy's nuisances are fitted; a line between them errs in second order
_TIE = 1e-3  # statistics that differ by less are equal, within the fits' tolerance
_LEAST_TOYS = 10  # of the background that lie as low as the data, for CLs to be a ratio of two known numbers
_TOYS_IN_A_JOB = 200


@dataclass(frozen=True)
class _Fitted:
    outcomes: np.ndarray
    estimates: np.ndarray
    least: np.ndarray  # half the deviance
    knots: np.ndarray  # (toy, knot, parameter), in the order of μ


@dataclass(frozen=True)
class Toys:
    PRECISION: ClassVar = 4e-3
    profile: Profile
    pool: _Fitted
    log_mixture: np.ndarray
    largest: float  # μ
    _known: dict[float, np.ndarray] = field(default_factory=dict)  # the statistics at each μ that was asked for

    @classmethod
    def of(cls, profile: Profile, count: int, seed: int) -> Toys:
        largest = profile.estimate + profile.likelihood.step
        while min(profile.statistic(largest), profile.without_signal.statistic(largest)) < _REACH and largest < 1e3 * (
            profile.estimate + profile.likelihood.step
        ):
            largest *= 1.25
        means = np.array([profile.means(mu) for mu in largest * _STRENGTHS])
        outcomes = _drawn(np.repeat(means, -(-count // len(means)), axis=0), profile.likelihood.bins, seed)
        parts, jobs = [], np.array_split(outcomes, -(-len(outcomes) // _TOYS_IN_A_JOB))
        with progress("Fitting toys", len(outcomes), "toys") as bar:
            for part in spread(partial(_knots, profile.likelihood, largest), jobs, threads=False):
                parts.append(part)
                bar.update(len(part))
        knots = np.concatenate(parts)
        best = knots[:, -1]
        ordered = np.take_along_axis(knots, np.argsort(knots[..., :1], axis=1, kind="stable"), axis=1)
        pool = _Fitted(outcomes, best[:, 0], profile.likelihood.values(best, outcomes), ordered)
        return cls(
            profile, pool, special.logsumexp(_log_density(outcomes, means, profile.likelihood.bins), axis=1), largest
        )

    @property
    def z(self) -> float:
        return max(-float(special.ndtri(self.pvalue(0))), 0.0)

    def pvalue(self, mu: float) -> float:
        if mu > self.largest:
            return Asymptotic(self.profile).pvalue(mu)
        return min(float(self._weights(mu) @ (self._statistics(mu) >= self.profile.statistic(mu) - _TIE)), 1.0)

    def cls(self, mu: float, deviations: float | None = None) -> float:
        """The observed CLs; or that of a background which lies so many standard deviations high."""
        statistics, background = self._statistics(mu) * (self.pool.estimates < mu), self._weights(0)
        if deviations is None:
            seen = self.profile.statistic(mu) * (self.profile.estimate < mu)
        else:
            seen = np.quantile(statistics, special.ndtr(-deviations), weights=background, method="inverted_cdf")
        beyond = statistics >= seen - _TIE
        if mu > self.largest or background @ beyond < _LEAST_TOYS * background.max():
            return Asymptotic(self.profile).cls(mu, deviations)
        return float(self._weights(mu) @ beyond / (background @ beyond))

    def _weights(self, mu: float) -> np.ndarray:
        own = _log_density(self.pool.outcomes, self.profile.means(mu)[None], self.profile.likelihood.bins)
        return special.softmax(own[:, 0] - self.log_mixture)

    def _statistics(self, mu: float) -> np.ndarray:
        if mu not in self._known:
            self._known[mu] = self._computed(mu)
        return self._known[mu]

    def _computed(self, mu: float) -> np.ndarray:
        knots, toys = self.pool.knots, np.arange(len(self.pool.knots))
        after = np.clip(np.sum(knots[..., 0] <= mu, axis=1), 1, knots.shape[1] - 1)
        low, high = knots[toys, after - 1], knots[toys, after]
        parameters = low + (high - low) * ((mu - low[:, :1]) / np.maximum(high[:, :1] - low[:, :1], 1e-300))
        return np.maximum(2 * (self.profile.likelihood.values(parameters, self.pool.outcomes) - self.pool.least), 0)


def deviances(profile: Profile, count: int, seed: int) -> np.ndarray:
    """Half the least deviance of so many toys of the best fit."""
    likelihood, start = profile.likelihood, profile.best.parameters
    outcomes = _drawn(np.tile(profile.means(profile.estimate), (count, 1)), likelihood.bins, seed)
    nulls = (likelihood.fit(own, start, {0: likelihood.lowest}, is_toy=True) for own in outcomes)
    return np.array([likelihood.best(own, null, is_toy=True).value for own, null in zip(outcomes, nulls)])


def _drawn(means: np.ndarray, bins: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, 10])
    return np.c_[rng.poisson(means[:, :bins]), rng.normal(means[:, bins:])]


def _log_density(outcomes: np.ndarray, means: np.ndarray, bins: int) -> np.ndarray:
    """(outcome, mean), but for a term of each outcome."""
    rates, centres = np.split(means, [bins], axis=1)
    natural = np.c_[np.log(rates + 1e-300), centres]
    return outcomes @ natural.T - rates.sum(axis=1) - np.square(centres).sum(axis=1) / 2


def _knots(likelihood: Likelihood, largest: float, outcomes: np.ndarray) -> np.ndarray:
    """(toy, knot, parameter): the fits at the anchors, and last the best one."""
    found = []
    for outcome in outcomes:
        fits, start = list[Fit](), np.r_[0, outcome[likelihood.bins :][: len(likelihood.nuisances)]]
        for mu in largest * _ANCHORS:
            fits.append(likelihood.fit(outcome, fits[-1].parameters if fits else start, {0: mu}, is_toy=True))
        found.append([own.parameters for own in (*fits, likelihood.best(outcome, fits[0], is_toy=True))])
    return np.array(found)
