"""`ny.glrt`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neyman.cluster import spread
from neyman.data.describing.choices import Choices
from neyman.data.describing.copies import goes_with
from neyman.data.describing.description import Description
from neyman.data.describing.reading import Inputs, read_described
from neyman.data.describing.scaled import varies
from neyman.decide.twosample.comparison import Comparison, encode_both
from neyman.decide.twosample.exchangeable import WEIGHTS_APART, Design, designs_of, is_one_sample, too_few_stretches
from neyman.decide.twosample.location import Scorer, fitted_scorer, scorer_of_weights
from neyman.decide.twosample.permuting import Stratum, labellings, strata_of
from neyman.decide.twosample.quick_features import quick_features
from neyman.decide.twosample.result import GlrtResult
from neyman.decide.twosample.scoring import combined, summed, view_evidence
from neyman.decide.twosample.views import Basis, View, make_views
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.parallel import in_threads
from neyman.progress import progress
from neyman.text import listing

MAX_PERMUTATIONS = 1_000_000
NAMES = "the reference", "the sample"
_Outcome = tuple[np.ndarray, str, Callable[[], Scorer]]  # the statistics, the observed one first; and what was seen


def glrt(
    reference: Any,
    sample: Any,
    seed: int = 0,
    *,
    reference_weights: Any = None,
    group: Any = None,
    counts: bool | None = None,
    permutations: int = 999,
    block: int | None = None,
    level: float = 0.05,
    learner: Any = None,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    missing: float | None = None,
) -> GlrtResult:
    """Test whether the sample follows the reference's law, with no model of what may differ.

    By default many kinds of difference are looked for at once. With `learner=ny.Network(...)` the statistic is
    that network's log-ratio summed over the sample. Rows less than `block` apart may be dependent; by default
    that is judged from the data. The other keywords are those of `ny.describe`.
    """
    checked_generator(seed, permutations, level)
    choices = Choices(columns, exclude, include, group, counts, block)
    described = described_pair(reference, sample, reference_weights, choices)
    return glrt_described(described, seed, permutations, level, learner, missing)


def described_pair(reference: Any, sample: Any, weights: Any, choices: Choices) -> Description:
    """The tested sample has no weights, unless it is a table of counts like the reference."""
    described = read_described(Inputs((reference, sample), (weights, None), NAMES), choices)
    tested, column = described.given[1], described.samples[0].weight_column
    if np.ptp(tested.weights) > 0:
        raise NeymanError("The tested sample cannot be weighted. Only the reference can.")
    if column and tested.table.find(column) and varies(tested.table[column]):
        if described.counted[0]:
            return read_described(Inputs(described.given, (None, column), NAMES), replace(choices, counts=True))
        features = [own[described.y] for own in described.features().values()]
        if not is_one_sample(described) and goes_with(
            np.nan_to_num(described.samples[1].table.numeric(column)), features
        ):
            raise NeymanError(
                f"The tested sample has weights in {column!r} too, but only the reference can be weighted. To count "
                "its rows equally, take that column out of it."
            )
    return described


def glrt_described(
    described: Description,
    seed: int,
    permutations: int,
    level: float,
    learner: Any = None,
    missing: float | None = None,
) -> GlrtResult:
    rng = checked_generator(seed, permutations, level)
    both = encode_both(described, missing, rng)
    designs, slow = designs_of(described, both.x, rng, WEIGHTS_APART if learner is None else 1), list[str]()
    outcomes = []
    if learner is not None and (designs := designs[:1]):
        outcomes.append(_by_refits(both, designs[0], learner, permutations, seed, rng))
    elif designs:
        outcomes.append(_by_views(both, designs, permutations, seed, rng))
    if learner is None and (found := quick_features(described, both.x)) and found[0][: both.width].any():
        quick, shorter = found
        if more := designs_of(shorter, both.x[:, quick], rng):
            outcomes.append(_by_views(both, more, permutations, seed, rng, quick))
            slow = [name for name, places in both.features_of().items() if not quick[places].all()]
            designs += more
    if not outcomes:
        raise NeymanError(too_few_stretches(described))
    statistics = np.logaddexp.reduce([own[0] for own in outcomes]) - np.log(len(outcomes))
    notes = [f"The columns {listing(slow, 6)} change too slowly for even a large change to be sure."] * bool(slow)
    _, name, scorer = max(outcomes, key=lambda own: own[0][0])
    scorer = partial(scorer_of_weights, both, seed) if is_one_sample(described) else scorer
    resolution, notes = resolution_of(designs, permutations, level, notes)
    return GlrtResult(
        float(statistics[0]), statistics[1:], resolution, level, name, described.notes + notes, both, scorer, slow
    )


def _by_views(
    both: Comparison,
    designs: list[Design],
    permutations: int,
    seed: int,
    rng: np.random.Generator,
    features: np.ndarray | slice = slice(None),
) -> _Outcome:
    every, coded = both.x[:, features], np.r_[np.zeros(both.width, int), both.code_counts]
    each = [strata_of(every, design, True, rng) for design in designs]
    strata = max(each, key=lambda own: sum(len(stratum.x) for stratum in own))
    x, labels = (np.concatenate([getattr(own, name) for own in strata]) for name in ("x", "labels"))
    units = sum(len(own.x if own.bundled else own.sizes) for own in strata)
    with threadpool_limits(1, "blas"):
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

    return statistics, leader.name, scorer


def _by_refits(
    both: Comparison, design: Design, learner: Any, permutations: int, seed: int, rng: np.random.Generator
) -> _Outcome:
    from neyman.decide.twosample.refits import Refits  # JAX is slow to import

    (stratum,) = strata_of(both.x, design, False, rng)
    refits, batches = Refits(learner, stratum.x, both.width, seed), []
    with progress("Refitting", permutations + 1, "networks") as bar:
        by_row = (np.repeat(some, stratum.sizes, axis=1) for (some,) in labellings([stratum], permutations, rng))
        parts = (part for some in by_row for part in refits.batches(some, 1 + 4 // refits.at_once))
        for batch in spread(refits.statistics, parts):
            batches.append(batch)
            bar.update(len(batch))
    return np.concatenate(batches), "the network's log-ratio", partial(refits.scorer, stratum.labels)


def checked_generator(seed: int, permutations: int, level: float) -> np.random.Generator:
    require_seed(seed)
    require_count("permutations", permutations, least=9, most=MAX_PERMUTATIONS)
    require_probability("level", level)
    return np.random.default_rng([seed, 5])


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


def resolution_of(
    designs: Sequence[Design], permutations: int, level: float, notes: Sequence[str] = ()
) -> tuple[float, list[str]]:
    """The smallest p-value, and the notes to give, which are also warned of."""
    ways = max(design.ways for design in designs)
    resolution, notes = (
        1 / min(permutations + 1, ways),
        [*notes, *dict.fromkeys(note for own in designs for note in own.notes)],
    )
    if resolution > level:
        cause = "There are too few permutations" if permutations < ways else "The samples are too small"
        notes.append(f"{cause} to reach level {level:g}: the smallest possible p-value is {resolution:.2g}.")
    for note in notes:
        warn(note)
    return resolution, notes
