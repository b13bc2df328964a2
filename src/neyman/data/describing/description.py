"""The description of two samples or more, which every procedure works from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np

from neyman.data.describing.choices import Choices
from neyman.data.describing.copies import find_matches, gathered_weights
from neyman.data.describing.counts import is_table_of_cells, spread_counts
from neyman.data.describing.grouping import Grouping, find_grouping, with_twins
from neyman.data.describing.pooling import pooled
from neyman.data.describing.recorded import DescribedRecord, SampleRecord, in_words
from neyman.data.describing.roles import (
    GROUP,
    IDENTIFIER,
    LABEL,
    Roles,
    choose_roles,
    roles_beside,
    schema_of,
    with_named_weights,
)
from neyman.data.describing.scaled import own_order, varies
from neyman.data.expressions import names_in
from neyman.data.row_selection import FittedCut, Holdout
from neyman.data.sample import Sample
from neyman.data.schema import MAX_CATEGORIES, Schema
from neyman.errors import NeymanError, silenced
from neyman.stats.units import Units
from neyman.stats.weights import effective_size
from neyman.text import aligned, printable


@dataclass(frozen=True, repr=False)
class Description:
    """What two samples are taken for, from `ny.describe`. Printing it gives a summary.

    Attributes
    ----------
    samples
        H0 and H1, with copies gathered and counts spread.
    schema
        The features.
    roles
        The role of each other column, such as "weight" or "time".
    grouping
        The independent units, and how they were found.
    given
        The samples as they were given.
    stand_ins
        For each row as given, the row of `samples` that stands for it.
    changes
        In words, how each sample differs from the one given.
    counted
        Whether each sample was a table of counts.
    notes
        Each guess that was made, with the option that overrides it.
    choices
        What the user has said of the samples.
    holdout
        What a holdout takes together.
    names
        Of the samples.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> h0, h1 = ({"x": rng.normal(size=200), "event_id": start + np.arange(200)} for start in (0, 200))
    >>> ny.describe(h0, h1).roles
    {'event_id': 'identifier'}
    """

    samples: tuple[Sample, ...]
    schema: Schema
    roles: dict[str, str]
    grouping: Grouping
    given: tuple[Sample, ...]
    stand_ins: np.ndarray
    changes: tuple[str, ...] = ("", "")
    counted: tuple[bool, ...] = (False, False)
    notes: list[str] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    holdout: Holdout = field(default_factory=Holdout)
    names: tuple[str, ...] = ("H0", "H1")

    @property
    def units(self) -> Units:
        return self.grouping.units

    @property
    def y(self) -> np.ndarray:
        """For the rows of H0 and then of H1, as all arrays here are: true for H1."""
        return np.repeat([False, True], [len(side) for side in self.samples])

    @property
    def labels(self) -> np.ndarray:
        """The same for any number of samples: each row's, from 0."""
        return np.repeat(np.arange(len(self.samples), dtype=np.uint8), [len(side) for side in self.samples])

    @property
    def weights(self) -> np.ndarray:
        return np.concatenate([side.weights for side in self.samples])

    def features(self) -> dict[str, np.ndarray]:
        return _features(self.samples, self.schema)

    def by_class(self) -> list[dict[str, np.ndarray]]:
        """The features of H0 and of H1, with numbers as float64."""
        wide = {name: own if own.dtype == object else own.astype(float) for name, own in self.features().items()}
        count = len(self.samples[0])
        return [{name: own[rows] for name, own in wide.items()} for rows in (slice(count), slice(count, None))]

    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The numeric and the text features, as (row, column)."""
        features, rows = self.features(), sum(map(len, self.samples))
        kind = np.result_type(np.float32, *{features[name].dtype for name in self.schema.numeric})
        numbers, texts = (
            np.empty((len(own), rows), t) for own, t in ((self.schema.numeric, kind), (self.schema.text, object))
        )
        for place, name in (*zip(numbers, self.schema.numeric), *zip(texts, self.schema.text)):
            place[:] = features.pop(name)
        return numbers.T, texts.T

    def take(self, rows: np.ndarray) -> Description:
        """The rows of a mask, as if they had been given so. They stand for the yields of all."""
        parts = np.split(rows, np.cumsum([len(own) for own in self.samples[:-1]]))
        samples = tuple(side.take(own).standing_for(side.yields.sum()) for side, own in zip(self.samples, parts))
        return self.of_rows(samples, rows)

    def of_rows(self, samples: tuple[Sample, ...], rows: np.ndarray) -> Description:
        """For samples that are made of these rows."""
        grouping, own = replace(self.grouping, units=self.units.take(rows)), np.arange(sum(map(len, samples)))
        return replace(
            self, samples=samples, given=samples, grouping=grouping, stand_ins=own, changes=("",) * len(samples)
        )

    def with_copies(self) -> Description:
        """The rows as they were given, with each set of copies in one unit."""
        rows, units = self.stand_ins, self.units
        if any(self.counted) or len(rows) == len(self.y):
            return self
        together = units.moving_together * len(rows) / len(self.y)
        units = Units(rows) if units.independent else replace(units.take(rows), moving_together=together)
        first, second = (replace(own, table=self.schema.completed(own.table)) for own in self.given)
        whole = replace(self, grouping=replace(self.grouping, units=units, dependent=(True, True)))
        return whole.of_rows((first, second), np.arange(len(rows)))

    def with_weights(self, side: int, weights: np.ndarray) -> Description:
        first, second = (replace(own, weights=weights) if k == side else own for k, own in enumerate(self.samples))
        return replace(self, samples=(first, second))

    def record(self) -> DescribedRecord:
        """The sizes, units and roles as plain JSON values. A model remembers these."""
        labels = self.labels
        sides: list[SampleRecord] = [
            {
                "rows": len(given),
                "effective_rows": effective_size(sample.weights),
                "units": self.units.count(labels == k),
                "unit": how,
                "changes": change,
                "weight_column": sample.weight_column,
                "label_column": sample.label_column,
                "label": sample.label,
            }
            for k, (sample, given, how, change) in enumerate(
                zip(self.samples, self.given, self.grouping.how, self.changes)
            )
        ]
        for side, sample in zip(sides, self.given):
            if sample.drawn_from:
                side["drawn_from"] = sample.drawn_from
            if sample.processes:
                side["processes"] = {k: float(sample.yields[own].sum()) for k, own in sample.processes.masks().items()}
        return {
            "samples": sides,
            "description": {
                "roles": self.roles,
                "group": False if self.choices.ungrouped else list(self.grouping.columns) or None,
                "counts": self.choices.counts,
                "paired": self.units.twins,
                "cut": self._cut(),
                "holdout": {"rows": self.holdout.rows, "columns": list(self.holdout.columns)},
            },
        }

    def failing_cuts_of(self, side: int) -> Iterator[tuple[str, int]]:
        """The cuts of one of two samples that the other has not passed, each with its rows that would fail."""
        own, other = self.given[side], self.given[1 - side]
        for cut in (cut for cut in own.cuts if cut not in other.cuts and not self._sets_aside(cut)):
            with silenced():
                failing = int(np.count_nonzero(~FittedCut(cut, own.table.definitions).passing(other.table)))
            if failing:
                yield cut, failing

    def _cut(self) -> str | None:
        """What all samples passed, unless it only set some events aside."""
        first, *others = self.samples
        cuts = [cut for cut in first.cuts if all(cut in own.cuts for own in others) and not self._sets_aside(cut)]
        return " && ".join(f"({cut})" for cut in cuts) if len(cuts) > 1 else next(iter(cuts), None)

    def _sets_aside(self, cut: str) -> bool:
        """Whether it goes by the events' numbers or labels."""
        roles = (self.roles.get(self.samples[0].table.find(name) or "") for name in names_in(cut))
        return any(role in (IDENTIFIER, LABEL, GROUP) for role in roles)

    def figures(self, names: Sequence[str] = ("H0", "H1")) -> list[tuple[str, str]]:
        """As labelled lines, for any summary."""
        return in_words(self.schema.numeric, self.schema.text, self.record(), names)

    def __repr__(self) -> str:
        return "\n".join(["Two samples", aligned(self.figures()), *(f"Note: {printable(note)}" for note in self.notes)])


