"""The result of `Family.measure`."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import optimize, special

from neyman.errors import NeymanError, require_probability
from neyman.inference.diagnostics import Verdict
from neyman.inference.family.column_shapes import Histogram
from neyman.inference.family.critical_values import CriticalValues
from neyman.inference.family.likelihood_surface import Surface
from neyman.model.parameter_box import Point
from neyman.numerics.polynomials import even_points
from neyman.text import aligned, printable

LEVELS = 0.68, 0.95  # that a summary shows
_TAILS = np.r_[np.linspace(1, 0.01, 199), np.geomspace(0.009, 1e-300, 400)]  # between which a p-value is interpolated
_MISFIT = 1e-4  # a p-value; small, since that of sparse bins is rough, and at an end of the range it means a refusal
_BEYOND = 4.0  # standard errors by which the rows must pull past an end of the range to be refused
_TOLERANCE = 0.005  # of an interval's ends, in standard errors
_NOTHING = 1e-3  # a q that is within the rounding of the search
_REGION_POINTS = 600


@dataclass(frozen=True, repr=False)
class FamilyMeasurement:
    """The parameters that some rows show, from `Family.measure`. Printing it gives a summary.

    Attributes
    ----------
    estimate
        The values of greatest likelihood, by name. With one parameter, `value` is that number.
    histograms
        For each column, its observed counts beside those that the estimate predicts.
    fit_pvalue
        Of the worst of those histograms, allowing for their number. A small one says that no member fits the data.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> mean = rng.uniform(-1, 1, 3000)
    >>> family = ny.fit_family({"x": rng.normal(mean), "mean": mean}, "mean", effort="quick")
    >>> result = family.measure({"x": rng.normal(0.5, 1, 100)})
    >>> round(result.value * 2) / 2, result.pvalue({"mean": 0}) < 0.001, {"mean": -0.5} in result.region(0.95)
    (0.5, True, False)
    """

    surface: Surface
    critical: CriticalValues
    histograms: dict[str, Histogram]
    effect: float = 1.0  # of groups among the rows, on the variance of their sum

    @property
    def parameters(self) -> list[str]:
        return list(self.surface.box.names)

    @property
    def estimate(self) -> dict[str, float]:
        return dict(zip(self.parameters, self.surface.box.from_cube(self._best).tolist()))

    @property
    def value(self) -> float:
        return self.estimate[self.parameters[self._place(None)]]

    @property
    def fit_pvalue(self) -> float:
        return min(1.0, len(self.histograms) * min(own.pvalue for own in self.histograms.values()))

    def interval(self, level: float = 0.68, name: str | None = None) -> tuple[float, float]:
        """From the least to the greatest value that the GLRT accepts, within the simulated range.

        Parameters
        ----------
        level
            The probability that it holds the true value.
        name
            The parameter, if there are several. The others are profiled.
        """
        require_probability("level", level)
        k, box = self._place(name), self.surface.box
        error = min(self._errors[k], 1.0)

        @cache
        def excess(value: float) -> float:
            """It is nearly straight, so that few steps find its root."""
            q, critical = self._tested(np.where(np.arange(len(box.names)) == k, value, np.nan), np.array([1 - level]))
            return float(np.sqrt(q) - np.sqrt(critical[0] + _NOTHING))

        inside, ends = (
            [self._best[k], *(own.point[k] for own in self.surface.peaks[1:] if excess(own.point[k]) < 0)],
            [],
        )
        for inner, edge in ((min(inside), -1.0), (max(inside), 1.0)):
            step = 1.2 * error * max(-excess(inner), 0.5)
            while excess(outer := float(np.clip(inner + edge * step, -1, 1))) < 0 and outer != edge:
                inner, step = outer, 1.5 * step
            closed = excess(inner) < 0 < excess(outer)
            ends.append(optimize.brentq(excess, inner, outer, xtol=_TOLERANCE * error) if closed else outer)
        low, high = box.from_cube(np.outer(ends, np.ones(len(box.names))))[:, k].tolist()
        return low, high

    def pvalue(self, point: Point) -> float:
        """The GLRT's, for the hypothesis that the parameters have these values.

        Parameters
        ----------
        point
            Values by name; those that it leaves out are profiled. With one parameter, a number will do.
        """
        q, critical = self._tested(self.surface.box.to_cube(self.surface.box.checked(point, whole=False)), _TAILS)
        return float(np.exp(np.interp(q, np.maximum.accumulate(critical), np.log(_TAILS)))) if q > _NOTHING else 1.0

    def region(self, level: float = 0.68) -> Region:
        """The confidence region of all parameters together.

        Parameters
        ----------
        level
            The probability that it holds the true point.
        """
        require_probability("level", level)
        return Region(self, level)

    def scan(self, values: np.ndarray, name: str | None = None, levels: tuple[float, ...] = LEVELS) -> np.ndarray:
        """(1 + level, value): twice the drop in log-likelihood from its peak, and then the critical values of that.

        Parameters
        ----------
        values
            Of one parameter.
        name
            That parameter, if there are several. The others are profiled.
        levels
            Of the critical values.
        """
        box, own, tails = self.surface.box, self.parameters[self._place(name)], 1 - np.array(levels)
        points = (box.to_cube(box.checked({own: value}, whole=False)) for value in values)
        return np.transpose([np.r_[self._tested(point, tails)] for point in points])

    @cached_property
    def verdicts(self) -> list[Verdict]:
        worst, edges = min(self.histograms, key=lambda name: self.histograms[name].pvalue), np.abs(self._best) == 1
        fits = self.fit_pvalue >= _MISFIT
        misfit = f"The data fit no member of the family, least of all in {worst!r}, so the intervals cannot be trusted."
        where = self.surface.box.in_words(np.where(edges, list(self.estimate.values()), np.nan))
        edge = f"The estimate {where} is an end of the simulated range. The intervals assume that no value lies beyond."
        return [
            Verdict("fit", fits, "Each column looks as the estimate predicts." if fits else misfit, self.fit_pvalue),
            Verdict("range", not edges.any(), edge if edges.any() else "The estimate lies within the simulated range."),
        ]

    def require_within_range(self) -> None:
        box, best = self.surface.box, self._best
        edges, values = np.abs(best) == 1, box.from_cube(best)
        if not box.holds(best):
            raise NeymanError(f"The data point to {box.in_words(values)}, where no simulation lies near.")
        if edges.any() and all(np.abs(own.point).max() == 1 for own in self.surface.peaks):
            local, scores = self.surface.law.at(best[None]), self.surface.scores(best)
            variance = np.maximum(np.diag(local.variance[0]), scores.var(axis=0))  # or one rare row would decide
            pulled = edges & (best * scores.mean(axis=0) > _BEYOND * np.sqrt(self._noise * variance))
            if pulled.any() or self.fit_pvalue < _MISFIT:
                where = box.in_words(np.where(pulled if pulled.any() else edges, values, np.nan))
                raise NeymanError(
                    f"The data lie beyond the simulated range, which ends at {where}, or are unlike any member of the "
                    "family. Simulate a wider range, or check the data's columns and units."
                )

    def figures(self) -> list[tuple[str, str]]:
        """As labelled lines."""
        box, lines = self.surface.box, [("rows", f"{len(self.surface):,}")]
        for k, (name, value) in enumerate(self.estimate.items()):
            digits = max(2 - int(np.floor(np.log10(np.ptp(self._intervals[name][0]) or 1))), 0)
            lines.append((name, f"{value:.{digits}f}"))
            for level, (low, high) in zip(LEVELS, self._intervals[name]):
                cut = ", cut off by the simulated range" * bool(low == box.low[k] or high == box.high[k])
                lines.append((f"  {level:.0%} interval", f"{low:.{digits}f} to {high:.{digits}f}{cut}"))
        lines.append(("simulation's share", f"{self._share:.0%} of the variance"))
        return [*lines, ("goodness of fit", f"p = {self.fit_pvalue:.2g}")]

    def to_dict(self) -> dict[str, object]:
        """The same as plain values."""
        return {
            "rows": len(self.surface),
            "estimate": self.estimate,
            "intervals": {name: dict(zip(map(str, LEVELS), map(list, own))) for name, own in self._intervals.items()},
            "simulation_share": self._share,
            "fit_pvalue": self.fit_pvalue,
            "warnings": [own.text for own in self.verdicts if not own.passed],
        }

    def __repr__(self) -> str:
        warnings = (f"Warning: {printable(own.text)}" for own in self.verdicts if not own.passed)
        return "\n".join(["Measurement with a family", aligned(self.figures()), *warnings])

    @property
    def _best(self) -> np.ndarray:
        return self.surface.peaks[0].point

    @cached_property
    def _intervals(self) -> dict[str, list[tuple[float, float]]]:
        return {name: [self.interval(level, name) for level in LEVELS] for name in self.parameters}

    @property
    def _share(self) -> float:
        return 1 - self.effect / len(self.surface) / self._noise

    @cached_property
    def _noise(self) -> float:
        """The variance of the mean score, over a row's."""
        return self.effect / len(self.surface) + float(self.surface.law.at(self._best[None]).doubt[0])

    @cached_property
    def _errors(self) -> np.ndarray:
        return self.surface.law.at(self._best[None]).errors(self._noise)

    def _place(self, name: str | None) -> int:
        if name is None and len(self.parameters) > 1:
            raise NeymanError(f"Name one of the parameters, as in interval(0.68, {self.parameters[0]!r}).")
        return 0 if name is None else self.surface.box.place_of(name)

    def _tested(self, point: np.ndarray, tails: np.ndarray) -> tuple[float, np.ndarray]:
        """q, and its critical values where the free parameters, which are NaN, fit best."""
        (height, fitted, lift), held = self.surface.profile(point), ~np.isnan(point)
        places = [fitted, self._best] if lift else [fitted]  # on another peak, q has the errors of both
        each = (
            self.critical.at(own, self.surface.law.at(own[None]), len(self.surface), self.effect, held, tails)
            for own in places
        )
        critical = np.max(list(each), axis=0)
        return max(2 * (self.surface.peaks[0].height - height), 0.0), critical


@dataclass(frozen=True, repr=False)
class Region:
    """The points that the GLRT accepts. `point in region` asks of one."""

    measurement: FamilyMeasurement
    level: float

    def __contains__(self, point: Point) -> bool:
        self.measurement.surface.box.checked(point)
        return self.measurement.pvalue(point) > 1 - self.level

    @cached_property
    def points(self) -> dict[str, np.ndarray]:
        """Some that fill it evenly, by name."""
        result, box = self.measurement, self.measurement.surface.box
        wider = float(special.chdtr(1, 1.3 * special.chdtri(len(box.names), 1 - self.level)))  # its shadow on each axis
        low, high = box.to_cube(np.transpose([result.interval(wider, name) for name in box.names]))
        trials = low + (high - low) * (even_points(_REGION_POINTS, len(box.names)) + 1) / 2
        values = box.from_cube(trials[box.holds(trials)])
        return dict(zip(box.names, values[[dict(zip(box.names, own)) in self for own in values]].T))

    def __repr__(self) -> str:
        return f"{self.level:.0%} confidence region of {', '.join(map(printable, self.measurement.parameters))}"
