"""For each procedure, one trial under the null and one under an alternative, all with default settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

import neyman as ny
from benchmarks.samples.kinds import independent, new_rows

UNITS, LEVEL = 400, 0.05
_SMALL_SHIFT, _LARGE_SHIFT = 0.2, 0.5  # for a test of two samples; and for learning a ratio
_NEW_ROWS = 20_000
_BATCH = 100  # units that are tested against a reference of twelve times as many


@dataclass(frozen=True)
class Procedure:
    null: Callable  # gives whether it erred, or else the root mean square of a log-ratio that should be flat
    power: Callable
    has_level: bool


def _pair(kind, rng, shift):
    return kind(rng, UNITS, 0, True), kind(rng, UNITS, shift, False)


def _arguments(kind, rng, shift):
    h0, h1 = _pair(kind, rng, shift)
    return h0.rows, h1.rows, h0.weights, h1.weights


def _new_scores(score, kind, rng, shift):
    rows, movable = new_rows(kind, rng, _NEW_ROWS // 4, shift)
    return score(rows)[movable]


def _learning(**options):
    """Power is the share of the exact ratio's AUC above ½ that new rows reach."""

    def null(kind, rng, seed):
        model = ny.fit(*_arguments(kind, rng, 0), seed=seed, **options)
        return np.sqrt(np.mean(_new_scores(model.log_ratio, kind, rng, 0) ** 2))

    def power(kind, rng, seed):
        model = ny.fit(*_arguments(kind, rng, _LARGE_SHIFT), seed=seed, **options)
        h0, h1 = (_new_scores(model.log_ratio, kind, rng, shift) for shift in (0, _LARGE_SHIFT))
        auc = stats.mannwhitneyu(h1, h0).statistic / len(h0) / len(h1)
        return (auc - 0.5) / (stats.norm.cdf(_LARGE_SHIFT) - 0.5)

    return Procedure(null, power, False)


def _testing(pvalue):
    return Procedure(
        lambda kind, rng, seed: pvalue(kind, rng, seed, 0) <= LEVEL,
        lambda kind, rng, seed: pvalue(kind, rng, seed, _SMALL_SHIFT) <= LEVEL,
        True,
    )


@cache
def _known_model():
    rng = np.random.default_rng(0)
    return ny.fit(*(independent(rng, _NEW_ROWS, shift, False).rows for shift in (0, _SMALL_SHIFT)), learner="fisher")


def _evaluate(kind, rng, seed, shift):
    report = ny.evaluate(_known_model(), *_arguments(kind, rng, shift * 0.6))
    return stats.norm.sf((report.auc - 0.5) / report.auc_error)


def _compare(kind, rng, seed, shift):
    (row,) = ny.compare(*_arguments(kind, rng, 1.5 * shift), learners=["fisher"], seed=seed).rows
    return stats.norm.sf((row["auc"] - 0.5) / max(row["auc_error"], 1e-9))


def _glrt(kind, rng, seed, shift):
    reference, sample = _pair(kind, rng, shift)
    return ny.glrt(reference.rows, sample.rows, seed, reference_weights=reference.weights, permutations=99).pvalue


def _calibrated(kind, rng, seed, shift):
    reference, sample = kind(rng, 12 * _BATCH, 0, True), kind(rng, _BATCH, 1.5 * shift, False)
    test = ny.CalibratedGlrt(
        reference.rows, len(sample.rows["x0"]), seed, reference_weights=reference.weights, permutations=99
    )
    return test.test(sample.rows).pvalue


def _rejected(kind, rng, seed, shift):
    """The promise holds for any learner, so a quick one stands in."""
    h0, h1, weights0, _ = _arguments(kind, rng, 2 * _LARGE_SHIFT)
    test = ny.fit_test(h0, h1, alpha=2 * LEVEL, confidence=1 - LEVEL, weights0=weights0, learner="fisher", seed=seed)
    rows, movable = new_rows(kind, rng, _NEW_ROWS, shift)
    return test.rejects(rows)[movable if shift else slice(None)].mean()


def _reweighted(kind, rng, seed, shift):
    source, target, weights, _ = _arguments(kind, rng, shift)
    weights = np.ones(len(source["x0"])) if weights is None else weights
    return source, target, weights, ny.reweight(source, target, weights, seed=seed).weights


def _weights_moved(kind, rng, seed):
    *_, old, new = _reweighted(kind, rng, seed, 0)
    return np.sqrt(np.average(np.log(new / old) ** 2, weights=np.abs(old)))


def _gap_closed(kind, rng, seed):
    source, target, *weights = _reweighted(kind, rng, seed, _LARGE_SHIFT)
    before, after = (np.average(source["x0"] + source["x1"], weights=own) for own in weights)
    return (after - before) / (np.mean(target["x0"] + target["x1"]) - before)


PROCEDURES = {
    "fit": _learning(),
    "Decorrelated": _learning(learner=ny.Decorrelated("x3")),
    "reweight": Procedure(_weights_moved, _gap_closed, False),
    "evaluate": _testing(_evaluate),
    "compare": _testing(_compare),
    "fit_test": Procedure(
        lambda *trial: _rejected(*trial, 0) > 2 * LEVEL, lambda *trial: _rejected(*trial, 2 * _LARGE_SHIFT), True
    ),
    "glrt": _testing(_glrt),
    "CalibratedGlrt": _testing(_calibrated),
}


def trials(trial, kind, repeats):
    """NaN where the procedure refused."""
    results = np.full(repeats, np.nan)
    for seed in range(repeats):
        try:
            results[seed] = trial(kind, np.random.default_rng([seed, 23]), seed)
        except ny.NeymanError:
            continue
    return results


def most_errors(repeats):
    """What a procedure that keeps its level passes once in a thousand runs."""
    return int(stats.binom.ppf(0.999, repeats, LEVEL))
