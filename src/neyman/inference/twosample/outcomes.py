"""The statistic of the observed rows and under the null: by the views, or by refitting a network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from neyman import fitting
from neyman.cluster import spread
from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.event_count import Expected
from neyman.inference.twosample.exchangeable import Design
from neyman.inference.twosample.location import Scorer, fitted_scorer
from neyman.inference.twosample.permuting import Stratum, labellings, strata_of
from neyman.inference.twosample.pooled import Pooled
from neyman.inference.twosample.scoring import Combination, Sums, group_evidence, reached_by_ties, summed, view_evidence
from neyman.inference.twosample.toys import Toys
from neyman.inference.twosample.views import make_views
from neyman.inference.twosample.views.coordinates import Basis
from neyman.inference.twosample.views.signals import views_of_signals
from neyman.inference.twosample.views.view import View
from neyman.parallel import in_threads
from neyman.progress import progress
from neyman.stats.far_tails import PARTS, Recombined, replicates_for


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

    def scorer() -> Scorer:
        fitted = own.fit_scorer()
        return lambda rows: fitted(rows[:, features])

    return own._replace(fit_scorer=scorer)


def features_for(
    pooled: Pooled, code_counts: list[int], both: Comparison, rng: np.random.Generator
) -> tuple[Basis, list[View]]:
    typical = pooled.typical(len(pooled.x), rng)
    basis = Basis(typical, code_counts)
    views = make_views(typical, basis, rng, max(round(pooled.sizes.sum()), 1))
    return basis, [
        *views,
        *(views_of_signals(typical[:, : basis.width], partial(both.as_given, typical)) if both.expected else ()),
    ]


def expected_in(both: Comparison) -> Expected | None:
    """Events that come in groups, or with weights, vary in number by more than Poisson's law says."""
    weights, described = both.sample.weights, both.described
    if both.expected is None:
        return None
    if described.grouping.dependent[1]:
        return Expected(
            both.expected, float(weights @ described.units.take(described.y).masses(weights) / weights.sum())
        )
    is_plain = described.counted[1] or (weights == 1).all()
    return Expected(both.expected, 1.0 if is_plain else float(weights @ weights) / both.expected)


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
    return Outcome(statistics, scores.views[parts.argmax()].name, scorer, [design], tail)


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


class Permuted(NamedTuple):
    views: list[View]
    basis: Basis
    strata: list[Stratum]
    units: list[float]  # of the sample, and in all
    evidence: np.ndarray  # (view, labelling)
    seen: list[Sums]  # of the observed labelling

    @classmethod
    def of(
        cls, views: list[View], basis: Basis, strata: list[Stratum], permutations: int, rng: np.random.Generator
    ) -> Permuted:
        units = np.sum([own.units for own in strata], axis=0).tolist()

        def of_batch(batch: list[np.ndarray]) -> tuple[list[np.ndarray], list[Sums]]:
            each = zip(*(summed(views, basis, own, labels) for own, labels in zip(strata, batch)))
            sums = [reduce(add, own) for own in each]
            evidence = list(in_threads(lambda pair: view_evidence(*pair, *units), zip(views, sums)))
            return evidence, [replace(own, chosen=own.chosen[:1].copy()) for own in sums]

        evidence, firsts = zip(*spread(of_batch, labellings(strata, permutations, rng), threads=False))
        return cls(views, basis, strata, units, np.concatenate(evidence, axis=1).astype(float), firsts[0])

    def tail(self, combination: Combination, target: float, least: float, rng: np.random.Generator) -> float:
        """Labels are permuted within random parts. The observed ones are among each part's, which keeps that valid."""
        parts = [part for own in self.strata for part in own.dealt(PARTS)]
        starts = np.cumsum([own.chosen.shape[1] for own in self.seen])
        count, seeds = replicates_for(len(parts), starts[-1]), rng.spawn(len(parts))

        def replicates(k: int) -> np.ndarray:
            labels = np.vstack([own for (own,) in labellings([parts[k]], count - 1, seeds[k])])
            return np.hstack([own.chosen for own in summed(self.views, self.basis, parts[k], labels)])

        def statistic(sums: np.ndarray) -> np.ndarray:
            each = zip(self.views, self.seen, np.split(sums, starts[:-1], axis=1))
            return combination(np.array([view_evidence(v, replace(s, chosen=own), *self.units) for v, s, own in each]))

        table = np.fromiter(spread(replicates, range(len(parts))), (np.float32, (count, starts[-1])), len(parts))
        return Recombined(table).tail(statistic, target, max(least, float(count) ** -len(parts)), rng)