def describe_samples(
    h0: Sample, h1: Sample, choices: Choices, schema: Schema | None = None, names: Sequence[str] = ("H0", "H1")
) -> Description:
    """Given a model's `schema`, the features are those. `names` are the samples' names in messages."""
    given = h0, h1
    if schema is None:
        h0, h1 = (with_named_weights(side, choices) for side in given)
        roles = choose_roles(h0, h1, choices)
        schema = schema_of(roles.features, h0.table, h1.table)
    else:
        h0, h1 = (replace(side, table=schema.completed(side.table)) for side in given)
        roles = roles_beside(schema, h0, h1, choices)
    described = Description((h0, h1), schema, {}, Grouping(), given, np.arange(len(h0) + len(h1)), choices=choices)
    features = _varied(described.features())
    if choices.counts is not False and (spread := _with_counts_spread(described, features, names)):
        described, features = spread, _varied(spread.features())
    counted, twins = any(described.counted), None
    if features and not counted:
        declared = choices.ungrouped or choices.group is not None
        matches = find_matches(list(features.values()), described.y, within=not declared)
        twins = matches.twins
        if matches.copy_of is not None:
            described, kept = _with_copies_gathered(described, features, matches.copy_of, names)
            features, twins = (
                {name: own[kept] for name, own in features.items()},
                None if twins is None else twins[kept],
            )
    grouping = _grouping(described, features, roles, names)
    notes = [*roles.notes, *described.notes, *grouping.notes]
    if twins is not None:
        grouping = replace(grouping, units=with_twins(grouping.units, twins, described.y))
    kept_text = [name for name in schema.text if name in roles.features]
    schema = replace(schema, columns=roles.features, text=kept_text)
    _require_few_categories({name: features[name] for name in kept_text if name in features})
    described = replace(described, schema=schema, roles=roles.others, grouping=grouping, names=tuple(names))
    return replace(described, notes=[*notes, *_one_sided_cuts(described)])


