"""A detector and the state of its stream, as one file. docs/format.md describes the record."""

import base64
import io
import os
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, is_dataclass
from datetime import datetime
from typing import TypedDict, cast

import numpy as np

from neyman.data.schema import Schema
from neyman.errors import NeymanError
from neyman.model.archive import write_archive
from neyman.model.records import SavedDetector
from neyman.monitoring.baseline.dynamics import Dynamics
from neyman.monitoring.baseline.given import Given
from neyman.monitoring.baseline.season import Cycle
from neyman.monitoring.evidence.learned import Learned
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.logs.channels import Channels
from neyman.monitoring.logs.times import Times
from neyman.monitoring.rule.statistic import Statistic
from neyman.monitoring.saved.consistency import is_consistent
from neyman.monitoring.saved.old_detectors import migrated, with_todays_fields
from neyman.monitoring.streams.episodes import Episode
from neyman.monitoring.streams.fleet import DetectorSummary, Fleet, Source
from neyman.monitoring.streams.machine import Rule
from neyman.monitoring.streams.silence import Silence
from neyman.monitoring.streams.stream import Stream

_PARTS: dict[str, type] = {
    own.__name__: own for own in (Channels, Schema, Times, Rule, Statistic, Learned, Normal, Given, Cycle, Dynamics)
}
Arrays = dict[str, np.ndarray]


class _Node(TypedDict, total=False):
    """The name of an `array`, a dataclass as a `part` with its `fields`, the file's `graph`, or a plain `value`."""

    array: str
    part: str
    fields: dict[str, _Node]
    graph: bool
    value: object


class _StreamRecord(TypedDict):
    """It also has a node for each array in the `STATE` of an Expectation and of a Machine."""

    indices: list[int]
    stamps: _Node
    episodes: list[dict[str, object]]
    upsets: list[int]
    ended: list[tuple[int, int, int, int]]
    due: int | None
    ailments: list[tuple[int, int, int]]


class _State(TypedDict):
    rows_seen: int
    statistic: float
    strangers: list[str]
    silence: dict[str, object]
    sources: list[tuple[int, int | None]]


class _Record(TypedDict):
    channels: _Node
    rule: _Node
    normals: list[tuple[str, _Node]]
    streams: list[tuple[str, _StreamRecord]]
    state: _State
    arrays: str


def save(fleet: Fleet, path: str | os.PathLike[str]) -> None:
    arrays = Arrays()
    own: _Record = {
        "channels": _recorded(fleet.channels, arrays),
        "rule": _recorded(fleet.rule, arrays),
        "normals": [(name, _recorded(normal, arrays)) for name, normal in fleet.normals.items()],
        "streams": [(name, _stream_record(stream, arrays)) for name, stream in fleet.streams.items()],
        "state": {
            "rows_seen": fleet.rows_seen,
            "statistic": fleet.statistic,
            "strangers": sorted(fleet.strangers),
            "silence": asdict(fleet.silence),
            "sources": [(own.rows, own.checksum) for own in fleet.sources],
        },
        "arrays": _packed(arrays),
    }
    graph = fleet.rule.learned.graph if fleet.rule.learned else b""
    write_archive(path, graph, {"kind": "detector", **fleet.schema.record(), "summary": fleet.summary, "detector": own})


def load[AnyFleet: Fleet](kind: type[AnyFleet], graph: bytes, record: SavedDetector, origin: object) -> AnyFleet:
    if record["format"] < 4:
        return migrated(kind, graph, record)
    own = cast(_Record, record["detector"])
    try:
        arrays, state = np.load(io.BytesIO(base64.b64decode(own["arrays"])), allow_pickle=False), own["state"]
        if record["format"] < 6:
            arrays = {name: with_todays_fields(array) for name, array in arrays.items()}
        normals = {name: _part(Normal, normal, arrays, graph) for name, normal in own["normals"]}
        channels, rule = _part(Channels, own["channels"], arrays, graph), _part(Rule, own["rule"], arrays, graph)
        if not is_consistent(channels, normals, rule):
            raise ValueError
        fleet = kind(channels, normals, rule, cast(DetectorSummary, record["summary"]))
        for name, stream in own["streams"]:
            _restore_stream(fleet.stream(name), stream, arrays)
    except ValueError, TypeError, IndexError, AttributeError, OSError, zipfile.BadZipFile:
        raise NeymanError(f"{origin} is damaged: the parts of its detector do not fit together.") from None
    fleet.rows_seen, fleet.statistic, fleet.strangers = state["rows_seen"], state["statistic"], set(state["strangers"])
    fleet.sources, fleet.silence = [Source(*own) for own in state["sources"]], _made(Silence, state["silence"])
    return fleet


