"""Which of a recording's columns are watched, given, a machine's name or the time."""

from collections import Counter
from dataclasses import replace

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.roles import TIME, choose_roles, schema_of
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.hints import ColumnNames
from neyman.io.sources import as_sample
from neyman.monitoring.logs.channels import (
    LEAST_READINGS,
    Channels,
    counted,
    given_statuses_of,
    in_one_spelling,
    recurring_share,
    statuses_of,
    unflagged_of,
)
from neyman.monitoring.logs.times import Times, calendar_columns
from neyman.text import listing

MAX_COLUMNS = 200
_LEAST_BATCHES = 5  # fewer may be the stages of a start
_LEAST_RECURRING = 0.5  # the share of a column's rows whose text must recur; else it is free text


def choose_channels(
    tables: list[Table], choices: Choices, given_as: ColumnNames, by_as: ColumnNames | None, missing: float | None
) -> tuple[Channels, list[str]]:
    table = tables[0]
    given, by = (
        list(dict.fromkeys(map(table.resolve, table.listed(list(map(str, as_names(role, own)))))))
        for role, own in (("given", given_as), ("by", by_as))
    )
    if both := set(given) & set(by):
        raise NeymanError(f"{listing(sorted(both))} is named both in `given` and in `by`.")
    # Among interleaved machines a clock would seem to jump, so the columns are judged on one machine's rows.
    machines = Channels(schema_of(by, table, table), by=by).machines(table) if by else {}
    sample = as_sample(table.take(max(machines.values(), key=len)) if by else table, None, "before")
    calendar = [name for name in calendar_columns(table) if name not in as_names("include", choices.include)]
    unwatched = [*as_names("exclude", choices.exclude), *given, *by, *(calendar if choices.columns is None else ())]
    roles = choose_roles(sample, sample, replace(choices, exclude=unwatched))
    clocks = [name for name, role in roles.others.items() if role == TIME]
    times = Times.of(sample.table, clocks if clocks and choices.columns is None else None)
    if set(times.columns) & set(roles.features):
        times = Times()
    notes = [note for note in roles.notes if not any(note.startswith(f"Column {name!r} ") for name in times.columns)]
    schema = schema_of([*roles.features, *given, *by], table, table)

    statuses, closed, unflagged, left_out = {}, list[str](), {}, {}
    for name in (name for name in schema.columns if name not in by):
        parts = [
            (own, own.find(name) or schema.match(own)[schema.columns.index(name)])
            for own in map(schema.completed, tables)
        ]
        if name in schema.text:
            texts = in_one_spelling(np.concatenate([own.text(found) for own, found in parts]))
            counts = Counter(texts[texts != ""].tolist())
            if name in given:
                listed, whole = given_statuses_of(counts)
            else:
                listed, whole = statuses_of(counted(texts), (MAX_COLUMNS - len(schema.numeric)) // len(schema.text))
            if name not in given and _never_return(sample.table.text(name)):
                left_out[name] = "names batches that never return"
            elif listed and recurring_share(counts) >= _LEAST_RECURRING:
                statuses[name], closed = listed, closed + [name] * whole
                if name in given and not whole:
                    notes.append(f"Only the {len(listed)} commonest values of the given column {name!r} are used.")
                if whole or name in given:
                    continue
                if (others := unflagged_of(counts, listed)) is not None:
                    unflagged[name] = others
                else:
                    notes.append(f"Column {name!r} has many rare values, so a new one is an alarm only if it lasts.")
            else:
                left_out[name] = "holds free text"
        elif sum(_count(own.numeric(found), missing) for own, found in parts) < min(LEAST_READINGS, len(table)):
            left_out[name] = f"has under {LEAST_READINGS} values"
    for name, why in left_out.items():
        if name in given or name in roles.asked or left_out.keys() >= set(roles.features):
            raise NeymanError(f"Column {name!r} {why}, so a detector cannot use it.")
        notes.append(f"Column {name!r} {why} and is not watched.")
    schema = replace(schema, columns=[name for name in schema.columns if name not in left_out], text=[*statuses, *by])
    channels = Channels(schema, given, by, statuses, closed, missing, times, unflagged)
    if len(channels.names) > MAX_COLUMNS:
        raise NeymanError(
            f"A detector takes at most {MAX_COLUMNS} columns, not {len(channels.names)}. Is the table transposed?"
        )
    return channels, notes


def _count(values: np.ndarray, missing: float | None) -> int:
    return int(np.count_nonzero(np.isfinite(values) & (values != missing)))


def _never_return(texts: np.ndarray) -> bool:
    texts = texts[texts != ""]
    runs = 1 + np.count_nonzero(texts[1:] != texts[:-1])
    return bool(_LEAST_BATCHES <= runs == len(set(texts.tolist())) < len(texts) / 2)
