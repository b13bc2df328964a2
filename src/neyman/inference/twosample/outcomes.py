"""The statistic of the observed rows and under the null: by the views, or by refitting a network."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from neyman import fitting
from neyman.cluster import spread
from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.event_count import Expected
from neyman.inference.twosample.exchangeable import Design
from neyman.inference.twosample.location import Scorer, fitted_scorer
from neyman.inference.twosample.permuted import Permuted
from neyman.inference.twosample.permuting import labellings, strata_of
from neyman.inference.twosample.pooled import Pooled
from neyman.inference.twosample.scoring import Combination, group_evidence, reached_by_ties
from neyman.inference.twosample.toys import Toys
from neyman.inference.twosample.views import make_views
from neyman.inference.twosample.views.coordinates import Basis
from neyman.inference.twosample.views.signals import views_of_signals
from neyman.inference.twosample.views.view import View
from neyman.inference.twosample.weighted_scores import NUMBER
from neyman.progress import progress

_BESIDE_THE_NUMBER = 3.0  # in log-evidence. Each view has the number's too, and leads only if it adds so much


class Outcome(NamedTuple):
    statistics: np.ndarray  # the observed one first
    leading_view: str
    fit_scorer: Callable[[], Scorer]
    designs: list[Design]
    # The chance of the observed statistic, measured down to a given one; None where nothing so small can be trusted.
    tail: Callable[[float, np.random.Generator], float] | None = None


def by_views(
    both: Comparison,
    designs: list[Design],
    permutations: int,
    seed: int,
    rng: np.random.Generator,
    features: np.ndarray | slice = slice(None),
) -> Outcome:
    every, coded = both.x[:, features], np.r_[np.zeros(both.width, int), both.code_counts]
    counts = [int(count) for count in coded[features] if count]
    if designs[0].weights or both.expected:
        pooled = Pooled.of(every, designs[0], rng)
        basis, views = features_for(pooled, counts, both, rng)
        toys = Toys.of(views, basis, pooled, expected_in(both), rng)
        own = by_toys(both, designs[0], toys, toys.seen, toys.evidence(permutations, rng), pooled, seed)
    else:
        own = _by_permutations(every, counts, designs, permutations, seed, rng)

    return own._replace(fit_scorer=partial(_on_features, own.fit_scorer, features))


def _on_features(fit_scorer: Callable[[], Scorer], features: np.ndarray | slice) -> Scorer:
    fitted = fit_scorer()
    return lambda rows: fitted(rows[:, features])


def features_for(
    pooled: Pooled, code_counts: list[int], both: Comparison, rng: np.random.Generator
) -> tuple[Basis, list[View]]:
    typical = pooled.typical(len(pooled.x), rng)
    basis = Basis(typical, code_counts)
    views = make_views(typical, basis, rng, max(round(pooled.sizes.sum()), 1))
    if both.expected:
        views += views_of_signals(typical[:, : basis.width], partial(both.as_given, typical))
    return basis, views


def expected_in(both: Comparison) -> Expected | None:
    """Events that come in groups, or with weights, vary by more than Poisson's law says; and so may the prediction."""
    weights, described = both.sample.weights, both.described
    if both.expected is None:
        return None
    if described.grouping.dependent[1]:
        unit = float(weights @ described.units.take(described.y).masses(weights) / weights.sum())
    else:
        unit = 1.0 if described.counted[1] or (weights == 1).all() else float(weights @ weights) / both.expected
    return Expected(both.expected, unit + both.variance_of_expected / both.expected)


def by_toys(
    both: Comparison, design: Design, toys: Toys, seen: np.ndarray, null: np.ndarray, pooled: Pooled, seed: int
) -> Outcome:
    """`seen` has the observed sums, and `null` the toys' evidence."""
    scores, events = toys.scores, float(both.sample.weights.sum())
    evidence = np.hstack([scores.evidence(seen, events), null])
    combination = Combination.of(scores.views, evidence)
    statistics, parts = combination(evidence), combination.parts(evidence[:, :1])[:, 0]
    shape = int(parts[: len(scores.shapes)].argmax())
    by_group = scores.by_group(shape, seen, scores.number(seen, events))[0]
    scorer = partial(fitted_scorer, scores.shapes[shape], by_group, scores.basis, pooled, 1, seed)
    tail = partial(toys.null.tail, lambda sums: combination(scores.evidence(sums)), reached_by_ties(statistics[0]))
    leading = scores.views[parts.argmax()].name
    if scores.expected and np.delete(evidence[:, 0] - evidence[-1, 0], -1).max() < _BESIDE_THE_NUMBER:
        leading = NUMBER
    return Outcome(statistics, leading, scorer, [design], tail)


def _by_permutations(
    every: np.ndarray, counts: list[int], designs: list[Design], permutations: int, seed: int, rng: np.random.Generator
) -> Outcome:
    each = [strata_of(every, design, True, rng) for design in designs]
    strata = max(each, key=lambda own: sum(len(stratum.x) for stratum in own))
    x, labels = (np.concatenate([getattr(own, name) for own in strata]) for name in ("x", "labels"))
    units = sum(len(own.x if own.bundled else own.sizes) for own in strata)
    mixed = x if units == len(x) else rng.permutation(x)
    basis = Basis(mixed, counts)
    views = make_views(mixed, basis, rng, units)
    found = [Permuted.of(views, basis, own, permutations, rng) for own in each]
    evidence = np.vstack([own.evidence for own in found])
    combination = Combination.of(views * len(each), evidence)
    statistics, (design, k) = combination(evidence), divmod(combination.parts(evidence[:, :1]).argmax(), len(views))
    by_group = group_evidence(views[k], found[design].seen[k], *found[design].units)[0]
    scorer = partial(fitted_scorer, views[k], by_group, basis, Pooled(x, labels, np.ones(len(x))), units / len(x), seed)
    tail = partial(found[0].tail, combination, reached_by_ties(statistics[0])) if len(each) == 1 else None
    return Outcome(statistics, views[k].name, scorer, designs, tail)


def by_refits(
    both: Comparison,
    design: Design,
    learner: fitting.LearnerLike,
    permutations: int,
    seed: int,
    rng: np.random.Generator,
) -> Outcome:
    """The statistic of Moustakides and Basioti (2019): the sample's summed log-ratio, from a fit to each labelling."""
    (stratum,) = strata_of(both.x, design := design.of_equal_weights(rng), False, rng)
    refits, batches = fitting.Refits(learner, stratum.x, both.width, seed), []
    with progress("Refitting", permutations + 1, "networks") as bar:
        by_row = (np.repeat(some, stratum.sizes, axis=1) for (some,) in labellings([stratum], permutations, rng))
        parts = (part for some in by_row for part in refits.batches(some, 1 + 4 // refits.at_once))
        for batch in spread(refits.statistics, parts):
            batches.append(batch)
            bar.update(len(batch))
    scorer = partial(refits.scorer, stratum.labels)
    return Outcome(np.concatenate(batches), "the network's log-ratio", scorer, [design])
