"""Records of earlier formats, brought up to today's."""

from typing import Any

from neyman.data.overlap import packed
from neyman.model.old_expressions import translated


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    if record["format"] < 2 and "samples" in record.get("summary", {}):  # a detector's record has not changed
        record = record | {"summary": _described(record["summary"])}
    return _with_todays_expressions(record) if record["format"] < 3 else record


def _with_todays_expressions(record: dict[str, Any]) -> dict[str, Any]:
    summary = record.get("summary", {})
    if cut := summary.get("description", {}).get("cut"):
        summary = summary | {"description": summary["description"] | {"cut": translated(cut)}}
    definitions = {name: translated(text) for name, text in record.get("definitions", {}).items()}
    return record | {"definitions": definitions, "summary": summary}


def _described(summary: dict[str, Any]) -> dict[str, Any]:
    """Format 1 took every row for a unit, and kept no cut."""
    holdout = {"rows": 1, "columns": []}
    return summary | {
        "samples": [own | {"units": own["rows"], "unit": "", "changes": ""} for own in summary["samples"]],
        "description": {"roles": {}, "group": None, "counts": None, "paired": False, "cut": None, "holdout": holdout},
        "sketches": [{"hashes": packed(own), "chance": 0.0, "rounded": False} for own in summary["sketches"]],
    }
