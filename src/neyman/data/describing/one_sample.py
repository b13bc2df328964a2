"""The description of one sample whose rows are independent draws, unless they are copies or declared a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.copies import find_matches
from neyman.data.describing.description import describe_samples
from neyman.data.describing.recorded import DescribedRecord
from neyman.data.describing.roles import GROUP, IDENTIFIER, with_named_weights
from neyman.data.describing.scaled import codes_of, varies
from neyman.data.sample import Sample
from neyman.data.schema import Schema
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.numerics.hashing import row_hashes
from neyman.stats.units import Units
from neyman.stats.weights import effective_size
from neyman.text import listing

_PARAMETER = "parameter"
_LEAST_EVENTS = 100  # an identifier with fewer values numbers runs or data sets
_ROWS_AT_A_POINT = 20  # on average; with fewer, a measurement could be constant at each point by chance


@dataclass(frozen=True)
class OneSample:
    sample: Sample
    schema: Schema
    units: Units
    record: DescribedRecord
    notes: list[str]


def describe_one(sample: Sample, choices: Choices, parameters: Sequence[str], point_of_row: np.ndarray) -> OneSample:
    """Its two halves settle the columns' roles. Their order means nothing, since it follows the parameters."""
    sample, table = with_named_weights(sample, choices), sample.table
    groups = [table.resolve(name) for name in choices.group_columns]
    tags = _constant_at_each_point(sample, point_of_row, [*parameters, *choices.listed]) if not choices.columns else []
    exclude = [*as_names("exclude", choices.exclude), *parameters, *groups, *tags]
    first, second = sample.take(slice(len(sample) // 2)), sample.take(slice(len(sample) // 2, None))
    halves = describe_samples(first, second, replace(choices, exclude=exclude, group=False, counts=False))
    notes = [*halves.notes]
    if tags:
        notes.append(
            f"{listing(tags)} follows from the parameters, and is no feature. To use it, name it in `include`."
        )
    if not (groups or choices.ungrouped) and (groups := _shared_identifier(table, halves.roles)):
        notes.append(
            f"Rows with equal {groups[0]!r} count as one event. If they are not, give group=False (--no-group)."
        )
    units, unit = units_by(table, groups), f"groups by {listing(groups)}" * bool(groups)
    if not (groups or choices.ungrouped) and (copies := _copies(halves.schema.raw(table), len(table))) is not None:
        units, unit = Units(copies), "groups of equal rows"
        notes.append("Equal rows count as one event. If they are independent draws, give group=False (--no-group).")
    record = halves.record()
    own, _ = record["samples"]
    own.update({"rows": len(sample), "effective_rows": effective_size(sample.weights), "unit": unit})
    own["units"] = units.count(np.ones(len(sample), bool))
    own.pop("processes", None)
    record["samples"], description = [own], record["description"]
    description["roles"] |= dict.fromkeys(parameters, _PARAMETER) | dict.fromkeys(groups, GROUP)
    description.update({"group": False if choices.ungrouped else groups or None, "paired": False})
    return OneSample(sample, halves.schema, units, record, notes)


def units_by(table: Table, groups: Sequence[str]) -> Units:
    """Rows that agree in these columns are one unit. A row with no value is a unit by itself."""
    if not groups:
        return Units()
    codes = np.array([codes_of(table[name]) for name in groups], float)
    alone = np.where(np.isnan(codes).any(axis=0), np.arange(len(table)), -1)
    hashes = row_hashes([*(table[name] for name in groups), alone], len(table))
    return Units(np.unique(hashes, return_inverse=True)[1])


def _shared_identifier(table: Table, roles: dict[str, str]) -> list[str]:
    """As when the same events are moved to each point. Numbers that independent samples share by chance do no harm."""
    counts = {name: len(np.unique(codes_of(table[name]))) for name, role in roles.items() if role == IDENTIFIER}
    shared = [name for name, count in counts.items() if _LEAST_EVENTS <= count <= len(table) / 2]
    return [max(shared, key=counts.__getitem__)] if shared else []


def _copies(features: dict[str, np.ndarray], rows: int) -> np.ndarray | None:
    """A number that copies share, as when one event is weighted to several points. Sides by hash keep them together."""
    if not (columns := [own for own in features.values() if varies(own)]):
        raise NeymanError(f"No column varies among {listing(features)}, so there is nothing to learn from.")
    side = row_hashes(columns, rows) % 2 == 1
    copy_of = find_matches(columns, side, within=True).copy_of if varies(side) else None
    return None if copy_of is None else np.unique(copy_of, return_inverse=True)[1]


def _constant_at_each_point(sample: Sample, point_of_row: np.ndarray, named: Sequence[str]) -> list[str]:
    """Such as a cross-section or the number of a data set, which would give the parameters away."""
    table, first = sample.table, np.unique(point_of_row, return_index=True)[1]
    if len(table) < _ROWS_AT_A_POINT * len(first):
        return []
    known = {table.find(name or "") for name in (*named, sample.weight_column, *sample.weight_factors)}
    others = {name: own for name, own in table.columns.items() if name not in known and varies(own)}
    return [name for name, own in others.items() if np.array_equal(own, own[first[point_of_row]])]
