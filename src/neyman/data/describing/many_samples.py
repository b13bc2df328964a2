"""The description of more than two samples. Each is described beside the next, and the findings are joined."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.copies import find_matches
from neyman.data.describing.description import Description, describe_samples
from neyman.data.describing.grouping import Grouping
from neyman.data.describing.names import names_a_subject, suggestion
from neyman.data.describing.roles import IDENTIFIER, LABEL, Roles
from neyman.data.describing.scaled import codes_of, varies
from neyman.data.joining import joined
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.data.spellings import codes_by_spelling
from neyman.errors import NeymanError
from neyman.numerics.hashing import row_hashes
from neyman.stats.units import Units


def describe_many(
    samples: Sequence[Sample], choices: Choices, schema: Schema | None, names: Sequence[str]
) -> Description:
    """Given a model's `schema`, the features are those."""
    arrays, tags = choices.group_arrays, {} if schema else _constant_columns(samples, choices)
    # A column that is constant in two of the samples may still vary in a third.
    common = replace(
        choices,
        exclude=[*as_names("exclude", choices.exclude), *(name for name, is_label in tags.items() if is_label)],
        include=[*as_names("include", choices.include), *(name for name, is_label in tags.items() if not is_label)],
    )

    def each_pair(own: Choices) -> list[Description]:
        return [
            describe_samples(*two, replace(own, group=arrays[k : k + 2]) if arrays else own, schema, names[k : k + 2])
            for k, two in enumerate(pairwise(samples))
        ]

    pairs = each_pair(common)
    doubted = dict.fromkeys(name for pair in pairs for name, role in pair.roles.items() if role == IDENTIFIER)
    if not schema and (shared := [name for name in doubted if _is_shared_category(name, samples)]):
        pairs = each_pair(replace(common, include=[*as_names("include", common.include), *shared]))
    sides = [(pair, 0) for pair in pairs] + [(pairs[-1], 1)]
    roles = Roles([name for name, is_label in tags.items() if is_label], {})
    for name in list(roles.features):
        roles.leave_out(name, LABEL)
    others = {name: role for pair in pairs for name, role in pair.roles.items()} | roles.others
    columns = [name for name in pairs[0].schema.columns if name not in others]
    if not columns:
        raise NeymanError(f"{samples[0].table.origin} has no column left to learn from.")
    text = {name for pair in pairs for name in pair.schema.text}
    used = tuple(pair.samples[side] for pair, side in sides)
    starts = np.cumsum([0, *map(len, used)])
    described = Description(
        samples=used,
        schema=replace(pairs[0].schema, columns=columns, text=[name for name in columns if name in text]),
        roles=others,
        grouping=Grouping(
            how=tuple(pair.grouping.how[side] for pair, side in sides),
            columns=tuple(dict.fromkeys(name for pair in pairs for name in pair.grouping.columns)),
            dependent=tuple(pair.grouping.dependent[side] for pair, side in sides),
        ),
        given=tuple(samples),
        stand_ins=np.concatenate([start + _stand_ins(*side) for start, side in zip(starts, sides)]),
        changes=tuple(pair.changes[side] for pair, side in sides),
        counted=tuple(pair.counted[side] for pair, side in sides),
        notes=list(dict.fromkeys([*roles.notes, *(note for pair in pairs for note in pair.notes)])),
        choices=choices,
        names=tuple(names),
    )
    return replace(described, grouping=replace(described.grouping, units=_units(described, sides)))


def _constant_columns(samples: Sequence[Sample], choices: Choices) -> dict[str, bool]:
    """Those that are constant in two neighbours and were not named, with whether each gives every row's class away."""
    first, found = samples[0].table, {}
    named = {first.find(name) for name in choices.listed} | {samples[0].label_column}
    named |= {first.find(name) for own in samples for name in (own.weight_column or "", *own.weight_factors)}
    for name in (first.columns.keys() - named) if first.named and choices.columns is None else ():
        parts = [own.table[key] for own in samples if (key := own.table.find(name))]
        still = [not varies(part) for part in parts]
        if len(parts) == len(samples) and any(map(all, pairwise(still))) and varies(joined(parts)):
            found[name] = all(still)
    return {name: found[name] for name in first.columns if name in found}