def _one_sided_cuts(described: Description) -> Iterator[str]:
    """A selection in a file of processes does not reach the data, which then differ for that reason alone."""
    for side, other in permutations(range(2)):
        if described.given[side].processes and not described.given[other].processes:
            for cut, failing in described.failing_cuts_of(side):
                yield (
                    f"All processes of {described.names[side]} passed the cut {cut!r}, but {failing:,} rows of "
                    f"{described.names[other]} fail it. To select them alike, give it to both (--cut)."
                )


def _features(samples: Sequence[Sample], schema: Schema) -> dict[str, np.ndarray]:
    text, tables = set(schema.text), [side.table for side in samples]
    return {
        name: np.concatenate([table.text(key) for table, key in zip(tables, keys)])
        if name in text
        else pooled(*(table.finite(key) for table, key in zip(tables, keys)))
        for name, *keys in zip(schema.columns, *map(schema.match, tables))
    }


def _varied(features: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those that vary, in an order of their own."""
    names = [name for name, column in features.items() if varies(column)]
    order = own_order((features[name] for name in names), len(next(iter(features.values()))))
    return {names[k]: features[names[k]] for k in order}


def _grouping(described: Description, features: dict[str, np.ndarray], roles: Roles, names: Sequence[str]) -> Grouping:
    choices = described.choices
    if any(described.counted):  # a table's rows are in the order of its cells, and its columns are no keys
        choices = choices if choices.group is not None else replace(choices, group=False)
    return find_grouping(described.samples, features, roles, choices, names)


def _with_counts_spread(
    described: Description, features: dict[str, np.ndarray], names: Sequence[str]
) -> Description | None:
    y, declared, columns = described.y, bool(described.choices.counts), list(features.values())
    counted = tuple(
        side.weighted and (declared or (bool(columns) and is_table_of_cells(columns, own, side.weights)))
        for side, own in zip(described.samples, (~y, y))
    )
    if not any(counted):
        if declared:
            raise NeymanError("counts=True (--counts) says that the weights are counts, but no weights were given.")
        return None
    (first, rows0), (second, rows1) = (
        spread_counts(side, name, declared) if own else (side, np.arange(len(side)))
        for side, name, own in zip(described.samples, names, counted)
    )
    notes = [
        f"{name} has one row for each cell of a table, so its weights are taken as counts of observations. "
        "If they are not, give counts=False (--no-counts)."
        for name, own in zip(names, counted)
        if own and not declared
    ]
    changes = tuple(f"counting {s.weights.sum():,.0f} observations" * own for s, own in zip(described.samples, counted))
    return replace(
        described,
        samples=(first, second),
        stand_ins=np.r_[rows0, len(first) + rows1],
        notes=notes,
        counted=(counted[0], counted[1]),
        changes=(changes[0], changes[1]),
    )


def _with_copies_gathered(
    described: Description, features: dict[str, np.ndarray], copy_of: np.ndarray, names: Sequence[str]
) -> tuple[Description, np.ndarray]:
    """Also the mask of the rows that are kept."""
    kept, y = copy_of == np.arange(len(copy_of)), described.y
    samples, changes, notes = list(described.samples), ["", ""], []
    for side, own in enumerate((~y, y)):
        if copies := np.count_nonzero(own & ~kept):
            first = copy_of[own] - side * len(described.samples[0])
            columns, are_yields = [c[own] for c in features.values()], samples[side].processes is not None
            weights, meant = gathered_weights(columns, samples[side].weights, first, are_yields)
            samples[side] = replace(samples[side].take(kept[own]), weights=weights)
            changes[side] = f"of which {copies:,} are copies"
            fate = "Each set counts as one row, with its summed weight" if meant else "Each set counts once"
            notes.append(
                f"{copies:,} of the {own.sum():,} rows of {names[side]} are copies of others. {fate}. "
                "If they are independent observations, give group=False (--no-group)."
            )
    stand_ins = (np.cumsum(kept) - 1)[copy_of]
    gathered = replace(described, samples=(samples[0], samples[1]), changes=(changes[0], changes[1]))
    return replace(gathered, stand_ins=stand_ins, notes=notes), kept


def _require_few_categories(texts: dict[str, np.ndarray]) -> None:
    for name, column in texts.items():
        if len(column) > MAX_CATEGORIES and (count := len(set(column.tolist()))) > MAX_CATEGORIES:
            raise NeymanError(
                f"Column {name!r} has {count:,} different texts, and the limit is {MAX_CATEGORIES:,} categories. "
                "Exclude it, or group its values."
            )
