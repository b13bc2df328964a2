"""Checks on a model, each with a plain verdict. A fault must be both significant and large enough to matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from neyman.errors import silenced
from neyman.model.model import Model
from neyman.stats.closure import binned, binned_variance, mismatch
from neyman.stats.importance import permutation_importance
from neyman.stats.roc import Scored, cross_entropy, mean_and_terms, mean_margin
from neyman.stats.units import ROWS, Units
from neyman.text import listing

_ROWS_TO_RANK, _MOST_RANKED = 3000, 100  # of each class, and columns; each column costs one scoring of those rows
# The limits are judgements, between warning of a sound model and passing a faulty one.
_LEVEL, _LEVEL_OF_OVERTRAINING = 0.01, 0.05  # overtraining has no size that is harmless, and is cheap to allow for
SIGNIFICANT = 3  # standard errors
_LEAST_TO_CHECK = 15  # independent rows; fewer would pass half of the weight in the wrong place
MISPLACED = 0.01  # of the weight: a failure of closure that matters
MOST_LEFT = 1 / 3  # of a difference between two weightings of the same rows, however small it was
_MISCALIBRATED, _MISNORMALISED = 0.1, 0.03  # in log r; and in the mean of r
_CALIBRATION_BINS = 10
_BEYOND = 0.1  # the share of a class past the other's rows that makes log r a guess
_HIGHEST = 3  # the rank of the row that marks a class's reach, so that two strays do not
_ROWS_IN_THE_TAIL = 20  # of H0, whose large ratios would swamp the mean of r
_USELESS_RISE, _LEAKING_AUC = 1e-3, 0.999
_NEGLIGIBLE, _NOTABLE = 0.01, 0.1  # of the leading column's rise


@dataclass(frozen=True)
class Verdict:
    check: str
    passed: bool
    text: str
    pvalue: float | None = None

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'WARNING':8} {self.check}: {self.text}"


def overtraining(training: Sequence[Sequence[float]], h0: Scored, h1: Scored, units: Units = ROWS) -> Verdict:
    """Whether the classes lie further apart in training than on new rows. `training` has each class's `mean_margin`."""
    (old0, old1), (new0, new1) = training, (mean_margin(*side, own) for side, own in zip((h0, h1), by_class(h0, units)))
    gap = (old1[0] - old0[0]) - (new1[0] - new0[0])
    pvalue = float(special.ndtr(-gap / max(float(np.linalg.norm([old0[1], old1[1], new0[1], new1[1]])), 1e-12)))
    passed = pvalue > _LEVEL_OF_OVERTRAINING
    text = "score like new ones" if passed else "separate better than new ones; trust only new rows"
    return Verdict("overtraining", passed, f"Training rows {text} (p = {pvalue:.2g}).", pvalue)


def reliability(h0: Scored, h1: Scored, units: Units = ROWS) -> np.ndarray:
    """Rows of: the log-ratio that bins of the score claim, the one that they show, and its standard error."""
    shares, count = [side.weights / side.weights.sum() for side in (h0, h1)], _CALIBRATION_BINS
    bins = np.split(binned(np.r_[h0.log_ratio, h1.log_ratio], np.concatenate(shares), count), [len(shares[0])])
    # Under a true ratio, H0 weighted by P(H1) and H1 weighted by P(H0) are the same.
    met = [own * special.expit(sign * side.log_ratio) for own, sign, side in zip(shares, (1, -1), (h0, h1))]
    (sum0, variance0), (sum1, variance1) = (
        [np.bincount(b, w, count), np.bincount(b, w**2, count)] for b, w in zip(bins, met)
    )
    plain = variance0 + variance1
    effect = binned_variance(np.concatenate(bins), np.r_[-met[0], met[1]], count, units) / np.maximum(plain, 1e-300)
    variance0, variance1 = variance0 * effect, variance1 * effect
    usable = (sum0 > 2 * np.sqrt(variance0)) & (sum1 > 2 * np.sqrt(variance1))
    claimed = np.sum([np.bincount(b, w * side.log_ratio, count) for b, w, side in zip(bins, met, (h0, h1))], axis=0)
    sum0, variance0, sum1, variance1, claimed = (part[usable] for part in (sum0, variance0, sum1, variance1, claimed))
    claimed = claimed / (sum0 + sum1)
    return np.array([claimed, claimed + np.log(sum1 / sum0), np.sqrt(variance0 / sum0**2 + variance1 / sum1**2)])


def calibration(h0: Scored, h1: Scored, units: Units = ROWS) -> Verdict:
    claimed, shown, error = reliability(h0, h1, units)
    if not len(claimed):
        return Verdict("calibration", False, "Too few independent rows overlap to check it.")
    pvalue = float(special.chdtrc(len(claimed), np.sum(((shown - claimed) / error) ** 2)))
    miss = float(np.sqrt(np.average((shown - claimed) ** 2, weights=error**-2)))
    passed = pvalue > _LEVEL or miss < _MISCALIBRATED
    text = "log r means what it says" if passed else "log r is off, so weights and posteriors will be too"
    return Verdict("calibration", passed, f"{text} (typically by {miss:.2f}; p = {pvalue:.2g}).", pvalue)


