"""A model's summary, as text."""

from dataclasses import replace

from neyman.data.describing.recorded import in_words
from neyman.data.schema import Schema
from neyman.model.records import Settings, Summary
from neyman.text import aligned, listing, printable


def fitted_on(schema: Schema, summary: Summary) -> list[tuple[str, str]]:
    """The columns and the samples, as labelled lines."""
    return in_words(schema.numeric, schema.text, summary, summary.get("hypotheses", ("H0", "H1"))) + stored_values(
        summary
    )


def stored_values(summary: Summary) -> list[tuple[str, str]]:
    """The line that names the columns whose texts are in the saved file, if any are."""
    stored = summary.get("stored_values")
    return [("stores values of", listing(stored))] if stored else []


def describe(schema: Schema, settings: Settings, summary: Summary) -> str:
    features = [name for name in schema.columns if name != settings.get("event")]
    rows = fitted_on(replace(schema, columns=features), summary)
    if held_out := summary.get("held_out"):
        error = f" ± {held_out['auc_error']:.4f}" if "auc_error" in held_out else ""
        rows.append(("held out", f"AUC {held_out['auc']:.4f}{error}, cross-entropy {held_out['cross_entropy']:.4f}"))
    if many := summary.get("held_out_of_many"):
        rows.append(("held out", f"accuracy {many['accuracy']:.4f}, cross-entropy {many['cross_entropy']:.4f}"))
    parts = [
        f"Likelihood ratio{'s' * ('hypotheses' in summary)} learned by {printable(settings['learner'])}",
        aligned(rows),
    ]
    for title, table in summary["tables"].items():
        parts += [
            printable(title),
            aligned([[name.replace("_", " ") for name in table[0]], *(list(row.values()) for row in table)]),
        ]
    return "\n".join([*parts, *(f"Note: {printable(note)}" for note in summary["notes"])])
