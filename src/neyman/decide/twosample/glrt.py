"""`ny.glrt`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neyman.cluster import spread
from neyman.data.describing.choices import Choices
from neyman.data.describing.description import Description
from neyman.data.describing.reading import Inputs, read_described
from neyman.decide.twosample.comparison import Comparison, encode_both
from neyman.decide.twosample.exchangeable import WEIGHTS_APART, Design, designs_of, is_one_sample
from neyman.decide.twosample.location import Scorer, fitted_scorer, scorer_of_weights
from neyman.decide.twosample.permuting import Stratum, labellings, strata_of
from neyman.decide.twosample.result import GlrtResult
from neyman.decide.twosample.scoring import combined, summed, view_evidence
from neyman.decide.twosample.views import Basis, View, make_views
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.parallel import in_threads
from neyman.progress import progress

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
    described = read_described(Inputs((reference, sample), (reference_weights, None), NAMES), choices)
    return glrt_described(described, seed, permutations, level, learner, missing)


def glrt_described(
    described: Description,
    seed: int,
    permutations: int,
    level: float,
    learner: Any = None,
    missing: float | None = None,
) -> GlrtResult:
    require_unweighted(described)
    rng = checked_generator(seed, permutations, level)
    both = encode_both(described, missing, rng)
    if learner is None:
        designs = designs_of(described, both.x, rng, WEIGHTS_APART)
        statistics, name, scorer = _by_views(both, designs, permutations, seed, rng)
    else:
        designs = designs_of(described, both.x, rng)[:1]
        statistics, name, scorer = _by_refits(both, designs[0], learner, permutations, seed, rng)
    scorer = partial(scorer_of_weights, both, seed) if is_one_sample(described) else scorer
    resolution, notes = resolution_of(designs, permutations, level)
    return GlrtResult(
        float(statistics[0]), statistics[1:], resolution, level, name, described.notes + notes, both, scorer
    )


def _by_views(
    both: Comparison, designs: list[Design], permutations: int, seed: int, rng: np.random.Generator
) -> _Outcome:
    each = [strata_of(both.x, design, True, rng) for design in designs]
    strata = max(each, key=lambda own: sum(len(stratum.x) for stratum in own))
    x, labels = (np.concatenate([getattr(own, name) for own in strata]) for name in ("x", "labels"))
    units = sum(len(own.x if own.bundled else own.sizes) for own in strata)
    with threadpool_limits(1, "blas"):
        mixed = x if units == len(x) else rng.permutation(x)
        basis = Basis(mixed, both.code_counts)
        views = make_views(mixed, basis, rng, units)
        jobs = [(views, own) for own in each]
        if designs[0].weights is not None:  # where a few rows decide, only true permutations keep the level
            broad, local = ([view for view in views if (view.counts or view.local) == own] for own in (False, True))
            jobs = [(broad, strata), (local, strata_of(both.x, designs[0].of_equal_weights(rng), True, rng))]
        evidence = np.vstack([evidence_of(own, basis, parts, permutations, rng) for own, parts in jobs])
    statistics, leader = combined([view for own, _ in jobs for view in own], evidence)
    pooled = Stratum.of_rows(x, labels, strata[0].masses)
    return statistics, leader.name, partial(fitted_scorer, leader, basis, pooled, units, seed)


def _by_refits(
    both: Comparison, design: Design, learner: Any, permutations: int, seed: int, rng: np.random.Generator
) -> _Outcome:
    from neyman.decide.twosample.refits import Refits  # JAX is slow to import

    (stratum,) = strata_of(both.x, design, False, rng)
    refits, batches = Refits(learner, stratum.x, both.x.shape[1] - len(both.code_counts), seed), []
    with progress("Refitting", permutations + 1, "networks") as bar:
        by_row = (np.repeat(some, stratum.sizes, axis=1) for (some,) in labellings([stratum], permutations, rng))
        parts = (part for some in by_row for part in refits.batches(some, 1 + 4 // refits.at_once))
        for batch in spread(refits.statistics, parts):
            batches.append(batch)
            bar.update(len(batch))
    return np.concatenate(batches), "the network's log-ratio", partial(refits.scorer, stratum.labels)


def require_unweighted(described: Description) -> None:
    if np.ptp(described.given[1].weights) > 0:
        raise NeymanError("The tested sample cannot be weighted. Only the reference can.")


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


def resolution_of(designs: Sequence[Design], permutations: int, level: float) -> tuple[float, list[str]]:
    """The smallest p-value, and the notes to give, which are also warned of."""
    ways = max(design.ways for design in designs)
    resolution, notes = 1 / min(permutations + 1, ways), [note for design in designs for note in design.notes]
    if resolution > level:
        cause = "There are too few permutations" if permutations < ways else "The samples are too small"
        notes.append(f"{cause} to reach level {level:g}: the smallest possible p-value is {resolution:.2g}.")
    for note in notes:
        warn(note)
    return resolution, notes