def _is_shared_category(name: str, samples: Sequence[Sample]) -> bool:
    """Whether most rows have a text that another sample has too. Two neighbours alone may share none by chance.

    An identifier's share is near 0 and a category's near 1, so a half parts them.
    """
    parts = [own.table[key] for own in samples if (key := own.table.find(name))]
    named = names_a_subject(name) or suggestion(name) or name in samples[0].table.index
    if named or len(parts) < len(samples) or any(part.dtype != object for part in parts):
        return False
    codes = np.split(codes_by_spelling(np.concatenate(parts)), np.cumsum([len(part) for part in parts])[:-1])
    samples_with = np.bincount(np.concatenate([np.unique(own) for own in codes]))
    return bool(np.mean(samples_with[np.concatenate(codes)] > 1) > 0.5)


def _stand_ins(pair: Description, side: int) -> np.ndarray:
    return np.split(pair.stand_ins, [len(pair.given[0])])[side] - side * len(pair.samples[0])


def _units(described: Description, sides: list[tuple[Description, int]]) -> Units:
    """Rows are one unit if any chain of keys joins them."""
    rows = np.arange(len(described.labels))
    twins = _twins(described)
    keys = [*_keys(described, sides), *([] if twins is None else [twins])]
    ends = [(np.flatnonzero(key >= 0), key[key >= 0]) for key in keys]
    if not ends:
        return Units()
    links = np.hstack([(own, own[first][inverse]) for own, key in ends for _, first, inverse in [_distinct(key)]])
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(len(rows), len(rows)))
    return Units(connected_components(graph, directed=False)[1].astype(int), pairs=twins, twins=twins is not None)


def _distinct(key: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.unique(key, return_index=True, return_inverse=True)


def _keys(described: Description, sides: list[tuple[Description, int]]) -> Iterator[np.ndarray]:
    """For all rows: equal numbers mark rows that belong together, and −1 none."""
    labels, choices = described.labels, described.choices
    for k, (pair, side) in enumerate(sides):
        if pair.units.ids is not None:
            key = np.full(len(labels), -1)
            key[labels == k] = pair.units.ids[pair.labels == side]
            yield key
    tables = [own.table for own in described.samples]
    columns = [
        joined([table[name] for table in tables]) for name in described.grouping.columns if _in_all(name, described)
    ]
    if choices.group_arrays:
        columns = [joined([np.asarray(own) for own in choices.group_arrays])]
    if columns and len(columns[0]) == len(labels):
        yield codes_of(row_hashes(map(codes_of, columns), len(labels)))


def _twins(described: Description) -> np.ndarray | None:
    """Where hypotheses share rows, as other weights on one simulation do: a number that equal rows have."""
    features, labels = [own for own in described.features().values() if varies(own)], described.labels
    if not features or any(described.counted):
        return None
    equal = codes_of(row_hashes(features, len(labels)))
    for later in range(1, len(described.samples)):
        rows = np.isin(labels, (earlier := nearest_earlier(equal, labels, later), later))
        if find_matches([own[rows] for own in features], labels[rows] != earlier, within=False).twins is not None:
            return equal
    return None


def nearest_earlier(equal: np.ndarray, labels: np.ndarray, later: int) -> int:
    """The earlier sample that has most of a later one's rows; the first, if none has any. Equal rows share a number."""
    return int(np.argmax(np.bincount(labels, np.isin(equal, equal[labels == later]))[:later]))


def _in_all(name: str, described: Description) -> bool:
    return all(own.table.find(name) for own in described.samples)
