"""A detector and the state of its stream, as one file. docs/format.md describes the record."""

import base64
import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from datetime import datetime
from typing import Any

import numpy as np

from neyman.data.schema import Schema
from neyman.errors import NeymanError
from neyman.model.archive import write_archive
from neyman.monitoring.baseline.dynamics import Dynamics
from neyman.monitoring.baseline.given import Given
from neyman.monitoring.baseline.season import Cycle
from neyman.monitoring.channels import Channels
from neyman.monitoring.consistency import is_consistent
from neyman.monitoring.detector import Detector
from neyman.monitoring.episodes import Episode
from neyman.monitoring.evidence.learned import Learned
from neyman.monitoring.machine import Rule
from neyman.monitoring.normal import Normal
from neyman.monitoring.rule.statistic import Statistic
from neyman.monitoring.silence import Silence
from neyman.monitoring.stream import Stream
from neyman.monitoring.times import Times

_PARTS: dict[str, Any] = {
    own.__name__: own for own in (Channels, Schema, Times, Rule, Statistic, Learned, Normal, Given, Cycle, Dynamics)
}


def save(detector: Detector, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}
    own = {
        "channels": _recorded(detector.channels, arrays),
        "rule": _recorded(detector.rule, arrays),
        "normals": [[name, _recorded(normal, arrays)] for name, normal in detector.normals.items()],
        "streams": [[name, _stream_record(stream, arrays)] for name, stream in detector.streams.items()],
        "state": {
            "rows_seen": detector.rows_seen,
            "statistic": detector.statistic,
            "strangers": sorted(detector.strangers),
            "silence": asdict(detector.silence),
            "sources": detector.sources,
        },
    }
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    own["arrays"] = base64.b64encode(packed.getvalue()).decode()
    graph = detector.rule.learned.graph if detector.rule.learned else b""
    write_archive(
        path, graph, {"kind": "detector", **asdict(detector.schema), "summary": detector.summary, "detector": own}
    )


def load(graph: bytes, record: dict[str, Any], origin: object) -> Detector:
    if record["format"] < 4:
        from neyman.monitoring.old_detectors import migrated

        return migrated(graph, record)
    own, state = record["detector"], record["detector"]["state"]
    try:
        arrays = np.load(io.BytesIO(base64.b64decode(own["arrays"])), allow_pickle=False)
        normals = {name: _restored(normal, arrays, graph) for name, normal in own["normals"]}
        channels, rule = (_restored(own[name], arrays, graph) for name in ("channels", "rule"))
        if not is_consistent(channels, normals, rule):
            raise ValueError
        detector = Detector(channels, normals, rule, record["summary"])
        for name, stream in own["streams"]:
            _restore_stream(detector.stream(name), stream, arrays)
    except (ValueError, TypeError, IndexError, AttributeError, OSError, zipfile.BadZipFile):
        raise NeymanError(f"{origin} is damaged: the parts of its detector do not fit together.") from None
    detector.rows_seen, detector.statistic, detector.sources = state["rows_seen"], state["statistic"], state["sources"]
    detector.strangers, detector.silence = set(state["strangers"]), Silence(**state["silence"])
    return detector


def _recorded(value: Any, arrays: dict[str, Any]) -> Any:
    """Plain JSON, with a name in the place of each array."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if is_dataclass(value):
        own = {field.name: _recorded(getattr(value, field.name), arrays) for field in fields(value)}
        return {"part": type(value).__name__, "fields": own}
    return {"graph": True} if isinstance(value, bytes) else {"value": value}


def _restored(record: dict[str, Any], arrays: Mapping[str, np.ndarray], graph: bytes) -> Any:
    if "array" in record:
        return np.ascontiguousarray(arrays[record["array"]])
    if "part" in record:
        return _PARTS[record["part"]](**{name: _restored(own, arrays, graph) for name, own in record["fields"].items()})
    return graph if "graph" in record else record["value"]


def _stream_record(stream: Stream, arrays: dict[str, Any]) -> dict[str, Any]:
    parts = stream.expectation, stream.machine
    stamps = [stamp for _, stamp in stream.places]
    dated = all(isinstance(own, np.datetime64) or (isinstance(own, datetime) and not own.tzinfo) for own in stamps)
    return {
        **{name: _recorded(getattr(part, name), arrays) for part in parts for name in part.STATE},
        "indices": [index for index, _ in stream.places],
        "stamps": _recorded(np.array(stamps, "M8[us]") if dated else list(map(_plain, stamps)), arrays),
        "episodes": list(map(asdict, stream.episodes.open)),
        "upsets": stream.episodes.upsets,
        "ended": [[channel, *own] for channel, own in stream.episodes.ended.items()],
        "due": stream.machine.due,
        "ailments": [[channel, *own] for channel, own in stream.ailments.items()],
    }


def _restore_stream(stream: Stream, record: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    for part in (stream.expectation, stream.machine):
        for name in part.STATE:
            np.copyto(getattr(part, name), _restored(record[name], arrays, b""), "no")
    stream.expectation.summer_time["hours"] = stream.expectation.summer_time["hours"].clip(-1, 1)  # it is an index
    stream.machine.rows, stream.machine.due = int(stream.machine.streams["rows"][0]), record["due"]
    stream.places.extend(zip(record["indices"], _restored(record["stamps"], arrays, b"")))
    stream.episodes.open, stream.episodes.upsets = [Episode(**own) for own in record["episodes"]], record["upsets"]
    stream.episodes.ended = {channel: tuple(own) for channel, *own in record["ended"]}
    stream.ailments = {channel: (state, onset) for channel, state, onset in record["ailments"]}


def _plain(stamp: Any) -> Any:
    if isinstance(stamp, int | float | np.integer | np.floating) and not isinstance(stamp, np.timedelta64):
        return np.asarray(stamp).item() if np.isfinite(stamp) else None
    return None if stamp is None else str(stamp)
