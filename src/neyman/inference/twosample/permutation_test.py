"""`ny.glrt`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.copies import goes_with
from neyman.data.describing.description import Description
from neyman.data.describing.scaled import varies
from neyman.data.expressions import Typed, evaluate_expression, lacking
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import (
    NeymanError,
    require_choice,
    require_count,
    require_number,
    require_probability,
    require_seed,
    warn,
)
from neyman.hints import ColumnNames
from neyman.inference.twosample.comparison import Comparison, encode_both
from neyman.inference.twosample.exchangeable import designs_of, is_one_sample, one_row_each, too_few_stretches
from neyman.inference.twosample.location import scorer_of_weights
from neyman.inference.twosample.outcomes import Outcome, by_refits, by_views
from neyman.inference.twosample.quick_features import quick_features
from neyman.inference.twosample.result import GlrtResult
from neyman.inference.twosample.scoring import reached_by_ties
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.parallel import serial_libraries
from neyman.text import listing

type ExpectedLike = float | Literal["yields"] | None
_EVENTS = 1e-6, 1e12  # that may be expected
PERMUTATIONS, MAX_PERMUTATIONS = 999, 1_000_000
FIVE_SIGMA = 2.866e-7  # just under the normal law's tail there
_FEW_EXCEEDANCES = 5  # with fewer, their count gives the p-value to no better than a half
NAMES = "the reference", "the sample"


@serial_libraries()
def glrt(
    reference: SampleLike,
    sample: SampleLike,
    seed: int = 0,
    *,
    reference_weights: WeightsLike = None,
    sample_weights: WeightsLike = None,
    expected: ExpectedLike = None,
    group: GroupLike = None,
    counts: bool | None = None,
    permutations: int | None = None,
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
        Each an array, a frame, a dict of columns, a path, a glob, `Files` or processes.
    seed
        The same seed gives the same result.
    reference_weights, sample_weights
        Each an array, a column's name or an expression. They may be negative.
    expected
        The number of events that the reference predicts for the sample. With it, their number is tested too.
        "yields" takes it from the sum of the reference's weights, with that sum's own error.
    group, counts, columns, exclude, include
        What the rows and columns are, as for `describe`.
    permutations
        By default 999, and then a small p-value is measured further, down to 5σ. With a number, the smallest is
        1/(permutations + 1).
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
    >>> result.z > 4, result.columns
    (True, ['x1'])
    """
    checked_generator(seed, permutations, level)
    choices = Choices(columns, exclude, include, group, counts, block)
    described = described_pair(reference, sample, (reference_weights, sample_weights), choices)
    prediction = predicted(expected, described.given[0])
    return glrt_described(described, seed, permutations, level, learner, missing, *prediction)


def described_pair(
    reference: SampleLike, sample: SampleLike, weights: tuple[WeightsLike, WeightsLike], choices: Choices
) -> Description:
    """The tested sample has only the weights that it is given, unless it is a table of counts like the reference."""
    described = read_described(Inputs((reference, sample), weights, NAMES), choices)
    tested, column = described.given[1], described.samples[0].weight_column
    if weights[1] is None and not tested.weighted and column and varies(_values(tested.table, column)):
        if described.counted[0]:
            return read_described(Inputs(described.given, (None, column), NAMES), replace(choices, counts=True))
        features = [own[described.y] for own in described.features().values()]
        own_weights = np.nan_to_num(_values(described.samples[1].table, column))
        if not is_one_sample(described) and goes_with(own_weights, features):
            raise NeymanError(
                f"The tested sample has weights in {column!r} too. Name them as sample_weights (--sample-weight); "
                "or, to count its rows equally, take that column out of it."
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
    permutations: int | None,
    level: float,
    learner: fitting.LearnerLike = None,
    missing: float | None = None,
    expected: float | None = None,
    variance: float = 0.0,
) -> GlrtResult:
    rng, count = checked_generator(seed, permutations, level), permutations or PERMUTATIONS
    if expected:
        _require_countable(described, learner)
        require_all_events(described.given[1], expected)
    both = replace(encode_both(described, missing, rng), expected=expected, variance_of_expected=variance)
    if learner is None:
        outcomes, slow = _by_views_at_each_pace(both, count, seed, rng)
    else:
        first = designs_of(described, both.x, rng)[:1]
        outcomes, slow = [by_refits(both, design, learner, count, seed, rng) for design in first], []
    if not outcomes:
        raise NeymanError(too_few_stretches(described))
    if is_one_sample(described):
        outcomes = [own._replace(fit_scorer=partial(scorer_of_weights, both, seed)) for own in outcomes]
    return result_of(both, outcomes, permutations is None, level, rng, slow)


