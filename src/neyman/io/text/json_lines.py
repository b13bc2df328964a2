"""JSON Lines: by Arrow where the lines are flat and alike, and else one by one."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.json

from neyman.data.arrow import strings, to_numpy
from neyman.data.column_subset import ColumnSubset
from neyman.data.columns import from_columns
from neyman.data.joining import EXACT_IN_FLOATS
from neyman.data.nested import as_arrow
from neyman.data.schema import Schema
from neyman.data.spellings import spelled
from neyman.data.table import Table
from neyman.errors import NeymanError, warn
from neyman.hints import Json
from neyman.io.text.dialect import Dialect
from neyman.io.text.splitting import Block
from neyman.io.text.watched import readings, watched_among
from neyman.parallel import in_threads
from neyman.text import listing


def read_json_lines(
    first: Block, later: Iterable[Block], origin: str, dialect: Dialect, subset: ColumnSubset, watched: Schema | None
) -> Iterator[Table]:
    """The first lines give the columns. A key that a line lacks is missing."""
    blocks, keys, lists = chain([first], later), list[str](), dict[str, Json]()
    for block, flat in ((own, None) for own in blocks) if watched else in_threads(_by_arrow, blocks, ahead=1):
        rows = {} if flat else _rows(block, origin, watched is not None)
        found = flat.column_names if flat else list(dict.fromkeys(chain.from_iterable(rows.values())))
        if not keys:
            keys, names = found, subset.among(found)
            numeric = watched_among(watched, keys, True, origin) if watched else []
        elif (new := [key for key in found if key not in keys]) and not (watched or subset.needed):
            warn(f"Left out of {origin}: {listing(new, 6)}, which its first lines lack.")
            keys = keys + new
        columns = []
        for name in names:
            if flat:
                columns.append(flat[name] if name in found else pa.nulls(len(flat)))
            elif name in numeric and not subset.as_text(name):
                fields = strings(spelled(row.get(name)) for row in rows.values())
                columns.append(readings(fields, dialect.decimal, origin, list(rows)))
            else:
                columns.append(_column([row.get(name) for row in rows.values()], name, lists))
        table = from_columns(names, columns, origin, True, subset.as_text)
        # A category is text even in lines that show only numbers or nulls.
        yield replace(table, columns={k: table.text(k) if subset.as_text(k) else table[k] for k in table.columns})


def _by_arrow(block: Block) -> tuple[Block, pa.Table | None]:
    """None where Arrow would fail, round a whole number, or take text for a time."""
    with suppress(pa.ArrowInvalid):
        texts = re.findall(r'"([^"\\]*)":\s*"', line := block.text[: block.text.index("\n")])
        if line.count("{") == 1 and "[" not in line:
            data = pa.py_buffer(block.text.encode())
            table = pa.json.read_json(
                pa.BufferReader(data),
                pa.json.ReadOptions(use_threads=False, block_size=data.size + 1),
                pa.json.ParseOptions(pa.schema(dict.fromkeys(texts, pa.string()))),
            )
            fractions = (to_numpy(own) for own in table.columns if pa.types.is_floating(own.type))
            plain = not any(pa.types.is_nested(own) or pa.types.is_temporal(own) for own in table.schema.types)
            if plain and not any((abs(own) >= EXACT_IN_FLOATS).any() for own in fractions):
                return block, table.select(list(dict.fromkeys([*_row(line), *table.column_names])))
    return block, None


def _rows(block: Block, origin: str, lenient: bool) -> dict[int, dict[str, Json]]:
    """By line."""
    rows = {}
    for number, line in enumerate(block.text.split("\n"), block.above + 1):
        if line.strip():
            rows[number] = _row(line)
            if not rows[number] and line.strip() != "{}":
                if not lenient:
                    raise NeymanError(f"Line {number:,} of {origin} is not a JSON object: {line[:80]!r}.")
                warn(f"Line {number:,} of {origin} is not a JSON object; taken as missing.")
    return rows


def _row(line: str) -> dict[str, Json]:
    """Empty if the line is no object."""
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(line), dict):
            return _flat(row) if line.count("{") > 1 else row
    return {}


def _flat(row: Mapping[str, Json], prefix: str = "") -> dict[str, Json]:
    flat: dict[str, Json] = {}
    for key, value in row.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _column(values: list[Json], name: str, lists: dict[str, Json]) -> list[Json] | pa.Array:
    """Empty lists do not show what they would hold, so they take the type of the first that does."""
    if not (example := lists.get(name) or next((own for own in values if own and type(own) is list), None)):
        return values
    lists[name], both = example, as_arrow([example, *values])
    return values if both is None else both[1:]
