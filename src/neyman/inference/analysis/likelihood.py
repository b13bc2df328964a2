"""The likelihood of an analysis's templates, and its fits by MINUIT."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from iminuit import Minuit

from neyman.errors import NeymanError
from neyman.inference.analysis.deviance import Tables, half_deviance, rate_row
from neyman.inference.analysis.histfactory import Template, is_signal

_TOLERANCE, _TOLERANCE_OF_TOYS = 1e-3, 0.1  # MINUIT's; it stops a thousandth of this above the least half deviance
_MOST_LEFT = 2e-3  # above the least half deviance, for a fit that stalls to count; more where that is large
_NUDGE = 1e-5  # of a parameter, for the gradient's slope
_MOST_DEFICIT = 0.8  # of a bin's background; nearer to none, the asymptotic laws would fail
_FIRST_STEP = 0.3  # in standard deviations


class Fit(NamedTuple):
    parameters: np.ndarray  # μ, and then the nuisances
    value: float  # half the deviance


class Point(NamedTuple):
    """What some parameters make of an outcome."""

    value: float
    gradient: np.ndarray
    means: np.ndarray  # as an outcome; with all of its own values, that is the Asimov one
    by_process: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """`deviance.py` has its formula, and the layout of an outcome."""

    tables: Tables
    nuisances: list[str]
    lowest: float = 0.0  # μ

    @classmethod
    def of(cls, templates: Sequence[Template]) -> Likelihood:
        yields, kinds = (
            np.array([own["data"] for own in templates], float),
            np.array(list(map(is_signal, templates)), int),
        )
        totals, variances = np.zeros((2, 2, yields.shape[1]))
        names, shapes, rates, places = list[str](), [], [], []
        for j, template in enumerate(templates):
            data = {(own["type"], own["name"]): own["data"] for own in template["modifiers"]}
            totals[kinds[j]] += yields[j]
            for (kind, name), own in data.items():
                if kind == "staterror":
                    variances[kinds[j]] += np.square(cast(list[float], own))
                elif kind == "normsys":
                    names += [name] * (name not in names)
                    rate, shape = (
                        cast(dict[str, float], own),
                        cast(dict[str, list[float]], data.get(("histosys", name), {})),
                    )
                    up, down = (np.array(shape.get(key, yields[j])) for key in ("hi_data", "lo_data"))
                    shapes.append([(up - down) / 2, (up + down) / 2 - yields[j]])
                    rates.append(rate_row(rate["hi"], rate["lo"]))
                    places.append([1 + names.index(name), j])
        errors = np.vstack([np.sqrt(variances) / np.where(totals > 0, totals, np.inf), totals])
        count = len(places)
        effects = np.reshape(shapes, (count, 2, yields.shape[1])), np.reshape(rates, (count, 8))
        return cls(Tables(yields, errors, *effects, np.reshape(places, (count, 2)).astype(int), kinds), names)

    @property
    def bins(self) -> int:
        return self.tables.yields.shape[1]

    @cached_property
    def signal(self) -> np.ndarray:
        return self.tables.errors[3]

    @cached_property
    def background(self) -> np.ndarray:
        return self.tables.errors[2]

    @cached_property
    def step(self) -> float:
        """About the statistical error of μ: that at 0, and one event more."""
        variance = self.background + np.square(self.tables.errors[0] * self.background)
        return float(np.sum(self.signal**2 / variance) ** -0.5 + 1 / self.signal.sum())

    @cached_property
    def expected_errors(self) -> np.ndarray:
        """Of each parameter, for the Asimov outcome of μ = 1."""
        return self.errors(self.outcome(self.background + self.signal), np.r_[1.0, np.zeros(len(self.nuisances))])

    @cached_property
    def allowing_a_deficit(self) -> Likelihood:
        """With μ free to fall below 0, as far as every bin keeps some of its background."""
        return replace(self, lowest=-_MOST_DEFICIT / float(np.max(self.signal / self.background)))

    def outcome(self, counts: np.ndarray) -> np.ndarray:
        """Of real data, whose auxiliary measurements are the nominal values."""
        return np.r_[counts, np.zeros(len(self.nuisances) + 2 * self.bins)]

    def at(self, parameters: np.ndarray, outcome: np.ndarray) -> Point:
        filled = np.empty(len(parameters)), np.empty(len(outcome)), np.empty(self.tables.yields.shape)
        return Point(half_deviance(parameters, outcome, *filled, *self.tables), *filled)

    def values(self, parameters: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """For each row of both."""
        spare = self.at(parameters[0], outcomes[0])[1:]
        return np.array([half_deviance(*own, *spare, *self.tables) for own in zip(parameters, outcomes)])

    def fit(self, outcome: np.ndarray, start: np.ndarray, fixed: Mapping[int, float], is_toy: bool = False) -> Fit:
        """With some parameters `fixed`, and μ no less than `lowest`. A toy's fit is rougher, and never refused."""
        start = start.copy()
        start[list(fixed)] = list(fixed.values())
        if len(fixed) == len(start):
            return Fit(start, self.at(start, outcome).value)
        curvature = (lambda _: self._usual_curvature) if is_toy else partial(self._curvature, outcome)
        minuit = self._minuit(outcome, start, fixed, curvature)
        minuit.strategy, minuit.tol = (0, _TOLERANCE_OF_TOYS) if is_toy else (1, _TOLERANCE)
        if 0 not in fixed:
            minuit.limits[0] = self.lowest / self.step, None
        least = minuit.migrad().fmin
        assert least is not None
        if not (is_toy or least.edm < _MOST_LEFT * (1 + least.fval / 10)) or not np.isfinite(least.fval):
            raise NeymanError(
                f"The fit does not converge: it ends at a deviance of {2 * least.fval:.4g} for {self.bins} bins. "
                "The data may be unlike the simulation, in their units, their cuts or their luminosity."
            )
        found = np.array(minuit.values) * self._scales
        found[0] = fixed.get(0, max(found[0], self.lowest))  # whatever scaling has rounded
        return Fit(found, least.fval)

    def best(self, outcome: np.ndarray, null: Fit, fixed: Mapping[int, float] = {}, is_toy: bool = False) -> Fit:
        """`null` is the fit at the lowest μ, and is the best if the likelihood falls from there."""
        start = np.r_[self._first_guess(outcome), null.parameters[1:] * (is_toy and not self.lowest)]
        start[list(fixed)] = list(fixed.values())
        if self.at(null.parameters, outcome).gradient[0] >= 0 and null.value <= self.at(start, outcome).value:
            return null
        return min(self.fit(outcome, start, fixed, is_toy), null, key=lambda own: own.value)

    def errors(self, outcome: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Of each parameter, from the curvature. μ stays fixed if it is the lowest."""
        free, errors = slice(0 if at[0] > self.lowest else 1, None), np.zeros(len(at))
        errors[free] = np.sqrt(np.diag(np.linalg.inv(self._curvature(outcome, at / self._scales, free))))
        return errors * self._scales

    def _curvature(self, outcome: np.ndarray, scaled: np.ndarray, free: slice = slice(None)) -> np.ndarray:
        """Of the scaled parameters, made positive. MINUIT's own, from values alone, fails for millions of events."""
        scales, nudges = self._scales, _NUDGE * np.r_[max(scaled[0], 1), np.ones(len(scaled) - 1)]
        scaled = np.r_[max(scaled[0], self.lowest / self.step + _NUDGE), scaled[1:]]
        up, down = (
            np.array([self.at((scaled + s * own) * scales, outcome).gradient for own in np.diag(nudges)])
            for s in (1, -1)
        )
        slopes = ((up - down) * scales / (2 * nudges[:, None]))[free, free]
        sizes = np.sqrt(np.abs(np.diag(slopes))) + _NUDGE**2
        values, vectors = np.linalg.eigh((slopes + slopes.T) / 2 / np.outer(sizes, sizes))
        return vectors * np.maximum(np.abs(values), _NUDGE**2) @ vectors.T * np.outer(sizes, sizes)

    @cached_property
    def _scales(self) -> np.ndarray:
        """MINUIT's way with a bound suits a parameter of unit scale."""
        return np.r_[self.step, np.ones(len(self.nuisances))]

    @cached_property
    def _usual_curvature(self) -> np.ndarray:
        """That of a small signal's Asimov outcome. Finding its own would take most of a toy's time."""
        outcome = self.outcome(self.background + self.step * self.signal)
        return self._curvature(outcome, np.r_[1, np.zeros(len(self.nuisances))])

    def _first_guess(self, outcome: np.ndarray) -> float:
        weights = self.signal / (self.background + self.step * self.signal)
        guess = weights @ (outcome[: self.bins] - self.background) / (weights @ self.signal)
        return max(float(guess), self.lowest + _FIRST_STEP * self.step)

    def _minuit(
        self,
        outcome: np.ndarray,
        start: np.ndarray,
        fixed: Mapping[int, float],
        curvature: Callable[[np.ndarray], np.ndarray],
    ) -> Minuit:
        scales, arguments = self._scales, (outcome, *self.at(start, outcome)[1:], *self.tables)

        def value(scaled: np.ndarray) -> float:
            return half_deviance(scaled * scales, *arguments)

        def gradient(scaled: np.ndarray) -> np.ndarray:
            value(scaled)
            return arguments[1] * scales

        minuit = Minuit(
            value, start / scales, grad=gradient, hessian=curvature, name=[f"p{k}" for k in range(len(start))]
        )
        minuit.errordef, minuit.errors = Minuit.LIKELIHOOD, _FIRST_STEP
        for k in fixed:
            minuit.fixed[k] = True
        return minuit