def result_of(
    both: Comparison,
    outcomes: Sequence[Outcome],
    goes_on: bool,
    level: float,
    rng: np.random.Generator,
    slow: Sequence[str] = (),
) -> GlrtResult:
    """If it `goes_on`, a small p-value is measured further. Stretches of a series are not independent enough for it."""
    statistics = np.logaddexp.reduce([own.statistics for own in outcomes]) - np.log(len(outcomes))
    leader, designs = max(outcomes, key=lambda own: own.statistics[0]), [d for own in outcomes for d in own.designs]
    tail = leader.tail if goes_on and both.described.units.clock is None else None
    least = FIVE_SIGMA if tail else 1 / len(statistics)
    resolution = max(least, 0 if both.expected else 1 / max(design.ways for design in designs))
    count = np.count_nonzero(statistics[1:] >= reached_by_ties(statistics[0]))
    pvalue = max((1 + count) / len(statistics), resolution)  # after Phipson and Smyth (2010)
    if tail and count < _FEW_EXCEEDANCES:  # the cap leaves every larger level as the permutations had it
        pvalue = max(min(tail(resolution, rng), _FEW_EXCEEDANCES / len(statistics)), resolution)
    notes = [f"The columns {listing(slow, 6)} change too slowly for even a large change to be sure."] * bool(slow)
    notes += dict.fromkeys(note for own in designs for note in own.notes)
    if resolution > level:
        cause = "The samples are too small" if resolution > least else "There are too few permutations"
        notes.append(f"{cause} to reach level {level:g}: the smallest possible p-value is {resolution:.2g}.")
    for note in notes:
        warn(note)
    found = leader.leading_view, both.described.notes + notes, both, leader.fit_scorer, slow
    return GlrtResult(float(statistics[0]), statistics[1:], float(pvalue), resolution, level, *found)


def _require_countable(described: Description, learner: fitting.LearnerLike) -> None:
    if learner is not None:
        raise NeymanError("A network's test is of the shape alone. For `expected`, use the default one.")
    if is_one_sample(described):
        raise NeymanError("The tested rows are rows of the reference, so their number cannot be tested.")
    require_same_cuts(described)


def require_all_events(sample: Sample, expected: float | None) -> None:
    if expected and sample.scale != 1:
        raise NeymanError("A holdout would leave only a part of the expected events. Test their number without one.")


def predicted(expected: ExpectedLike, reference: Sample) -> tuple[float | None, float]:
    """The expected number of events, and its variance."""
    if expected is None:
        return None, 0.0
    if isinstance(expected, str):
        require_choice("expected, if it is no number,", expected, ("yields",))
        if not reference.weighted:
            raise NeymanError("The reference has no weights to take as yields. Give the expected number of events.")
        return float(reference.yields.sum()), reference.variance
    require_number("expected", expected, *_EVENTS)
    return float(expected), 0.0


def require_same_cuts(described: Description, sides: Sequence[int] = (0, 1)) -> None:
    """That the cuts of these sides would take no row from the other."""
    for side in sides:
        for cut, failing in described.failing_cuts_of(side):
            raise NeymanError(
                f"Only {NAMES[side]} passed the cut {cut!r}: {failing:,} rows of {NAMES[1 - side]} fail it, and would "
                "look like a difference. Give both the same cut (--cut)."
            )


def _by_views_at_each_pace(
    both: Comparison, permutations: int, seed: int, rng: np.random.Generator
) -> tuple[list[Outcome], list[str]]:
    """All columns; and in a short series the quick ones again, in shorter stretches. Also the slow ones' names."""
    if both.expected:
        return [by_views(both, [one_row_each(both.described, rng)], permutations, seed, rng)], []
    designs = designs_of(both.described, both.x, rng)
    outcomes = [by_views(both, designs, permutations, seed, rng)] if designs else []
    if found := quick_features(both.described, both.x):
        quick, shorter = found
        if quick[: both.width].any() and (designs := designs_of(shorter, both.x[:, quick], rng)):
            slow = [name for name, places in both.features_of().items() if not quick[places].all()]
            return [*outcomes, by_views(both, designs, permutations, seed, rng, quick)], slow
    return outcomes, []


def checked_generator(seed: int, permutations: int | None, level: float) -> np.random.Generator:
    require_seed(seed)
    if permutations is not None:
        require_count("permutations", permutations, least=9, most=MAX_PERMUTATIONS)
    require_probability("level", level)
    return np.random.default_rng([seed, 5])