def out_of_reach(h0: Scored, h1: Scored) -> float:
    """The share of H1 that scores above nearly every H0 row."""
    highest = np.sort(h0.log_ratio)[-min(_HIGHEST, len(h0.log_ratio))]
    return float(np.clip(np.average(h1.log_ratio > highest + 1e-4, weights=h1.weights), 0, 1))


def beyond_by_chance(rows: int) -> float:
    """Twice the share of a law that lies past the reach of so many of its own rows, which is about _HIGHEST/rows."""
    return 2 * _HIGHEST / rows


def overlap(h0: Scored, h1: Scored) -> Verdict:
    above, below = (
        out_of_reach(h0, h1),
        out_of_reach(Scored(-h1.log_ratio, h1.weights), Scored(-h0.log_ratio, h0.weights)),
    )
    passed = max(above, below) < _BEYOND + beyond_by_chance(min(len(h0.weights), len(h1.weights)))
    text = f"{above:.0%} of H1 and {below:.0%} of H0 lie beyond the other class"
    return Verdict(
        "overlap", passed, text + ("." if passed else ". Cuts work there, but the size of log r is a guess.")
    )


def normalisation(h0: Scored, h1: Scored, units: Units = ROWS) -> Verdict:
    """Up to the r that H0's rows can reach, its mean under H0 must equal the share of H1 there."""
    limit = min(float(np.quantile(h0.log_ratio, 1 - min(0.5, _ROWS_IN_THE_TAIL / len(h0.weights)))), 50) + 1e-4
    mean, terms0 = mean_and_terms(np.exp(np.minimum(h0.log_ratio, limit)) * (h0.log_ratio <= limit), h0.weights)
    beyond, terms1 = mean_and_terms(1.0 * (h1.log_ratio > limit), h1.weights)
    mean, error = mean + beyond, float(np.sqrt(units.variance(np.r_[terms0, terms1])))
    passed = abs(mean - 1) <= max(SIGNIFICANT * error, _MISNORMALISED)
    return Verdict(
        "mean of r under H0",
        passed,
        f"{mean:.3f} ± {error:.3f}, " + ("as it should be." if passed else "where it should be 1."),
    )


def closure(by_column: Mapping[str, Mapping[str, float]], before: float = 1.0) -> Verdict:
    """From each column's `mismatch`. `before` is the largest distance without the ratio, of which most must go."""
    most = min(MISPLACED, before * MOST_LEFT)
    failing = [
        name for name, own in by_column.items() if own["pvalue"] < _LEVEL / len(by_column) and own["distance"] > most
    ]
    if not failing and max(own["size"] for own in by_column.values()) < _LEAST_TO_CHECK:
        return Verdict("closure", False, "There are too few independent rows to check it.")
    pvalue = min(1.0, len(by_column) * min(own["pvalue"] for own in by_column.values()))
    text = "agree in every column"
    if failing:
        text = f"still differ in {listing(failing, 6)}"
    elif pvalue < _LEVEL:
        text = f"differ, but by under {most:.2%} of their weight"
    return Verdict("closure", not failing, f"Weighted by the ratio, the samples {text} (p = {pvalue:.2g}).", pvalue)


def closure_by_column(
    columns0: Mapping[str, np.ndarray], h0: Scored, columns1: Mapping[str, np.ndarray], h1: Scored, units: Units
) -> dict[str, dict[str, float]]:
    """Both samples are weighted towards each other, which keeps the weights bounded."""
    weights0, weights1 = (
        side.weights * (special.expit(sign * side.log_ratio) + 1e-30) for sign, side in ((1, h0), (-1, h1))
    )
    return {name: mismatch(columns0[name], weights0, columns1[name], weights1, units) for name in columns0}


def by_class(h0: Scored, units: Units) -> tuple[Units, Units]:
    return units.take(slice(len(h0.weights))), units.take(slice(len(h0.weights), None))


def ranking(
    model: Model, columns0: Mapping[str, np.ndarray], h0: Scored, columns1: Mapping[str, np.ndarray], h1: Scored
) -> dict[str, float]:
    """The rise in cross-entropy when each column is shuffled, the largest first."""
    rows0, rows1 = (slice(None, None, 1 + len(side.weights) // _ROWS_TO_RANK) for side in (h0, h1))
    both = [np.r_[columns0[name][rows0], columns1[name][rows1]] for name in columns0]
    order = np.random.default_rng(0).permutation(len(both[0]))

    def loss(columns: list[np.ndarray]) -> float:
        with silenced():
            scores0, scores1 = np.split(model.log_ratio(dict(zip(columns0, columns))), [len(h0.weights[rows0])])
        return cross_entropy(scores0, h0.weights[rows0], scores1, h1.weights[rows1])

    ranked = [(name, [j]) for j, name in enumerate(columns0) if name != model.settings.get("event")]
    return permutation_importance(loss, both, [column[order] for column in both], dict(ranked[:_MOST_RANKED]))


def leading_columns(rises: Mapping[str, float], auc: float) -> Verdict:
    (first, most), *others = rises.items()
    if most < _USELESS_RISE:
        return Verdict("columns", False, "No column helps to tell the classes apart.")
    if auc > _LEAKING_AUC and others and others[0][1] < _NEGLIGIBLE * most:
        return Verdict(
            "columns", False, f"{first!r} alone separates the classes. Check that it does not give the label away."
        )
    notable = [name for name, rise in rises.items() if rise > _NOTABLE * most]
    return Verdict("columns", True, f"The model leans most on {listing(notable, 5)}.")
