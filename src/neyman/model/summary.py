"""A model's summary, as text."""

from typing import Any

from neyman.data.schema import Schema
from neyman.text import aligned, listing, printable


def how_drawn(source: dict[str, int]) -> str:
    files = f" in {source['files']:,} files" if source["files"] > 1 else ""
    return f"drawn at random from {source['rows']:,}{files}"


def describe(schema: Schema, settings: dict[str, Any], summary: dict[str, Any]) -> str:
    rows = [("columns", listing(schema.columns))]
    for name, sample in zip(("H0", "H1"), summary["samples"]):
        label = f", where {sample['label_column']} is {sample['label']!r}" if sample["label"] else ""
        weighted = sample["effective_rows"] < 0.999 * sample["rows"]
        effective = f" (effectively {sample['effective_rows']:,.0f})" if weighted else ""
        drawn = f", {how_drawn(sample['drawn_from'])}" if sample.get("drawn_from") else ""
        rows.append((name, f"{sample['rows']:,} rows{effective}{drawn}{label}"))
    if held_out := summary["held_out"]:
        rows.append(("held out", f"AUC {held_out['auc']:.4f}, cross-entropy {held_out['cross_entropy']:.4f}"))
    parts = [f"Likelihood ratio learned by {printable(settings['learner'])}", aligned(rows)]
    for title, table in summary["tables"].items():
        parts += [
            printable(title),
            aligned([[name.replace("_", " ") for name in table[0]], *(list(row.values()) for row in table)]),
        ]
    return "\n".join([*parts, *(f"Note: {printable(note)}" for note in summary["notes"])])
