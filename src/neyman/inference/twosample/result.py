"""The result of a GLRT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
from scipy import special

from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.location import Region, Scorer, importances, regions
from neyman.inference.twosample.weighted_scores import NUMBER
from neyman.text import aligned, listing, printable

_MOST_COLUMNS_RANKED = 200
_DRIVING = 0.2  # a judgement: a column is named if its importance is this share of the largest
_TAIL = 0.1  # of the null law, for `extrapolated_z`; a judgement between a far tail and a well-filled one


@dataclass(frozen=True, eq=False, repr=False)
class GlrtResult:
    """The result of `glrt`. What locates the difference is computed when it is first asked for.

    Attributes
    ----------
    pvalue, z, rejects
        The p-value, its one-sided significance, and whether it is at most `level`.
    statistic, null
        The observed statistic, and that of each permutation or toy.
    resolution
        The smallest p-value that could have been found.
    expected
        The number of events that the sample's was tested against, or None.
    leading_view
        The kind of difference that stands out most.
    log_ratio, reference_log_ratio
        The fitted log-ratio at each row of the sample and of the reference.
    columns, importance
        The columns that drive the difference, and each column's share in it.
    regions
        Clusters of the sample's most anomalous rows, each with `ranges`, `observed`, `expected` and `rows`.
    slow_columns
        Of a short series, those in which the test has little or no power.
    notes
        What was warned of.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> sample = np.r_[rng.normal(size=190), np.full(10, 4.0)]
    >>> result = ny.glrt(rng.normal(size=1000), sample)
    >>> result.rejects, bool(result.log_ratio[190:].min() > 1)
    (True, True)
    """

    statistic: float
    null: np.ndarray
    pvalue: float
    resolution: float
    level: float
    leading_view: str
    notes: list[str]
    comparison: Comparison
    fit_scorer: Callable[[], Scorer]
    slow_columns: Sequence[str] = ()

    @property
    def expected(self) -> float | None:
        return self.comparison.expected

    @property
    def rejects(self) -> bool:
        return self.pvalue <= self.level

    @property
    def z(self) -> float:
        """The one-sided significance of the p-value; at the resolution, a lower bound."""
        return -NormalDist().inv_cdf(min(self.pvalue, 1 - 0.5 / (1 + len(self.null))))

    @property
    def extrapolated_z(self) -> float | None:
        """Past the resolution: the significance if the null's tail goes on exponentially. It carries no guarantee."""
        start = np.quantile(self.null, 1 - _TAIL)
        if self.pvalue > self.resolution or self.statistic <= self.null.max() or start == self.null.max():
            return None
        log_p = np.log(_TAIL) - (self.statistic - start) / np.mean(self.null[self.null > start] - start)
        return max(self.z, float(-special.ndtri_exp(log_p)))

    @property
    def log_ratio(self) -> np.ndarray:
        """The fitted log-ratio of the sample to the reference, at each row of the sample."""
        return self._as_given[1]

    @property
    def reference_log_ratio(self) -> np.ndarray:
        return self._as_given[0]

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each column's share in the fitted log-ratio, the largest first."""
        features = dict(list(self.comparison.features_of().items())[:_MOST_COLUMNS_RANKED])
        return importances(self._scorer, self.comparison.x, self._scores, features)

    @property
    def columns(self) -> list[str]:
        """Those that drive the difference, the strongest first."""
        return [name for name, share in self.importance.items() if share >= _DRIVING * max(self.importance.values())]

    @cached_property
    def regions(self) -> list[Region]:
        """Clusters of the most anomalous rows. They mean something only if the test rejects."""
        both, names = self.comparison, self.columns[:3]
        x = both.x[both.in_sample][:, [k for name in names for k in both.features_of()[name]]]
        weights, own = both.reference.weights, both.sample.weights
        events = weights * ((self.expected or own.sum()) / weights.sum()), own
        reference, sample = both.raw(names)
        found = regions(self._scores[both.in_sample], x, sample, reference, events)
        standing_for = both.described.stand_ins[len(both.described.given[0]) :] - len(both.reference)
        return [replace(own, rows=np.flatnonzero(np.isin(standing_for, own.rows))) for own in found]

    def figures(self) -> list[tuple[str, str]]:
        floor = self.pvalue <= self.resolution
        error = f" ± {self.comparison.variance_of_expected**0.5:,.3g}" * bool(self.comparison.variance_of_expected)
        rows = [
            *self.comparison.described.figures(("reference", "sample")),
            *(
                [
                    (
                        "events",
                        f"{self.comparison.sample.weights.sum():,.6g} where {self.expected:,.6g}{error} are expected",
                    )
                ]
                if self.expected
                else ()
            ),
            ("statistic", f"{self.statistic:.4g}"),
            (
                "p-value",
                f"{self.pvalue:.3g}, from {len(self.null):,} null draws with resolution {self.resolution:.3g}",
            ),
            ("Z", f"{'at least ' * floor}{self.z:.2f}"),
        ]
        if self.extrapolated_z:
            rows.append(("Z, extrapolated", f"about {self.extrapolated_z:.1f}, past the resolution and not guaranteed"))
        if self.rejects and self.leading_view == NUMBER:
            rows.append(("seen in", NUMBER))
        elif self.rejects:
            shares = ", ".join(f"{name} ({self.importance[name]:.0%})" for name in self.columns[:6])
            rows += [("seen in", self.leading_view), ("columns", shares), *(("excess", str(r)) for r in self.regions)]
        return rows

    def to_dict(self) -> dict[str, object]:
        names = (
            "statistic",
            "pvalue",
            "expected",
            "resolution",
            "z",
            "extrapolated_z",
            "rejects",
            "leading_view",
            "slow_columns",
            "notes",
        )
        facts: dict[str, object] = {name: getattr(self, name) for name in names}
        facts |= {"permutations": len(self.null), **self.comparison.described.record()}
        if not self.rejects:
            return facts
        if self.leading_view == NUMBER:
            return facts | {"columns": [], "regions": []}
        found = [
            {"ranges": r.ranges, "observed": r.observed, "expected": r.expected, "rows": r.rows.tolist()}
            for r in self.regions
        ]
        return facts | {"columns": self.columns, "regions": found}

    def __repr__(self) -> str:
        verdict = "The sample differs from the reference" if self.rejects else "No difference is found"
        verdict = verdict if self.resolution <= self.level else "The test cannot tell"
        doubt = f", but the test cannot tell for {listing(self.slow_columns, 6)}"
        doubt *= bool(self.slow_columns) and not self.rejects
        notes = (f"Note: {printable(note)}" for note in self.notes)
        return "\n".join([f"{verdict} at level {self.level:g}{doubt}", aligned(self.figures()), *notes])

    @property
    def _as_given(self) -> list[np.ndarray]:
        described = self.comparison.described
        return np.split(self._scores[described.stand_ins], [len(described.given[0])])

    @cached_property
    def _scorer(self) -> Scorer:
        return self.fit_scorer()

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._scorer(self.comparison.x)
