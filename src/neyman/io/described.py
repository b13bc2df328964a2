"""From what a user passes to a Description: the one way in for every procedure."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.describing.adjacent import LEAST_GROUPS
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description, describe_samples
from neyman.data.describing.recorded import how_drawn
from neyman.data.describing.remembered import Remembered
from neyman.data.describing.scaled import is_coded, spaced
from neyman.data.labels import Labels
from neyman.data.row_selection import Holdout
from neyman.data.sample import Sample
from neyman.errors import NeymanError, silenced, warn
from neyman.hints import ColumnNames
from neyman.io.files import Files
from neyman.io.processes import Processes
from neyman.io.reservoir import ALL_ROWS
from neyman.io.sampling import as_lazy, bounded_classes, bounded_samples, files_in
from neyman.io.sources import SampleLike, WeightsLike, as_sample
from neyman.text import listing

# Judgements.
_MOST_SPARE_COLUMNS = 6  # to read unasked, in case they name subjects; each costs time and memory
_UNITS_HELD_TOGETHER = 10  # so that few of them straddle a border
_LEAST_PARTS_HELD = 4  # so that the held-out rows come from all over a short sample
_FEW_COPIES = 0.03  # of the rows, which leak too little to change the rule of a holdout


@dataclass(frozen=True)
class Inputs:
    sources: Sequence[SampleLike]  # H0 and H1, or many; or one table, with a `label`
    weights: Sequence[WeightsLike] = (None, None)  # each an array, a column, None, or False for none
    names: Sequence[str] = ("H0", "H1")
    label: str | None = None
    signal: str | None = None
    max_rows: int | None = ALL_ROWS  # None for the default bound on files
    seed: int = 0
    also: Sequence[object] = ()  # further columns to read
    most_classes: int = 2  # of a labelled table. More than two are named by their labels


def describe(
    h0: SampleLike,
    h1: SampleLike,
    weights0: WeightsLike = None,
    weights1: WeightsLike = None,
    *,
    group: GroupLike = None,
    counts: bool | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
) -> Description:
    """What every procedure will take these samples for: each column's role, and the independent units.

    Parameters
    ----------
    h0, h1
        The two samples: arrays, frames, dicts of columns, or files.
    weights0, weights1
        Each an array, a column's name or an expression.
    group
        The columns whose equal values make one unit, or a pair of arrays of such values. By default the units are
        found from the data, and False makes each row one.
    counts
        Whether the weights are counts of observations. By default that is found from the data.
    columns
        The features, by name or position. By default all but labels, weights, identifiers and times.
    exclude
        Columns to leave out.
    include
        Columns to use that would be left out.

    Examples
    --------
    Five visits of each of 100 patients are 100 units.

    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> h0, h1 = np.repeat(rng.normal(size=(2, 100, 4)), 5, axis=1) + rng.normal(0, 0.3, (2, 500, 4))
    >>> ny.describe(h0, h1).record()["samples"][0]["units"]
    100
    """
    with silenced():  # its notes are shown with it
        return read_described(Inputs((h0, h1), (weights0, weights1)), Choices(columns, exclude, include, group, counts))


def read_described(inputs: Inputs, choices: Choices, known: Remembered | None = None) -> Description:
    """Its notes are given as warnings. For rows that a model will judge, `known` is what that model remembers."""
    sources = [as_lazy(source, name) or source for source, name in zip(inputs.sources, inputs.names)]
    files = [own for source in sources for own in files_in(source)]
    subset = (known.subset if known else choices.subset).plus_listed(
        [*choices.listed, *map(str, filter(None, inputs.also))]
    )
    if subset.needed is not None:
        subset = subset.perhaps(name for own in files for name in _telling_columns(own))
    holds_out = any(own.holdout for own in files) and not known

    def read(holdout: Holdout) -> Description:
        chosen = [
            (own.as_fitted(known) if known else own.holding_out(holdout)) if isinstance(own, Files | Processes) else own
            for own in sources
        ]
        (names, samples), own = _samples(replace(inputs, sources=chosen), subset, known), choices
        own = (known.completed(own, samples) if known else own).named_in(samples[0].table, samples[1].table)
        if own.group_arrays and len(own.group_arrays) != len(samples):
            raise NeymanError(f"group has {len(own.group_arrays)} arrays, and needs one for each sample.")
        schema = known.schema if known else None
        if len(samples) == 2:
            return replace(describe_samples(samples[0], samples[1], own, schema, names), holdout=holdout)
        from neyman.data.describing.many_samples import describe_many  # SciPy's graphs are slow to import

        return replace(describe_many(samples, own, schema, names), holdout=holdout)

    named = [name for item in choices.group_columns for name in str(item).split(",")]
    described = read(Holdout(columns=named) if holds_out else Holdout())
    if holds_out and any(described.counted):
        raise NeymanError("A holdout would take whole cells out of a table of counts. Fit it without one.")
    if holds_out and not named and (holdout := _holdout_for(described)) != described.holdout:
        if any(place.is_pipe for own in files for place in own.paths):
            raise NeymanError("These rows are not independent, so a holdout must read them twice. Save the pipe first.")
        described = read(holdout)
    for note in (*_partial_use(described.given, described.names), *described.notes):
        warn(note)
    return described


def _samples(inputs: Inputs, subset: ColumnSubset, known: Remembered | None) -> tuple[Sequence[str], list[Sample]]:
    """With their names."""
    given, names, draw = inputs.weights, inputs.names, (inputs.max_rows, inputs.seed)
    weights = [None if own is False else own for own in given]
    if len(inputs.sources) == 1:
        assert inputs.label is not None
        labels = Labels(inputs.label, inputs.signal, inputs.most_classes)
        samples = bounded_classes(inputs.sources[0], labels, weights, *draw, subset)
        if known and inputs.most_classes > 2:
            samples = _in_order(samples, names)
        elif len(samples) > 2:
            names = [str(own.label) for own in samples]
        given = given if len(samples) == 2 else [given[0]] * len(samples)
    else:
        usual = [partial(_as_remembered, known if own is None else None, side) for side, own in enumerate(given)]
        samples = bounded_samples(inputs.sources, weights, *draw, subset.plus([inputs.label]), names, usual)
        if (label := inputs.label) is not None:
            samples = tuple(replace(side, label_column=side.table.resolve(label)) for side in samples)
    finished = []
    for side, (sample, own, name) in enumerate(zip(samples, given, names)):
        if known:
            sample = known.passing(known.weighted(sample, side) if own is None else sample)
        finished.append(as_sample(sample, None, name))
    return names, finished


def _as_remembered(known: Remembered | None, side: int, piece: Sample) -> Sample:
    with silenced():  # a column that is absent is reported once, for the whole sample
        return known.weighted(piece, side) if known else piece


def _in_order(samples: Sequence[Sample], names: Sequence[str]) -> tuple[Sample, ...]:
    """The classes of a labelled table, as a model has its hypotheses."""
    by_label = {own.label: own for own in samples}
    if sorted(map(str, by_label)) != sorted(name.casefold() for name in names):
        raise NeymanError(f"The labels are {listing(by_label)}, but the model's hypotheses are {listing(names)}.")
    return tuple(by_label[name.casefold()] for name in names)


def _telling_columns(files: Files) -> list[str]:
    """Of columns that no job asks for, those that could name subjects or tell the time, from the first rows."""
    with suppress(NeymanError), silenced():
        if not any(place.is_pipe for place in files.paths):  # which can be read only once
            with closing(files.pieces()) as pieces:
                table = next(pieces)[0]
            rows, columns = spaced(len(table), 20_000), table.columns if table.named else {}
            values = {k: len(set(own[rows].tolist())) for k, own in columns.items() if is_coded(own)}
            telling = sorted((name for name in values if values[name] >= LEAST_GROUPS), key=lambda name: -values[name])
            return telling[:_MOST_SPARE_COLUMNS]
    return []


def _holdout_for(described: Description) -> Holdout:
    """Every Nth row would put parts of one unit on both sides."""
    units, labels = described.units, described.labels
    counts = np.bincount(labels)
    if described.grouping.columns and not units.independent:
        return Holdout(columns=list(described.grouping.columns))
    if any(described.grouping.dependent):
        sizes = [count / units.count(labels == k) for k, count in enumerate(counts)]
        return Holdout(int(max(min(_UNITS_HELD_TOGETHER * max(sizes), counts.min() / 2 / _LEAST_PARTS_HELD), 1)))
    copied = len(labels) < (1 - _FEW_COPIES) * len(described.stand_ins)
    if units.twins and units.pairs is not None:  # unless they stand in the same places
        first, *others = np.split(units.pairs, np.cumsum(counts)[:-1])
        copied |= not all(np.array_equal(first, own) for own in others)
    return Holdout(columns=list(described.schema.columns)) if copied else Holdout()


def _partial_use(samples: Sequence[Sample], names: Sequence[str]) -> list[str]:
    parts = [f"{len(s):,} rows of {name}, {how_drawn(s.drawn_from)}" for name, s in zip(names, samples) if s.drawn_from]
    return [f"The fit uses {'; and '.join(parts)}. max_rows sets how many."] if parts else []
