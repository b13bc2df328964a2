"""`ny.glrt`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.copies import goes_with
from neyman.data.describing.description import Description
from neyman.data.describing.scaled import varies
from neyman.data.expressions import Typed, evaluate_expression, lacking
from neyman.data.table import Table
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.hints import ColumnNames
from neyman.inference.twosample.comparison import Comparison, encode_both
from neyman.inference.twosample.exchangeable import WEIGHTS_APART, Design, designs_of, is_one_sample, too_few_stretches
from neyman.inference.twosample.location import scorer_of_weights
from neyman.inference.twosample.outcomes import Outcome, by_refits, by_views
from neyman.inference.twosample.quick_features import quick_features
from neyman.inference.twosample.result import GlrtResult
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.parallel import serial_libraries
from neyman.text import listing

MAX_PERMUTATIONS = 1_000_000
NAMES = "the reference", "the sample"


@serial_libraries()
def glrt(
    reference: SampleLike,
    sample: SampleLike,
    seed: int = 0,
    *,
    reference_weights: WeightsLike = None,
    group: GroupLike = None,
    counts: bool | None = None,
    permutations: int = 999,
    block: int | None = None,
    level: float = 0.05,
    learner: fitting.LearnerLike = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
) -> GlrtResult:
    """Test whether the sample follows the reference's law, with no model of what may differ.

    Parameters
    ----------
    reference, sample
        Each an array, a frame, a dict of columns, a path, a glob or `Files`.
    seed
        The same seed gives the same result.
    reference_weights
        An array, a column's name or an expression. They may be negative.
    group, counts, columns, exclude, include
        What the rows and columns are, as for `describe`.
    permutations
        The smallest p-value is 1/(permutations + 1).
    block
        Rows less than this far apart may be dependent. By default that is judged from the data.
    level
        The result `rejects` at a p-value up to this.
    learner
        By default many kinds of difference are looked for at once. With a `Network`, the statistic is its log-ratio
        summed over the sample, and it is fitted anew for each permutation.
    missing
        A number that stands for a missing value, such as -999.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> result = ny.glrt(rng.normal(size=(500, 3)), rng.normal([0, 1, 0], 1, (40, 3)))
    >>> result.pvalue, result.columns
    (0.001, ['x1'])
    """
    checked_generator(seed, permutations, level)
    choices = Choices(columns, exclude, include, group, counts, block)
    described = described_pair(reference, sample, reference_weights, choices)
    return glrt_described(described, seed, permutations, level, learner, missing)


def described_pair(reference: SampleLike, sample: SampleLike, weights: WeightsLike, choices: Choices) -> Description:
    """The tested sample has no weights, unless it is a table of counts like the reference."""
    described = read_described(Inputs((reference, sample), (weights, None), NAMES), choices)
    tested, column = described.given[1], described.samples[0].weight_column
    if np.ptp(tested.weights) > 0:
        raise NeymanError("The tested sample cannot be weighted. Only the reference can.")
    if column and varies(_values(tested.table, column)):
        if described.counted[0]:
            return read_described(Inputs(described.given, (None, column), NAMES), replace(choices, counts=True))
        features = [own[described.y] for own in described.features().values()]
        own_weights = np.nan_to_num(_values(described.samples[1].table, column))
        if not is_one_sample(described) and goes_with(own_weights, features):
            raise NeymanError(
                f"The tested sample has weights in {column!r} too, but only the reference can be weighted. To count "
                "its rows equally, take that column out of it."
            )
    return described


def _values(table: Table, weight: str) -> np.ndarray:
    """Of the reference's weight column or expression; equal if the table lacks it."""
    if table.find(weight):
        return table.numeric(weight)
    computable = isinstance(weight, Typed) and not lacking(table, weight)
    return evaluate_expression(weight, table) if computable else np.ones(len(table))


@serial_libraries()
def glrt_described(
    described: Description,
    seed: int,
    permutations: int,
    level: float,
    learner: fitting.LearnerLike = None,
    missing: float | None = None,
) -> GlrtResult:
    rng = checked_generator(seed, permutations, level)
    both = encode_both(described, missing, rng)
    if learner is None:
        outcomes, slow = _by_views_at_each_pace(both, permutations, seed, rng)
    else:
        first = designs_of(described, both.x, rng)[:1]
        outcomes, slow = [by_refits(both, design, learner, permutations, seed, rng) for design in first], []
    if not outcomes:
        raise NeymanError(too_few_stretches(described))
    statistics = np.logaddexp.reduce([own.statistics for own in outcomes]) - np.log(len(outcomes))
    leader = max(outcomes, key=lambda own: own.statistics[0])
    scorer = partial(scorer_of_weights, both, seed) if is_one_sample(described) else leader.fit_scorer
    notes = [f"The columns {listing(slow, 6)} change too slowly for even a large change to be sure."] * bool(slow)
    resolution, notes = resolution_of([own for each in outcomes for own in each.designs], permutations, level, notes)
    notes = described.notes + notes
    return GlrtResult(
        float(statistics[0]), statistics[1:], resolution, level, leader.leading_view, notes, both, scorer, slow
    )


def _by_views_at_each_pace(
    both: Comparison, permutations: int, seed: int, rng: np.random.Generator
) -> tuple[list[Outcome], list[str]]:
    """All columns; and in a short series the quick ones again, in shorter stretches. Also the slow ones' names."""
    designs = designs_of(both.described, both.x, rng, WEIGHTS_APART)
    outcomes = [by_views(both, designs, permutations, seed, rng)] if designs else []
    if found := quick_features(both.described, both.x):
        quick, shorter = found
        if quick[: both.width].any() and (designs := designs_of(shorter, both.x[:, quick], rng)):
            slow = [name for name, places in both.features_of().items() if not quick[places].all()]
            return [*outcomes, by_views(both, designs, permutations, seed, rng, quick)], slow
    return outcomes, []


def checked_generator(seed: int, permutations: int, level: float) -> np.random.Generator:
    require_seed(seed)
    require_count("permutations", permutations, least=9, most=MAX_PERMUTATIONS)
    require_probability("level", level)
    return np.random.default_rng([seed, 5])


def resolution_of(
    designs: Sequence[Design], permutations: int, level: float, notes: Sequence[str] = ()
) -> tuple[float, list[str]]:
    """The smallest p-value, and the notes to give, which are also warned of."""
    ways = max(design.ways for design in designs)
    resolution = 1 / min(permutations + 1, ways)
    notes = [*notes, *dict.fromkeys(note for own in designs for note in own.notes)]
    if resolution > level:
        cause = "There are too few permutations" if permutations < ways else "The samples are too small"
        notes.append(f"{cause} to reach level {level:g}: the smallest possible p-value is {resolution:.2g}.")
    for note in notes:
        warn(note)
    return resolution, notes
