"""The result of `Analysis.measure`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from neyman.errors import NeymanError, require_number, require_probability
from neyman.inference.analysis.asymptotic import Asymptotic
from neyman.inference.analysis.histfactory import Template, workspace
from neyman.inference.analysis.profile import Profile
from neyman.inference.analysis.toy_pool import Toys, deviances
from neyman.inference.diagnostics import Verdict
from neyman.text import aligned, printable

ONE_SIGMA = float(special.erf(0.5**0.5))
_BAND = (-2, -1, 0, 1, 2)  # in standard deviations of the background
_PLAIN_Z = 8.0  # with such an excess, the events are not few
_FEW_IN_A_BIN, _TOYS_FOR_FIT = 5, 499  # with fewer expected, the deviance is no χ²; and toys that give 0.01 to a half
_POOR_FIT, _FAR_PULL = 0.01, 3.0  # a p-value; and standard deviations
_MOST_DOUBLINGS = 40
_SPARE_RANGE = 3  # the workspace's bound on μ, over the largest limit: pyhf's scans and fits need room


class Pull(NamedTuple):
    """A nuisance after the fit, in its standard deviations; and the change in μ if it is fixed one error away."""

    value: float
    error: float
    impact_up: float
    impact_down: float


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """The signal strength μ that some data show. Each figure is computed when it is first asked for.

    Attributes
    ----------
    value, error
        The estimate of μ, which a deficit makes negative unless toys are used;
        and half the width of its 68.3% interval.
    z, pvalue
        The significance of a signal, and the chance of so much under the background alone.
    pulls, impacts
        For each systematic: its fitted value and error; and the changes in μ if it is one error up, and down.
    goodness_of_fit
        The p-value of the counts under the best fit.
    counts, fitted
        The events in each bin; and for each process, its yields there after the fit.
    uses_toys
        Whether the events are too few for the asymptotic laws.
    verdicts, notes
        The checks, and what was warned of.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> signal = ny.Process(rng.normal(2, 1, 2000), expected=40)
    >>> background = ny.Process(rng.normal(0, 1, 9000), expected=400)
    >>> analysis = ny.fit_analysis({"signal": signal, "background": background}, "signal", effort="quick")
    >>> result = analysis.measure(np.r_[rng.normal(size=400), rng.normal(2, 1, 40)])
    >>> low, high = result.interval(0.95)
    >>> low < 1 < high < 2, result.z > 3
    (True, True)
    """

    templates: Sequence[Template]
    profile: Profile
    toys: int  # or 0, for the asymptotic laws
    seed: int
    notes: Sequence[str] = ()

    @property
    def value(self) -> float:
        return self._signed.estimate

    @property
    def lowest(self) -> float:
        """The least μ that the fit allows."""
        return self._signed.likelihood.lowest

    @property
    def error(self) -> float:
        low, high = self.interval()
        return (high - low) / 2

    @property
    def z(self) -> float:
        return self._law.z

    @property
    def pvalue(self) -> float:
        return float(special.ndtr(-self.z))

    @property
    def uses_toys(self) -> bool:
        return bool(self.toys) and Asymptotic(self.profile).z < _PLAIN_Z

    @property
    def counts(self) -> np.ndarray:
        return self.profile.outcome[: self.profile.likelihood.bins].copy()

    @property
    def fitted(self) -> dict[str, np.ndarray]:
        yields = self.profile.likelihood.at(self._signed.best.parameters, self.profile.outcome).by_process
        return {own["name"]: row for own, row in zip(self.templates, yields)}

    def interval(self, level: float = ONE_SIGMA) -> tuple[float, float]:
        """The values of μ that the profile likelihood ratio does not reject, from `lowest` up.

        Parameters
        ----------
        level
            The chance that it covers the truth.
        """
        require_probability("level", level)
        return self._reached(self.test, 1 - level, self.value, -1), self._reached(self.test, 1 - level, self.value)

    def test(self, mu: float) -> float:
        """The two-sided p-value of one signal strength.

        Parameters
        ----------
        mu
            That strength; 1 is the simulation's.
        """
        require_number("mu", mu, self.lowest, 1e100)
        return (self._law if self.uses_toys else Asymptotic(self._signed)).pvalue(float(mu))

    def limit(self, level: float = 0.95) -> float:
        """The upper limit on μ, by CLs.

        Parameters
        ----------
        level
            The confidence.
        """
        require_number("level", level, 0.5, 1 - 1e-9)
        return self._reached(self._law.cls, 1 - level, 0)

    def expected_limits(self, level: float = 0.95) -> list[float]:
        """The limits without a signal, for a background from two standard deviations low to two high; five in all.

        Parameters
        ----------
        level
            The confidence.
        """
        require_number("level", level, 0.5, 1 - 1e-9)
        limits = [self._reached(partial(self._law.cls, deviations=own), 1 - level, 0) for own in _BAND]
        # Where no event is likely, the low ones differ only by the toys' noise.
        return np.minimum.accumulate(limits[::-1])[::-1].tolist()

    def scan(self, strengths: Sequence[float] | np.ndarray) -> np.ndarray:
        """Twice the log-likelihood ratio of the best fit to that at each μ.

        Parameters
        ----------
        strengths
            Values of μ, from `lowest` up.
        """
        for mu in strengths if np.iterable(strengths) else [None]:
            require_number("Each strength", mu, self.lowest, 1e100)
        return np.array([self._signed.statistic(float(mu)) for mu in strengths])

    def workspace(self) -> dict[str, object]:
        """The model and these counts, for `pyhf.Workspace` or for `json.dump`."""
        plain = Measurement(self.templates, self.profile, 0, self.seed)
        most = _SPARE_RANGE * max(plain.limit(), plain.expected_limits()[-1])
        return workspace(self.templates, self.counts, max(self.value, self.profile.likelihood.step), most)

    @property
    def pulls(self) -> dict[str, tuple[float, float]]:
        return {name: (own.value, own.error) for name, own in self._pulls.items()}

    @property
    def impacts(self) -> dict[str, tuple[float, float]]:
        return {name: (own.impact_up, own.impact_down) for name, own in self._pulls.items()}

    @cached_property
    def goodness_of_fit(self) -> float:
        profile, bins = self._signed, self.profile.likelihood.bins
        if not (freedom := bins - (self.value > self.lowest)):
            return 1.0
        if profile.means(self.value)[:bins].min() >= _FEW_IN_A_BIN:
            return float(special.chdtrc(freedom, max(2 * profile.best.value, 0)))
        worse = np.count_nonzero(deviances(profile, _TOYS_FOR_FIT, self.seed) >= profile.best.value - 1e-3)
        return float((1 + worse) / (1 + _TOYS_FOR_FIT))

    @property
    def verdicts(self) -> list[Verdict]:
        pvalue, bins = self.goodness_of_fit, self.profile.likelihood.bins
        text = f"The deviance is {2 * self._signed.best.value:.1f} for {bins} bins, and p = {pvalue:.2g}."
        text += " The simulation does not describe the data, so μ cannot be trusted." * (pvalue < _POOR_FIT)
        verdicts = [Verdict("goodness of fit", pvalue >= _POOR_FIT, text, pvalue)] * (bins > (self.value > self.lowest))
        if names := self.profile.likelihood.nuisances:
            values = self._signed.best.parameters[1:]
            name, far = names[k := np.abs(values).argmax()], abs(values[k]) > _FAR_PULL
            text = f"The largest is {values[k]:+.2f}, of {name!r}." + " Its variations do not reach so far." * bool(far)
            verdicts.append(Verdict("pulls", not far, text))
        return verdicts

    def figures(self) -> list[tuple[str, str]]:
        (low, high), expected = self.interval(), self.expected_limits()
        return [
            ("events", f"{self.counts.sum():,.6g} in {len(self.counts)} bins"),
            ("μ", f"{self.value:.3g} +{high - self.value:.2g} −{self.value - low:.2g}"),
            ("95% interval", "{:.3g} to {:.3g}".format(*self.interval(0.95))),
            ("Z", f"{self.z:.2f}, with p = {self.pvalue:.2g}"),
            ("95% CLs limit", f"{self.limit():.3g}"),
            ("without a signal", "{2:.3g}; 68% from {1:.3g} to {3:.3g}, 95% from {0:.3g} to {4:.3g}".format(*expected)),
            ("laws", f"from {self.toys:,} toys, since the events are few" if self.uses_toys else "asymptotic"),
            *(
                (f"systematic {name}", "{:+.2f} ± {:.2f}; moves μ by {:+.2g} and {:+.2g}".format(*own))
                for name, own in self._pulls.items()
            ),
        ]

    def to_dict(self) -> dict[str, object]:
        names = "value", "error", "z", "pvalue", "goodness_of_fit", "uses_toys", "pulls", "impacts", "notes"
        return {name: getattr(self, name) for name in names} | {
            "interval_68": self.interval(),
            "interval_95": self.interval(0.95),
            "limit_95": self.limit(),
            "expected_limits_95": self.expected_limits(),
            "counts": self.counts.tolist(),
            "verdicts": [vars(own) for own in self.verdicts],
        }

    def __repr__(self) -> str:
        checks, notes = aligned([[str(own)] for own in self.verdicts]), (f"Note: {printable(n)}" for n in self.notes)
        return "\n".join(["Signal strength", *filter(None, [checks]), aligned(self.figures()), *notes])

    @cached_property
    def _signed(self) -> Profile:
        """For the estimate and its intervals. A significance and a limit keep μ from 0 up, as is the custom."""
        return (
            self.profile
            if self.uses_toys
            else Profile(self.profile.likelihood.allowing_a_deficit, self.profile.outcome)
        )

    @cached_property
    def _law(self) -> Asymptotic | Toys:
        return Toys.of(self.profile, self.toys, self.seed) if self.uses_toys else Asymptotic(self.profile)

    @cached_property
    def _pulls(self) -> dict[str, Pull]:
        """The largest impact first."""
        likelihood, outcome, best = self._signed.likelihood, self._signed.outcome, self._signed.best.parameters

        def impact(k: int, value: float) -> float:
            null = likelihood.fit(outcome, best, {0: self.lowest, k: value})
            return float(likelihood.best(outcome, null, {k: value}).parameters[0] - best[0])

        errors, found = likelihood.errors(outcome, best).tolist(), {}
        for k, name in enumerate(likelihood.nuisances, 1):
            found[name] = Pull(float(best[k]), errors[k], *(impact(k, best[k] + s * errors[k]) for s in (1, -1)))
        return dict(sorted(found.items(), key=lambda own: -abs(own[1].impact_up - own[1].impact_down)))

    def _reached(self, pvalue: Callable[[float], float], least: float, start: float, way: int = 1) -> float:
        """The μ above `start`, or the other `way` below it, at which the p-value falls to `least`."""
        inner, origin = start, max(start, self.value)
        for k in range(_MOST_DOUBLINGS):
            if pvalue(outer := max(origin + way * self.profile.likelihood.step * 2.0**k, self.lowest)) < least:
                precision = self._law.PRECISION * abs(outer - inner)
                return float(optimize.brentq(lambda mu: pvalue(mu) - least, inner, outer, xtol=precision))
            if (inner := outer) == self.lowest:
                return outer
        raise NeymanError("These data set no upper bound on μ, since a systematic can take nearly all the signal away.")
