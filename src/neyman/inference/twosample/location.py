"""Where the samples differ: a fitted log-ratio, the columns that drive it, and the regions of excess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neyman import fitting
from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.permuting import Stratum
from neyman.inference.twosample.scoring import group_evidence, summed
from neyman.inference.twosample.views import Basis, View, codes_in
from neyman.stats.importance import permutation_importance

Scorer = Callable[[np.ndarray], np.ndarray]
_MOST_FEATURES = 300


@dataclass(frozen=True)
class Region:
    rows: np.ndarray  # the most anomalous rows of the sample, by position
    ranges: dict[str, tuple[float, float] | str]  # for the columns that set it apart; a text column's value
    observed: int  # sample rows within the ranges
    expected: float  # and as many as the reference predicts there. The region was chosen for its excess.

    def __str__(self) -> str:
        parts = (
            f"{name} is {span!r}" if isinstance(span, str) else f"{span[0]:.4g} ≤ {name} ≤ {span[1]:.4g}"
            for name, span in self.ranges.items()
        )
        return f"{' and '.join(parts)}: {self.observed:,} rows where {self.expected:,.1f} are expected"


def fitted_scorer(view: View, basis: Basis, pooled: Stratum, units: int, seed: int) -> Scorer:
    """The ratio fitted on the view's best alternatives; or by the stack, where the difference is plain enough."""
    x, labels, (size, mass) = pooled.x, pooled.observed, pooled.units
    weights = np.ones(len(x)) if pooled.masses is None else pooled.masses
    if (column := view.coded) is not None:
        count = view.groups.shape[1]
        ratios = fitting.ratio_of_categories(codes_in(x, column), count, labels, weights, units / len(x), seed)
        return lambda rows: ratios[codes_in(rows, column)]
    (sums,) = summed([view], basis, pooled, labels[None])
    evidence = group_evidence(view, sums, size, mass)[0]
    leaders = [k for k in np.argsort(-evidence)[:4] if evidence[k] > evidence.max() - 2]
    added = view.groups[leaders].toarray().max(axis=0)
    used = np.argsort(-added, kind="stable")[: min(np.count_nonzero(added), _MOST_FEATURES)]
    mean = sums.total[used] / mass
    spread = np.sqrt(np.maximum(sums.squares[used] / mass - mean**2, 1e-9))

    def terms(rows: np.ndarray) -> np.ndarray:
        parts = [view.features(basis(rows[start : start + 1024]))[used] for start in range(0, len(rows), 1024)]
        return (np.hstack(parts) - mean[:, None]) / spread[:, None]

    variances = added[used] / (units * labels.mean() * (1 - labels.mean()))
    plain = evidence.max() > 15 and units == len(x) and min(labels.sum(), (~labels).sum()) >= 50
    fitted = fitting.ratio_on_terms(terms, variances, x[:, : basis.width], labels, weights, units / len(x), seed, plain)
    return lambda rows: fitted(rows[:, : basis.width])


def scorer_of_weights(both: Comparison, seed: int) -> Scorer:
    """Where the samples are the same rows, the stack's fit to their two weights."""
    described, width = both.described, both.width
    rows = described.weights != 0
    own = both.x[rows, :width], described.y[rows], described.weights[rows]
    fitted = fitting.ratio_by_stack(*own, described.units.take(rows), seed)
    return lambda x: fitted(x[:, :width])


def importances(
    scorer: Scorer, x: np.ndarray, scores: np.ndarray, features_of: dict[str, list[int]]
) -> dict[str, float]:
    """Each column's share of the change in log r when it is shuffled, the largest first."""
    rng = np.random.default_rng(0)
    rows = np.r_[np.argsort(-scores)[:100], rng.integers(len(x), size=400)]
    donors = x[rng.integers(len(x), size=len(rows))]

    def change(columns: list[np.ndarray]) -> float:
        return float(np.mean((scorer(np.column_stack(columns)) - scores[rows]) ** 2))

    changes = permutation_importance(change, list(x[rows].T), list(donors.T), features_of)
    total = sum(changes.values()) or 1.0
    return {name: own / total for name, own in changes.items()}


def regions(
    scores: np.ndarray,
    x: np.ndarray,
    sample: dict[str, np.ndarray],
    reference: dict[str, np.ndarray],
    shares: np.ndarray,
) -> list[Region]:
    """`x` holds the sample's driving features, the dicts those columns as given, `shares` the reference's weights."""
    from sklearn.cluster import DBSCAN

    highest = np.argsort(-scores, kind="stable")[: int(np.clip(len(scores) // 10, 5, 2000))]
    highest = highest[scores[highest] > max(0, scores[highest[min(2, len(highest) - 1)]] / 2)]
    if len(highest) < 3:
        return []
    member, found = DBSCAN(0.45 * np.sqrt(x.shape[1]), min_samples=3).fit_predict(x[highest]), []
    for rows in [highest[member == k] for k in range(member.max() + 1)] or [highest]:
        ranges = {name: span for name, column in sample.items() if (span := _span(column[rows]))}
        inside, predicted = (
            np.all([_within(side[name], span) for name, span in ranges.items()], axis=0) for side in (sample, reference)
        )
        if ranges:
            found.append(Region(np.sort(rows), ranges, int(inside.sum()), float(len(scores) * shares @ predicted)))
    excess = [region for region in found if region.observed > region.expected]
    return sorted(excess, key=lambda region: (region.expected - region.observed) / (region.expected + 1) ** 0.5)[:5]


def _span(values: np.ndarray) -> tuple[float, float] | str | None:
    if values.dtype == object:
        return max(sorted(set(values)), key=list(values).count)
    present = values[~np.isnan(values)]
    if 2 * len(present) <= len(values):
        return "missing"
    return float(np.quantile(present, 0.02, method="lower")), float(np.quantile(present, 0.98, method="higher"))


def _within(values: np.ndarray, span: tuple[float, float] | str) -> np.ndarray:
    if isinstance(span, str):
        return values == span if values.dtype == object else np.isnan(values)
    return (values >= span[0]) & (values <= span[1])
