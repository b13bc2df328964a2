"""Where the samples differ: a fitted log-ratio, the columns that drive it, and the regions of excess."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neyman import fitting
from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.pooled import Pooled
from neyman.inference.twosample.views.coordinates import Basis, codes_in
from neyman.inference.twosample.views.view import View
from neyman.stats.importance import permutation_importance

Scorer = Callable[[np.ndarray], np.ndarray]
# All are judgements. They shape the picture of a difference, and not the p-value.
_MOST_GROUPS, _MOST_FEATURES = 4, 300  # of the leading view, to fit the ratio on
_ROWS_TO_SCALE = 20_000  # those features by
_NEARLY_BEST = 2  # in log Bayes factor: a group that trails by more is left out
_PLAIN_EVIDENCE, _LEAST_FOR_THE_STACK = 15, 50  # with less, or fewer rows in a sample, the stack would fit only noise
_HIGHEST_TO_RANK, _OTHERS_TO_RANK = 100, 400  # rows: the highest, so that a small excess counts, and some at random
_ANOMALOUS_ONE_IN, _LEAST_ANOMALOUS, _MOST_ANOMALOUS = 10, 5, 2000  # of the sample's rows, to cluster
_REACH, _LEAST_IN_A_REGION, _MOST_REGIONS = 0.45, 3, 5  # DBSCAN's radius is per column, in standard deviations
_TRIMMED = 0.02  # of a region's rows at each end of a range


@dataclass(frozen=True)
class Region:
    rows: np.ndarray  # the most anomalous rows of the sample, by position
    ranges: dict[str, tuple[float, float] | str]  # for the columns that set it apart; a text column's value
    observed: float  # sample rows within the ranges, or their weight
    expected: float  # and as many as the reference predicts there. The region was chosen for its excess.

    def __str__(self) -> str:
        parts = (
            f"{name} is {span!r}" if isinstance(span, str) else f"{span[0]:.4g} ≤ {name} ≤ {span[1]:.4g}"
            for name, span in self.ranges.items()
        )
        return f"{' and '.join(parts)}: {self.observed:,.0f} rows where {self.expected:,.1f} are expected"


def fitted_scorer(view: View, evidence: np.ndarray, basis: Basis, pooled: Pooled, worth: float, seed: int) -> Scorer:
    """The ratio fitted on the view's best alternatives; or by the stack, where the difference is plain enough.

    `evidence` is that of each alternative, and `worth` the independent units for each row. A row of negative weight
    changes sides, which keeps the sign of log r.
    """
    x, labels, weights = pooled.x, pooled.in_sample ^ (pooled.weights < 0), np.abs(pooled.weights)
    if (column := view.coded) is not None:
        count = view.groups.shape[1]
        ratios = fitting.ratio_of_categories(codes_in(x, column), count, labels, weights, worth, seed)
        return lambda rows: ratios[codes_in(rows, column)]
    leaders = [k for k in np.argsort(-evidence)[:_MOST_GROUPS] if evidence[k] > evidence.max() - _NEARLY_BEST]
    added = view.groups[leaders].toarray().max(axis=0)
    used = np.argsort(-added, kind="stable")[: min(np.count_nonzero(added), _MOST_FEATURES)]

    def features(rows: np.ndarray) -> np.ndarray:
        return np.hstack([view.features(basis(rows[at : at + 1024]))[used] for at in range(0, len(rows), 1024)])

    some = features(pooled.typical(_ROWS_TO_SCALE, np.random.default_rng(seed)))
    mean, spread = some.mean(axis=1, keepdims=True), np.sqrt(some.var(axis=1, keepdims=True) + 1 / some.shape[1] ** 2)
    sizes = worth * pooled.sizes
    plain = bool(evidence.max() > _PLAIN_EVIDENCE and worth == 1 and sizes.min() >= _LEAST_FOR_THE_STACK)
    own = x[:, : basis.width], labels, weights, worth, seed, plain
    fitted = fitting.ratio_on_terms(
        lambda rows: (features(rows) - mean) / spread, added[used] * np.sum(1 / sizes), *own
    )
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
    rows = np.r_[np.argsort(-scores)[:_HIGHEST_TO_RANK], rng.integers(len(x), size=_OTHERS_TO_RANK)]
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
    weights: tuple[np.ndarray, np.ndarray],
) -> list[Region]:
    """`x` holds the sample's driving features, the dicts those columns, `weights` both sides' events."""
    from sklearn.cluster import DBSCAN

    count = int(np.clip(len(scores) // _ANOMALOUS_ONE_IN, _LEAST_ANOMALOUS, _MOST_ANOMALOUS))
    highest = np.argsort(-scores, kind="stable")[:count]
    highest = highest[scores[highest] > max(0, scores[highest[:_LEAST_IN_A_REGION][-1]] / 2)]
    if len(highest) < _LEAST_IN_A_REGION:
        return []
    member, found = DBSCAN(_REACH * np.sqrt(x.shape[1]), min_samples=_LEAST_IN_A_REGION).fit_predict(x[highest]), []
    for rows in [highest[member == k] for k in range(member.max() + 1)] or [highest]:
        ranges = {name: span for name, column in sample.items() if (span := _span(column[rows]))}
        inside, predicted = (
            np.all([_within(side[name], span) for name, span in ranges.items()], axis=0) for side in (sample, reference)
        )
        if ranges:
            found.append(Region(np.sort(rows), ranges, float(weights[1] @ inside), float(weights[0] @ predicted)))
    excess = [region for region in found if region.observed > region.expected]
    excess.sort(key=lambda region: (region.expected - region.observed) / (abs(region.expected) + 1) ** 0.5)
    return excess[:_MOST_REGIONS]


def _span(values: np.ndarray) -> tuple[float, float] | str | None:
    if values.dtype == object:
        return max(sorted(set(values)), key=list(values).count)
    present = values[~np.isnan(values)]
    if 2 * len(present) <= len(values):
        return "missing"
    low, high = np.quantile(present, _TRIMMED, method="lower"), np.quantile(present, 1 - _TRIMMED, method="higher")
    return float(low), float(high)


def _within(values: np.ndarray, span: tuple[float, float] | str) -> np.ndarray:
    if isinstance(span, str):
        return values == span if values.dtype == object else np.isnan(values)
    return (values >= span[0]) & (values <= span[1])
