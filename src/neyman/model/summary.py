"""A model's summary, as text."""

from dataclasses import replace
from typing import Any

from neyman.data.schema import Schema
from neyman.text import aligned, columns_by_role, listing, printable, sample_in_words


def fitted_on(schema: Schema, summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The columns and the samples, as labelled lines."""
    rows = columns_by_role(schema.numeric, schema.text, summary["description"])
    rows += [(name, sample_in_words(sample)) for name, sample in zip(("H0", "H1"), summary["samples"])]
    return rows + stored_values(summary)


def stored_values(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The line that names the columns whose texts are in the saved file, if any are."""
    stored = summary.get("stored_values")
    return [("stores values of", listing(stored))] if stored else []


def describe(schema: Schema, settings: dict[str, Any], summary: dict[str, Any]) -> str:
    features = [name for name in schema.columns if name != settings.get("event")]
    rows = fitted_on(replace(schema, columns=features), summary)
    if held_out := summary["held_out"]:
        error = f" ± {held_out['auc_error']:.4f}" if "auc_error" in held_out else ""
        rows.append(("held out", f"AUC {held_out['auc']:.4f}{error}, cross-entropy {held_out['cross_entropy']:.4f}"))
    parts = [f"Likelihood ratio learned by {printable(settings['learner'])}", aligned(rows)]
    for title, table in summary["tables"].items():
        parts += [
            printable(title),
            aligned([[name.replace("_", " ") for name in table[0]], *(list(row.values()) for row in table)]),
        ]
    return "\n".join([*parts, *(f"Note: {printable(note)}" for note in summary["notes"])])