def _packed(arrays: Arrays) -> str:
    np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return base64.b64encode(packed.getvalue()).decode()


def _recorded(value: object, arrays: Arrays) -> _Node:
    """Plain JSON, with a name in the place of each array."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if is_dataclass(value):
        own = {field.name: _recorded(getattr(value, field.name), arrays) for field in fields(value)}
        return {"part": type(value).__name__, "fields": own}
    return {"graph": True} if isinstance(value, bytes) else {"value": value}


def _restored(node: _Node, arrays: Arrays, graph: bytes) -> object:
    if "array" in node:
        return np.ascontiguousarray(arrays[node["array"]])
    if "part" in node:
        return _part(_PARTS[node["part"]], node, arrays, graph)
    return graph if "graph" in node else node["value"]


def _part[Part](kind: type[Part], node: _Node, arrays: Arrays, graph: bytes) -> Part:
    return _made(kind, {name: _restored(own, arrays, graph) for name, own in node["fields"].items()})


def _made[Part](kind: type[Part], values: Mapping[str, object]) -> Part:
    return kind(**values)


def _stream_record(stream: Stream, arrays: Arrays) -> _StreamRecord:
    parts = stream.expectation, stream.machine
    state = {name: _recorded(getattr(part, name), arrays) for part in parts for name in part.STATE}
    stamps = [stamp for _, stamp in stream.places]
    dated = all(isinstance(own, np.datetime64) or (isinstance(own, datetime) and not own.tzinfo) for own in stamps)
    own: _StreamRecord = {
        "indices": [index for index, _ in stream.places],
        "stamps": _recorded(np.array(stamps, "M8[us]") if dated else list(map(_plain, stamps)), arrays),
        "episodes": list(map(asdict, stream.episodes.open)),
        "upsets": stream.episodes.upsets,
        "ended": [(channel, *own) for channel, own in stream.episodes.ended.items()],
        "due": stream.machine.due,
        "ailments": [(channel, *own) for channel, own in stream.ailments.items()],
    }
    return cast(_StreamRecord, {**state, **own})


def _restore_stream(stream: Stream, record: _StreamRecord, arrays: Arrays) -> None:
    state, stamps = cast(Mapping[str, _Node], record), _restored(record["stamps"], arrays, b"")
    for part in (stream.expectation, stream.machine):
        for name in part.STATE:
            if (own := getattr(part, name)).size:  # an earlier format may lack what is empty
                np.copyto(own, arrays[state[name]["array"]], "no")
    stream.expectation.summer_time["hours"] = stream.expectation.summer_time["hours"].clip(-1, 1)  # it is an index
    stream.machine.rows, stream.machine.due = int(stream.machine.streams["rows"][0]), record["due"]
    stream.places.extend(zip(record["indices"], cast(Iterable[object], stamps)))
    stream.episodes.open, stream.episodes.upsets = [_made(Episode, own) for own in record["episodes"]], record["upsets"]
    stream.episodes.ended = {j: (relapses, stirred, end) for j, relapses, stirred, end in record["ended"]}
    stream.ailments = {channel: (state, onset) for channel, state, onset in record["ailments"]}


def _plain(stamp: object) -> float | str | None:
    if isinstance(stamp, int | float | np.integer | np.floating) and not isinstance(stamp, np.timedelta64):
        return np.asarray(stamp).item() if np.isfinite(stamp) else None
    return None if stamp is None else str(stamp)
