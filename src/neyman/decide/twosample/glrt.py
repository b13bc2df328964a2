"""`ny.glrt`."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neyman.cluster import spread
from neyman.decide.twosample.comparison import encode_both
from neyman.decide.twosample.exchangeable import Units, exchangeable_units
from neyman.decide.twosample.location import Scorer, fitted_scorer
from neyman.decide.twosample.permuting import Stratum, labellings, strata_of
from neyman.decide.twosample.result import GlrtResult
from neyman.decide.twosample.scoring import combined, summed, view_evidence
from neyman.decide.twosample.views import Basis, View, make_views
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.parallel import in_threads
from neyman.progress import progress

MAX_PERMUTATIONS = 1_000_000
MAX_FEATURES = 2000


def glrt(
    reference: Any,
    sample: Any,
    seed: int = 0,
    *,
    reference_weights: Any = None,
    permutations: int = 999,
    block: int | None = None,
    level: float = 0.05,
    learner: Any = None,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    missing: float | None = None,
) -> GlrtResult:
    """Test whether the sample follows the reference's law, with no model of what may differ.

    By default many kinds of difference are looked for at once. With `learner=ny.Network(...)` the statistic is
    that network's log-ratio summed over the sample. Rows less than `block` apart may be dependent; by default
    that is judged from the data.
    """
    rng = checked_generator(seed, permutations, block, level)
    both = encode_both(reference, sample, reference_weights, columns, exclude, missing, rng)
    if np.ptp(both.sample.weights) > 0:
        raise NeymanError("The tested sample cannot be weighted. Only the reference can.")
    if both.x.shape[1] > MAX_FEATURES:
        raise NeymanError(f"The GLRT takes at most {MAX_FEATURES:,} features, not {both.x.shape[1]:,}.")
    units = exchangeable_units(both.x, both.reference.weights, block, rng)
    strata = strata_of(both.x, units, learner is None, rng)
    x, labels = (np.concatenate([getattr(own, name) for own in strata]) for name in ("x", "labels"))
    if learner is None:
        with threadpool_limits(1, "blas"):
            basis = Basis(x)
            views = make_views(x, basis, rng)
            evidence = evidence_of(views, basis, strata, permutations, rng)
        statistics, leader = combined(views, evidence)
        name = leader.name
        scorer: Callable[[], Scorer] = partial(fitted_scorer, leader, basis, x, labels, seed)
    else:
        from neyman.decide.twosample.refits import Refits  # JAX is slow to import

        refits, batches = Refits(learner, x, seed), []
        with progress("Refitting", permutations + 1, "networks") as bar:
            by_row = (np.repeat(some, strata[0].length, axis=1) for (some,) in labellings(strata, permutations, rng))
            parts = (part for some in by_row for part in refits.batches(some, 1 + 4 // refits.at_once))
            for batch in spread(refits.statistics, parts):
                batches.append(batch)
                bar.update(len(batch))
        statistics, name, scorer = np.concatenate(batches), "the network's log-ratio", partial(refits.scorer, labels)
    resolution, notes = resolution_of(units, permutations, level)
    return GlrtResult(float(statistics[0]), statistics[1:], resolution, level, name, both.notes + notes, both, scorer)


def checked_generator(seed: int, permutations: int, block: int | None, level: float) -> np.random.Generator:
    require_seed(seed)
    require_count("permutations", permutations, least=9, most=MAX_PERMUTATIONS)
    require_count("block", 1 if block is None else block)
    require_probability("level", level)
    return np.random.default_rng([seed, 5])


def evidence_of(
    views: list[View], basis: Basis, strata: list[Stratum], permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """(view, labelling)."""
    size, rows = sum(int(own.labels.sum()) for own in strata), sum(len(own.x) for own in strata)

    def of_batch(batch: list[np.ndarray]) -> list[np.ndarray]:
        sums = zip(*(summed(views, basis, own.x, labels, own.length) for own, labels in zip(strata, batch)))
        return list(in_threads(lambda pair: view_evidence(pair[0], reduce(add, pair[1]), size, rows), zip(views, sums)))

    batches = spread(of_batch, labellings(strata, permutations, rng), threads=False)
    return np.concatenate(list(batches), axis=1).astype(float)


def resolution_of(units: Units, permutations: int, level: float) -> tuple[float, list[str]]:
    """The smallest p-value, and the notes to give, which are also warned of."""
    count, size = len(units.reference) + len(units.sample), min(len(units.reference), len(units.sample))
    ways = math.comb(count, min(size, 25)) // (2 if count == 2 * size else 1)  # a swap gives the same statistic
    resolution, notes = 1 / min(permutations + 1, ways), list(units.notes)
    if resolution > level:
        cause = "There are too few permutations" if permutations < ways else "The samples are too small"
        notes.append(f"{cause} to reach level {level:g}: the smallest possible p-value is {resolution:.2g}.")
    for note in notes:
        warn(note)
    return resolution, notes
