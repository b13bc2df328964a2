"""The statistic of the observed labels and of each permutation: by the views, or by refitting a network."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from neyman import fitting
from neyman.cluster import spread
from neyman.inference.twosample.comparison import Comparison
from neyman.inference.twosample.exchangeable import Design
from neyman.inference.twosample.location import Scorer, fitted_scorer
from neyman.inference.twosample.permuting import Stratum, labellings, strata_of
from neyman.inference.twosample.scoring import combined, summed, view_evidence
from neyman.inference.twosample.views import make_views
from neyman.inference.twosample.views.coordinates import Basis
from neyman.inference.twosample.views.view import View
from neyman.parallel import in_threads
from neyman.progress import progress


class Outcome(NamedTuple):
    statistics: np.ndarray  # the observed one first
    leading_view: str
    fit_scorer: Callable[[], Scorer]
    designs: list[Design]


def by_views(
    both: Comparison,
    designs: list[Design],
    permutations: int,
    seed: int,
    rng: np.random.Generator,
    features: np.ndarray | slice = slice(None),
) -> Outcome:
    every, coded = both.x[:, features], np.r_[np.zeros(both.width, int), both.code_counts]
    each = [strata_of(every, design, True, rng) for design in designs]
    strata = max(each, key=lambda own: sum(len(stratum.x) for stratum in own))
    x, labels = (np.concatenate([getattr(own, name) for own in strata]) for name in ("x", "labels"))
    units = sum(len(own.x if own.bundled else own.sizes) for own in strata)
    mixed = x if units == len(x) else rng.permutation(x)
    basis = Basis(mixed, [int(count) for count in coded[features] if count])
    views = make_views(mixed, basis, rng, units)
    jobs = [(views, own) for own in each]
    if designs[0].weights is not None:  # where a few rows decide, only true permutations keep the level
        broad, local = ([view for view in views if (view.counts or view.local) == own] for own in (False, True))
        jobs = [(broad, strata), (local, strata_of(every, designs[0].of_equal_weights(rng), True, rng))]
    evidence = np.vstack([evidence_of(own, basis, parts, permutations, rng) for own, parts in jobs])
    statistics, leader = combined([view for own, _ in jobs for view in own], evidence)
    pooled = Stratum.of_rows(x, labels, strata[0].masses)

    def scorer() -> Scorer:
        fitted = fitted_scorer(leader, basis, pooled, units, seed)
        return lambda rows: fitted(rows[:, features])

    return Outcome(statistics, leader.name, scorer, designs)


def by_refits(
    both: Comparison,
    design: Design,
    learner: fitting.LearnerLike,
    permutations: int,
    seed: int,
    rng: np.random.Generator,
) -> Outcome:
    """The statistic of Moustakides and Basioti (2019): the sample's summed log-ratio, from a fit to each labelling."""
    (stratum,) = strata_of(both.x, design, False, rng)
    refits, batches = fitting.Refits(learner, stratum.x, both.width, seed), []
    with progress("Refitting", permutations + 1, "networks") as bar:
        by_row = (np.repeat(some, stratum.sizes, axis=1) for (some,) in labellings([stratum], permutations, rng))
        parts = (part for some in by_row for part in refits.batches(some, 1 + 4 // refits.at_once))
        for batch in spread(refits.statistics, parts):
            batches.append(batch)
            bar.update(len(batch))
    scorer = partial(refits.scorer, stratum.labels)
    return Outcome(np.concatenate(batches), "the network's log-ratio", scorer, [design])


def evidence_of(
    views: list[View], basis: Basis, strata: list[Stratum], permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """(view, labelling)."""
    size, rows = np.sum([own.units for own in strata], axis=0).tolist()

    def of_batch(batch: list[np.ndarray]) -> list[np.ndarray]:
        sums = zip(*(summed(views, basis, own, labels) for own, labels in zip(strata, batch)))
        return list(in_threads(lambda pair: view_evidence(pair[0], reduce(add, pair[1]), size, rows), zip(views, sums)))

    batches = spread(of_batch, labellings(strata, permutations, rng), threads=False)
    return np.concatenate(list(batches), axis=1).astype(float)
