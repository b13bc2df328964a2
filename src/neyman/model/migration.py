"""Records of earlier formats, brought up to today's."""

from typing import cast

from neyman.data.overlap import packed
from neyman.model.old_expressions import translated
from neyman.model.records import Saved, Summary


def migrate(record: Saved) -> None:
    """In place. The monitoring layer migrates a detector's own parts."""
    if record["kind"] == "glrt":
        if record["format"] < 8:  # which took the expected number for exact, and kept no cut of the reference
            record["glrt"], record["reference"] = (
                {**record["glrt"], "variance": 0.0},
                {**record["reference"], "cuts": []},
            )
        return
    if record["format"] < 3:
        record["definitions"] = {name: translated(text) for name, text in record.get("definitions", {}).items()}
    if record["kind"] == "detector" or "samples" not in record.get("summary", {}):
        return
    summary = record["summary"]
    if record["format"] < 2:
        _add_description(summary)
    elif record["format"] < 3 and (cut := summary["description"]["cut"]):
        summary["description"]["cut"] = translated(cut)


def _add_description(summary: Summary) -> None:
    """Format 1 took every row for a unit, kept no cut, and had a list of hashes for a sketch."""
    for sample in summary["samples"]:
        sample.update({"units": sample["rows"], "unit": "", "changes": ""})
    summary["description"] = {
        "roles": {},
        "group": None,
        "counts": None,
        "paired": False,
        "cut": None,
        "holdout": {"rows": 1, "columns": []},
    }
    hashes = cast(list[list[int]], summary["sketches"])
    summary["sketches"] = [{"hashes": packed(own), "chance": 0.0, "rounded": False} for own in hashes]
